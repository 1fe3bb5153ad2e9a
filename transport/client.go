package transport

import (
	"errors"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport/wire"
)

// deadlineGrain bounds how often the queues are searched for expired deadlines.
const deadlineGrain = 5 * time.Millisecond

// A Client talks to the leader, directly or through an input gateway. It
// connects when it has work, and retries each call until its timeout, where zero
// means for ever.
type Client struct {
	// Backlog, if set, is told the size of the queue of requests at the end of
	// each turn in which it may have changed.
	Backlog func(requests, bytes int)

	env     env.Env
	link    *Link
	session session
	calls   calls
	single  Batch // for Submit

	lastID    uint64
	flusher   *env.Flusher
	blocked   bool // by a full buffer
	overload  backoff
	resume    *alarm
	deadlines *alarm
	closed    bool
	onClosed  func() // while a CloseSession is in flight
	closeID   uint64
}

// NewClient returns a Client. c.Seeds must not be empty.
func NewClient(e env.Env, c Config) *Client {
	cl := &Client{env: e}
	cl.link = NewLink(e, c, wire.ServiceClient, LinkEvents{Ready: cl.ready, Answer: cl.answer, Lost: cl.lost})
	cl.flusher = env.NewFlusher(e, cl.flush)
	cl.resume, cl.deadlines = newAlarm(e, cl.flusher.Request), newAlarm(e, cl.expire)
	cl.session = session{Client: cl, window: cl.link.config.WindowBytes, keepAlive: newAlarm(e, cl.session.refresh)}
	cl.calls.Client = cl
	return cl
}

// Addr is the server that the Client is connected to, or will try next.
func (c *Client) Addr() env.Addr { return c.link.Addr() }

// Submit copies and queues a request. The requests of one turn travel as one
// batch. Each is applied once at most and in the order of the calls, and they
// complete in that order, except that a timeout or an oversized request does not
// wait for its turn.
//
// If the request is malformed or the queue is full, Submit returns a
// *wire.Refusal and does not call done.
func (c *Client) Submit(q *wire.Request, timeout time.Duration, done Completion) error {
	if err := c.single.Add(q, timeout, done); err != nil {
		return err
	}
	if refusal := c.admit(&c.single); refusal != nil {
		c.single.reset()
		return refusal
	}
	return nil
}

// SubmitBatch is Submit for each request of b, and leaves b empty. If the queue
// has no room for them all, they complete with that refusal at the turn's end.
func (c *Client) SubmitBatch(b *Batch) {
	if refusal := c.admit(b); refusal != nil {
		refused := make([]Completion, len(b.entries))
		for i, e := range b.entries {
			refused[i] = e.done
		}
		b.reset()
		c.env.AtTurnEnd(func() { complete(refused, refusal) })
	}
}

func (c *Client) admit(b *Batch) *wire.Refusal {
	q, limits := &c.session.queue, &c.link.config.Limits
	if c.closed {
		return closedRefusal()
	}
	if n := q.len(); n > 0 && (n+len(b.entries) > limits.QueueRequests || len(q.span(0, n))+len(b.bytes) > limits.QueueBytes) {
		return &wire.Refusal{Code: wire.CodeOverloaded, Reason: "too many of this client's requests are unanswered"}
	}
	c.deadlines.by(q.push(b, c.env.Now()))
	c.flusher.Request()
	return nil
}

// Close fails what is unanswered, and ends the session. It calls done, which may
// be nil, once the cluster has confirmed that or has had its time.
func (c *Client) Close(done func()) {
	if done == nil {
		done = func() {}
	}
	if c.closed {
		c.env.AtTurnEnd(done)
		return
	}
	c.closed, c.onClosed, c.closeID = true, done, c.newID()
	c.env.AtTurnEnd(func() {
		asked := c.session.id != 0 && c.link.Send(&wire.CloseSession{ID: c.closeID, Session: c.session.id}) == nil
		c.fail(closedRefusal())
		c.resume.stop()
		if c.deadlines.stop(); asked {
			c.deadlines.by(c.env.Now() + c.link.config.DeadAfter)
		} else {
			c.finishClosing()
		}
	})
}

