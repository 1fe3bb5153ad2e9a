// Package output is the output gateway. It follows the journal, has the
// application's codec turn each record into messages, and streams those to the
// subscribers of their topics (api.ServiceSubscribe).
//
// A subscriber is only a cursor. Those at the end of the journal share the
// routing and the encoding of each page; one that falls behind is served from the
// journal at its own pace, and holds up nobody.
//
// The gateway is written against core/env. It imports core/machine,
// core/statefile and transport.
package output

import (
	"cmp"
	"slices"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/gateways/internal/feed"
	"github.com/sequencer/sequencer/gateways/internal/serve"
	"github.com/sequencer/sequencer/transport/api"
	"github.com/sequencer/sequencer/transport/wire"
)

// maxOldPages bounds the search among the pages read for those who are behind.
const maxOldPages = 64

// Gateway is a running output gateway. Its methods belong to its process's loop.
type Gateway struct {
	env      env.Env
	config   Config
	server   *serve.Server
	bookmark bookmark
	tail     *feed.Tail // nil until the bookmark is read
	history  *feed.History

	recent   feed.Window[*page]
	old      []*page // oldest read first
	oldBytes int
	fetching map[uint64][]*subscriber // by the seq that they wait for

	// While many subscribers are served in one go, shared has the responses so far.
	shared  map[responseKey]response
	sharing bool
	encoder encoder

	resume   env.Timer // wakes those who gave way to the others
	messages uint64
}

// Status describes a gateway.
type Status struct {
	feed.Status
	Subscribers int
	// Messages counts those sent since the start, once for each subscriber.
	Messages uint64
}

// Start runs a gateway on e. c must be valid.
func Start(e env.Env, c Config) *Gateway {
	c.Limits, c.Dir, c.Source.Limits = c.Limits.withDefaults(), cmp.Or(c.Dir, "output"), c.Source.WithDefaults()
	g := &Gateway{
		env: e, config: c,
		server:   serve.NewServer(e, c.Limits.MaxSubscribers, c.Limits.MarkInterval),
		history:  feed.NewHistory(e, c.Source),
		recent:   feed.Window[*page]{MaxBytes: c.Limits.CacheBytes},
		fetching: map[uint64][]*subscriber{},
		shared:   map[responseKey]response{},
	}
	g.resume = e.NewTimer(g.wakeAll)
	serve.Handle(g.server, api.ServiceSubscribe, g.subscribe)
	g.bookmark.open(e, &g.config, func(after record.Position) {
		g.tail = feed.NewTail(e, g.config.Source, after, c.Limits.MaxLag, g.accept)
	})
	return g
}

// Status returns the gateway's present state.
func (g *Gateway) Status() Status {
	s := Status{Subscribers: g.server.Len(), Messages: g.messages}
	if g.tail == nil {
		s.Problem = "reading the resume position"
		return s
	}
	s.Status = g.tail.Status(g.tail.Position.Seq)
	return s
}

func (g *Gateway) accept(first uint64, frames record.Frames) {
	if len(frames) > 0 {
		p := &page{first: first, last: g.tail.Position.Seq, frames: frames, bytes: len(frames)}
		g.recent.Add(p.first, p.last, p.bytes, p)
	}
	g.bookmark.advance(g.tail.Cluster, g.tail.Position)
	g.wakeAll()
}

func (g *Gateway) wakeAll() { g.together(g.server.Wake) }

// together lets the subscribers that fn serves share their responses.
func (g *Gateway) together(fn func()) {
	g.sharing = true
	fn()
	g.sharing = false
	clear(g.shared)
}

// find returns the page that holds seq, if it is in memory.
func (g *Gateway) find(seq uint64) *page {
	if p, ok := g.recent.Find(seq); ok || seq > g.tail.Position.Seq {
		return p
	}
	for _, p := range slices.Backward(g.old) {
		if p.first <= seq && seq <= p.last {
			return p
		}
	}
	return nil
}

// fetch reads the page at a subscriber's cursor, once for all who are there.
func (g *Gateway) fetch(s *subscriber) {
	from := s.cursor.seq
	waiting, begun := g.fetching[from]
	g.fetching[from] = append(slices.DeleteFunc(waiting, func(s *subscriber) bool { return s.conn.Ended() }), s)
	if begun {
		return
	}
	g.history.Fetch(g.tail.Cluster, from, g.config.Source.PageBytes, func(frames record.Frames, refusal *wire.Refusal) {
		waiting := g.fetching[from]
		delete(g.fetching, from)
		if refusal == nil {
			probeCaughtUp.Hit(g.env)
			g.remember(from, frames)
		}
		g.together(func() {
			for _, s := range waiting {
				s.fetched(refusal)
			}
		})
	})
}

func (g *Gateway) remember(first uint64, frames record.Frames) {
	for len(g.old) >= maxOldPages || g.oldBytes > g.config.Limits.CacheBytes {
		g.forgetOldest()
	}
	p := &page{first: first, frames: frames, bytes: len(frames)}
	for f := range frames.All() {
		p.last = f.Seq()
	}
	g.old, g.oldBytes = append(g.old, p), g.oldBytes+p.bytes
}

func (g *Gateway) forgetOldest() {
	g.oldBytes -= g.old[0].bytes + g.old[0].growth
	g.old[0], g.old = nil, g.old[1:]
}

// route turns a page that find has returned into messages, and charges its cache
// for them: a codec may make thousands of one small record.
func (g *Gateway) route(p *page) {
	p.route(g.config.Codec)
	p.growth = max(p.routedBytes()-p.bytes, 0)
	if recent, _ := g.recent.Find(p.first); recent == p {
		g.recent.Grow(p.first, p.growth)
		return
	}
	g.oldBytes += p.growth
	for g.old[0] != p && g.oldBytes-p.bytes-p.growth > g.config.Limits.CacheBytes {
		g.forgetOldest()
	}
}
