package transport

import (
	"slices"
	"time"

	"github.com/sequencer/sequencer/transport/wire"
)

// Welcome reports a server's Welcome, which names the cluster, the application
// and this client, connecting first if need be.
func (c *Client) Welcome(timeout time.Duration, done func(*wire.Welcome, error)) {
	c.calls.start(&call{done: func(_ wire.Message, err error) { done(c.link.welcome, err) }}, timeout)
}

// Query asks the state machine, linearizably. It ignores q.ID. Every error is a
// *wire.Refusal.
func (c *Client) Query(q wire.Query, timeout time.Duration, done func(*wire.Answer, error)) {
	if fits := c.env.MaxMessage() - submitHeaderBytes; len(q.Client)+len(q.Body) > fits {
		c.env.AtTurnEnd(func() { done(nil, wire.Refuse(wire.CodeTooLarge, "a query must fit a message of %d bytes", fits)) })
		return
	}
	c.calls.start(&call{request: &q, id: &q.ID, done: expecting(done)}, timeout)
}

// Status asks the server that the Client is connected to, leader or not.
func (c *Client) Status(timeout time.Duration, done func(*wire.Status, error)) {
	m := new(wire.GetStatus)
	c.calls.start(&call{request: m, id: &m.ID, done: expecting(done)}, timeout)
}

// Admin carries an operator's request to the leader. It ignores a.ID.
func (c *Client) Admin(a wire.Admin, timeout time.Duration, done func(error)) {
	if len(a.Addr) > wire.MaxNameBytes {
		c.env.AtTurnEnd(func() { done(wire.Refuse(wire.CodeTooLarge, "an address is limited to %d bytes", wire.MaxNameBytes)) })
		return
	}
	c.calls.start(&call{request: &a, id: &a.ID, changes: true, done: expecting(func(_ *wire.Done, err error) { done(err) })}, timeout)
}

// Members asks the leader for the membership.
func (c *Client) Members(timeout time.Duration, done func(wire.Membership, error)) {
	c.pollMembers(&wire.WatchMembers{}, timeout, done)
}

// MembersAfter is Members once the index is past after, or Limits.PollWait has gone by.
func (c *Client) MembersAfter(after uint64, timeout time.Duration, done func(wire.Membership, error)) {
	c.pollMembers(&wire.WatchMembers{After: after, Wait: c.link.config.PollWait}, timeout, done)
}

func (c *Client) pollMembers(m *wire.WatchMembers, timeout time.Duration, done func(wire.Membership, error)) {
	c.calls.start(&call{request: m, id: &m.ID, done: expecting(func(m *wire.Members, err error) {
		if err != nil {
			done(wire.Membership{}, err)
			return
		}
		done(m.Membership, nil)
	})}, timeout)
}

// WatchMembers streams the membership: the present one, and then each with a
// higher index, until changed returns false or has been given an error.
func (c *Client) WatchMembers(changed func(wire.Membership, error) bool) {
	var (
		index   uint64
		started bool
		next    func(wire.Membership, error)
	)
	next = func(m wire.Membership, err error) {
		if err != nil || !started || m.Index > index {
			if !changed(m, err) || err != nil {
				return
			}
			index, started = m.Index, true
		}
		c.MembersAfter(index, 0, next)
	}
	c.Members(0, next)
}

// expecting adapts a callback for one type of answer.
func expecting[T wire.Message](done func(T, error)) func(wire.Message, error) {
	return func(m wire.Message, err error) {
		answer, ok := m.(T)
		if !ok && err == nil {
			err = wire.Refuse(wire.CodeMismatch, "the server answered with %T", m)
		}
		done(answer, err)
	}
}

// A call is safe to repeat, and has one answer.
type call struct {
	request  wire.Message // nil to wait for a connection only
	id       *uint64      // the field of request
	done     func(wire.Message, error)
	deadline time.Duration
	changes  bool // the cluster, so that no answer means an unknown outcome
	wasSent  bool
}

// calls are a Client's unanswered calls outside its session.
type calls struct {
	*Client
	waiting, sent []*call
}

func (cs *calls) start(c *call, timeout time.Duration) {
	var refusal *wire.Refusal
	switch {
	case cs.closed:
		refusal = closedRefusal()
	case len(cs.waiting)+len(cs.sent) >= cs.link.config.QueueCalls:
		refusal = &wire.Refusal{Code: wire.CodeOverloaded, Reason: "too many of this client's calls are unanswered"}
	default:
		c.deadline = deadlineAfter(cs.env.Now(), timeout)
		cs.waiting = append(cs.waiting, c)
		cs.deadlines.by(c.deadline)
		cs.flusher.Request()
		return
	}
	cs.env.AtTurnEnd(func() { c.done(nil, refusal) })
}

func (cs *calls) flush() {
	for len(cs.waiting) > 0 {
		c := cs.waiting[0]
		if c.request != nil {
			if *c.id = cs.newID(); !cs.send(c.request) {
				return
			}
			c.wasSent, cs.sent = true, append(cs.sent, c)
		}
		cs.waiting[0], cs.waiting = nil, cs.waiting[1:]
		if c.request == nil {
			c.done(nil, nil)
		}
	}
}

// take removes and returns the call that was sent with an ID, if there is one.
func (cs *calls) take(id uint64) *call {
	i := slices.IndexFunc(cs.sent, func(c *call) bool { return *c.id == id })
	if i < 0 {
		return nil
	}
	c := cs.sent[i]
	cs.sent = slices.Delete(cs.sent, i, i+1)
	return c
}

func (cs *calls) answered(m wire.Message) {
	if c := cs.take(answerID(m)); c != nil {
		c.done(m, nil)
	}
}

func (cs *calls) refused(r *wire.Refusal) {
	switch c := cs.take(r.ID); {
	case c == nil:
	case r.Code.Retryable():
		cs.waiting = append(cs.waiting, c)
		cs.pause()
	default:
		c.done(nil, r)
	}
}

func (cs *calls) disconnected() {
	if len(cs.sent) > 0 {
		cs.waiting, cs.sent = append(cs.sent, cs.waiting...), nil
	}
}

// expire ends the calls whose time is up, and returns the next deadline.
func (cs *calls) expire(now time.Duration) (next time.Duration) {
	next = never
	cs.end(func(c *call) bool {
		if c.deadline > now {
			next = min(next, c.deadline)
		}
		return c.deadline <= now
	}, cs.timedOut)
	return next
}

// end fails the calls that match.
func (cs *calls) end(match func(*call) bool, why func() *wire.Refusal) {
	var ended []*call
	remove := func(c *call) bool {
		if !match(c) {
			return false
		}
		ended = append(ended, c)
		return true
	}
	cs.sent, cs.waiting = slices.DeleteFunc(cs.sent, remove), slices.DeleteFunc(cs.waiting, remove)
	for _, c := range ended {
		if c.changes && c.wasSent {
			c.done(nil, unknown(why()))
		} else {
			c.done(nil, why())
		}
	}
}
