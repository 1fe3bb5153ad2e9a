package output

import (
	"github.com/sequencer/sequencer/transport/api"
)

// messageOverhead is at least what encoding adds to a topic and a body, and to a
// response.
const messageOverhead = 32

// A cursor is a place in a subscription: after skip of its messages from seq.
type cursor struct {
	seq  uint64
	skip uint32
}

// A response is the next step of a subscription through a page.
type response struct {
	encoded  []byte // nil if there are no messages
	messages int
	next     cursor
	failure  *api.Error // there is no next step
}

type responseKey struct {
	page   *page
	filter filter
	from   cursor
}

// An encoder has the buffers that are reused from one response to the next.
type encoder struct {
	selected []int
	messages []*api.TopicMessage
}

// respond returns the response that follows a cursor within a routed page.
func (g *Gateway) respond(p *page, f filter, from cursor) response {
	key := responseKey{p, p.narrow(f), from}
	r, ok := g.shared[key]
	if !ok {
		if r = g.encode(key); g.sharing && r.encoded != nil {
			g.shared[key] = r
		}
	}
	return r
}

func (g *Gateway) encode(key responseKey) response {
	p, from := key.page, key.from
	r := response{next: cursor{seq: p.last + 1}}
	if fault := p.faultFrom(from.seq); fault != nil {
		if r.next.seq = fault.seq; fault.seq == from.seq {
			// The cause may quote the record, which the subscriber has no right to.
			g.env.Log().Error("cannot route a record", "seq", fault.seq, "cause", fault.cause)
			return response{failure: api.Errorf(api.Code_CODE_INTERNAL,
				"the application's output codec fails on seq %d; to go on without it, subscribe from %d", fault.seq, fault.seq+1)}
		}
	}
	limit := g.env.MaxMessage() - messageOverhead
	room := min(g.config.Limits.ResponseBytes, limit)
	if buggifyOneMessage.Fires(g.env) {
		room = 0
	}
	var at cursor
	for _, i := range p.selection(key.filter, from.seq, &g.encoder.selected) {
		m := &p.messages[i]
		if at.skip++; at.seq != m.seq {
			at = cursor{seq: m.seq}
		}
		if at.seq >= r.next.seq {
			break
		}
		if at.seq == from.seq && at.skip < from.skip {
			continue
		}
		topic := api.Text(m.topic)
		size := len(topic) + m.end - m.start + messageOverhead
		if room -= size; room < 0 && r.messages > 0 {
			r.next = at
			break
		}
		if size > limit {
			return response{failure: api.Errorf(api.Code_CODE_TOO_LARGE,
				"a message of %d bytes is over the limit of %d; to go on without it, subscribe from %d with skip %d", size, limit, at.seq, at.skip+1)}
		}
		out := g.encoder.slot(r.messages)
		out.Seq, out.Index, out.Topic, out.Body = at.seq, at.skip, topic, p.bodies[m.start:m.end]
		r.messages++
	}
	if r.messages > 0 {
		messages := g.encoder.messages[:r.messages]
		r.encoded = api.Encode(&api.SubscribeResponse{Messages: messages, Next: r.next.seq, Skip: r.next.skip})
		for _, m := range messages {
			m.Body = nil // or the slot would keep the page alive
		}
	}
	return r
}

func (e *encoder) slot(i int) *api.TopicMessage {
	if i == len(e.messages) {
		e.messages = append(e.messages, new(api.TopicMessage))
	}
	return e.messages[i]
}