func (c *Client) finishClosing() {
	c.link.Close()
	c.deadlines.stop()
	if done := c.onClosed; done != nil {
		c.onClosed = nil
		done()
	}
}

func closedRefusal() *wire.Refusal {
	return &wire.Refusal{Code: wire.CodeUnavailable, Reason: "the client is closed"}
}

func (c *Client) newID() uint64 {
	c.lastID++
	return c.lastID
}

func (c *Client) flush() {
	switch {
	case c.closed || c.session.queue.len() == 0 && len(c.calls.waiting) == 0:
	case c.link.welcome == nil:
		c.link.Connect()
	case c.env.Now() < c.overload.until:
		c.resume.by(c.overload.until)
	default:
		c.calls.flush()
		c.session.flush()
	}
	if q := &c.session.queue; c.Backlog != nil {
		c.Backlog(q.len(), len(q.span(0, q.len())))
	}
}

// send reports whether m went out. If not, ready or lost follows.
func (c *Client) send(m wire.Message) bool {
	if c.blocked {
		return false
	}
	err := c.link.Send(m)
	c.blocked = errors.Is(err, env.ErrBufferFull)
	return err == nil
}

// pause holds everything back for a server that is overloaded.
func (c *Client) pause() {
	if c.env.Now() >= c.overload.until {
		c.overload.fail(c.env, &c.link.config.Limits)
	}
}

func (c *Client) ready() {
	c.blocked = false
	c.flusher.Request()
}

func (c *Client) answer(m wire.Message) {
	c.flusher.Request()
	if c.closed && answerID(m) == c.closeID {
		c.finishClosing()
		return
	}
	switch m := m.(type) {
	case *wire.Receipts:
		c.overload = backoff{}
		c.session.receive(m)
	case *wire.SessionOpened:
		c.session.opened(m)
	case *wire.Refusal:
		if m.Code.Retryable() {
			c.link.trouble = m
		}
		c.session.refused(m)
		c.calls.refused(m)
	default:
		c.overload.failing = false
		c.calls.answered(m)
	}
}

func (c *Client) lost(cause error, final bool) {
	c.blocked = false
	c.session.disconnected()
	c.calls.disconnected()
	c.flusher.Request()
	switch {
	case c.closed:
		c.env.AtTurnEnd(c.finishClosing)
	case final:
		c.fail(refusalOf(cause))
	}
}

// refusalOf words the reason for which servers turn a caller away.
func refusalOf(cause error) *wire.Refusal {
	if r, ok := errors.AsType[*wire.Refusal](cause); ok {
		return r
	}
	if errors.Is(cause, env.ErrDenied) {
		return &wire.Refusal{Code: wire.CodeDenied, Reason: cause.Error()}
	}
	return &wire.Refusal{Code: wire.CodeMismatch, Reason: cause.Error()}
}

func (c *Client) fail(why *wire.Refusal) {
	c.session.fail(why)
	c.calls.end(func(*call) bool { return true }, func() *wire.Refusal { return why })
}

func (c *Client) expire() {
	if c.closed {
		c.env.AtTurnEnd(c.finishClosing)
		return
	}
	c.flusher.Request()
	now := c.env.Now()
	if next := min(c.session.expire(now), c.calls.expire(now)); next != never {
		c.deadlines.by(max(next, now+deadlineGrain))
	}
}

// timedOut says what has kept the Client from an answer.
func (c *Client) timedOut() *wire.Refusal {
	if c.link.trouble != nil {
		return wire.Refuse(wire.CodeUnavailable, "timed out; last error: %v", c.link.trouble)
	}
	return wire.Refuse(wire.CodeUnavailable, "timed out waiting for %s", c.link.addr)
}
