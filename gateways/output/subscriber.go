package output

import (
	"strings"

	"github.com/sequencer/sequencer/gateways/internal/feed"
	"github.com/sequencer/sequencer/gateways/internal/serve"
	"github.com/sequencer/sequencer/transport/api"
	"github.com/sequencer/sequencer/transport/wire"
)

// A subscriber is a filter and a cursor. It holds no messages.
type subscriber struct {
	gateway *Gateway
	conn    *serve.Conn
	filter  filter
	cluster string // that it asked for
	cursor  cursor

	placed   bool // it has had its first mark
	fetching bool
	starved  bool // its last fetch failed, and the next waits for a tick
}

func (g *Gateway) subscribe(conn *serve.Conn, r *api.SubscribeRequest) *api.Error {
	client, failure := api.ClientName(conn.Caller(), r.Client)
	switch {
	case failure != nil:
		return failure
	case r.Topic == "":
		return api.Errorf(api.Code_CODE_INVALID, "the request names no topic; for all of them, give *")
	case len(r.Topic) > MaxTopicBytes:
		return api.Errorf(api.Code_CODE_TOO_LARGE, "a topic is limited to %d bytes", MaxTopicBytes)
	case r.From == 0 && r.Skip != 0:
		return api.Errorf(api.Code_CODE_INVALID, "skip counts the messages of the record at from, which is not given")
	}
	s := &subscriber{gateway: g, conn: conn, filter: filter{client: client}, cluster: r.Cluster, cursor: cursor{r.From, r.Skip}}
	s.filter.topic, s.filter.prefix = strings.CutSuffix(r.Topic, "*")
	conn.OnWake = s.advance
	conn.WhenQuiet(s.quiet)
	s.advance()
	return nil
}

// place starts the stream, if the gateway knows by now where the journal ends.
func (s *subscriber) place() bool {
	g := s.gateway
	if g.tail == nil || !g.tail.Started {
		return false
	}
	if s.cursor.seq == 0 {
		s.cursor.seq = max(g.tail.Last, g.tail.Position.Seq) + 1
	}
	switch {
	case s.cluster != "" && s.cluster != g.tail.Cluster:
		s.conn.Fail(api.Errorf(api.Code_CODE_INVALID, "this is cluster %q, not %q", g.tail.Cluster, s.cluster))
	case s.cursor.seq < g.tail.First:
		s.trimmed()
	default:
		if s.cursor.skip > 0 {
			probeMidRecord.Hit(g.env)
		}
		s.placed = true
		s.mark()
	}
	return s.placed
}

// advance sends what there is, while the connection takes it.
func (s *subscriber) advance() {
	if s.fetching || s.starved || !s.placed && !s.place() {
		return
	}
	g := s.gateway
	for budget := g.config.Source.PageBytes; s.conn.Ready(); {
		p := g.find(s.cursor.seq)
		if p == nil {
			if s.fetching = s.cursor.seq <= g.tail.Position.Seq; s.fetching {
				g.fetch(s)
			}
			return
		}
		if budget <= 0 {
			g.resume.Reset(0)
			return
		}
		if p.frames != nil {
			g.route(p)
		}
		r := g.respond(p, s.filter, s.cursor)
		if r.failure != nil {
			s.conn.Fail(r.failure)
			return
		}
		if s.cursor = r.next; s.cursor.seq > p.last {
			budget -= p.bytes
		}
		if r.encoded != nil {
			g.messages += uint64(r.messages)
			if s.conn.Send(r.encoded); !s.conn.Ready() {
				probeBlocked.Hit(g.env)
			}
		}
	}
}

func (s *subscriber) fetched(refusal *wire.Refusal) {
	s.fetching = false
	switch {
	case refusal == nil:
		s.advance()
	case refusal.Code == wire.CodeTrimmed:
		s.trimmed()
	default:
		s.starved = true
	}
}

func (s *subscriber) trimmed() {
	probeTrimmed.Hit(s.gateway.env)
	s.conn.Fail(api.ErrorOf(feed.Trimmed(s.cursor.seq, s.gateway.tail.First)))
}

func (s *subscriber) quiet() {
	if !s.placed {
		s.conn.Fail(api.Errorf(api.Code_CODE_UNAVAILABLE, "this gateway is not ready: %s", s.gateway.Status().Problem))
		return
	}
	s.mark()
	s.starved = false
	s.advance()
}

func (s *subscriber) mark() {
	g := s.gateway
	stale := s.starved || g.tail.Stale()
	if stale {
		probeStale.Hit(g.env)
	}
	s.conn.Send(api.Encode(&api.SubscribeResponse{Next: s.cursor.seq, Skip: s.cursor.skip, Stale: stale, Cluster: api.Text(g.tail.Cluster)}))
}
