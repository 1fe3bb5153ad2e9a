package sim

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/sequencer/sequencer/core/env"
)

// A packet is one thing on its way to an end of a connection.
type packet struct {
	kind    Kind // KindAccept, KindMessage or KindClosed
	data    []byte
	err     error
	arrival moment
	parent  uint64
	next    *packet
}

// A conn is one end of a connection. Its event is the arrival of the first of
// the packets that are on their way to it.
type conn struct {
	event
	link    *link // towards this end
	peer    *conn
	owner   *run // nil until accepted
	handler env.Handler
	service env.Service
	dialled bool

	first, last    *packet
	inFlight       int // bytes on their way here
	sent, received int
	frozen         int
	closed         bool // the handler gets no more calls
	finished       bool // has sent its last packet
	refusedSend    bool // Writable is owed
}

// Addr implements env.Network.
func (r *run) Addr() env.Addr { return r.proc.Addr() }

// MaxMessage implements env.Network.
func (r *run) MaxMessage() int { return r.world.Config.MaxMessage }

// Listen implements env.Network.
func (r *run) Listen(service env.Service, accept func(env.Conn) env.Handler) {
	if r.listeners == nil {
		r.listeners = map[env.Service]func(env.Conn) env.Handler{}
	}
	r.listeners[service] = accept
}

// Dial implements env.Network.
func (r *run) Dial(to env.Addr, service env.Service, h env.Handler) env.Conn {
	target := r.world.byName[string(to)]
	known := target != nil
	if !known {
		target = r.proc // only to carry the refusal
	}
	ends := new([2]conn)
	near, far := &ends[0], &ends[1]
	*near = conn{event: event{proc: r.proc, action: near}, link: target.linkTo(r.proc), peer: far, service: service, dialled: true, handler: h}
	*far = conn{event: event{proc: target, action: far}, link: r.proc.linkTo(target), peer: near, service: service}
	r.adopt(near)
	switch {
	case r.dead:
	case known:
		far.enqueue(KindAccept, nil, nil)
	default:
		far.finish(env.ErrRefused)
	}
	return near
}

func (r *run) adopt(c *conn) {
	if len(r.conns) == cap(r.conns) {
		r.conns = slices.DeleteFunc(r.conns, func(c *conn) bool { return c.closed })
		r.conns = slices.Grow(r.conns, len(r.conns))
	}
	c.owner = r
	r.conns = append(r.conns, c)
}

func (c *conn) Caller() env.Identity {
	if c.dialled {
		return env.Identity{}
	}
	return c.link.from.identity
}

func (c *conn) Send(msg []byte) error {
	w, to := c.proc.world, c.peer
	switch {
	case c.owner.dead:
		return nil
	case c.closed:
		return env.ErrClosed
	case len(msg) > w.Config.MaxMessage:
		return env.ErrTooLarge
	case to.inFlight > 0 && to.inFlight+len(msg) > w.Config.SendBuffer:
		c.refusedSend = true
		return env.ErrBufferFull
	}
	if len(w.observers.sends) > 0 {
		w.tap(to.message(c.sent, msg))
	}
	c.sent++
	if !c.finished {
		to.enqueue(KindMessage, msg, nil)
	}
	return nil
}

func (c *conn) message(index int, data []byte) Message {
	return Message{From: c.link.from, To: c.proc, Service: c.service, Reply: c.dialled, Index: index, Data: data}
}

func (c *conn) Close() {
	if !c.owner.dead {
		c.closed = true
		c.finish(env.ErrClosed)
	}
}

// finish sends the peer its last packet.
func (c *conn) finish(err error) {
	if !c.finished {
		c.finished = true
		c.peer.enqueue(KindClosed, nil, err)
	}
}

// reset breaks the connection, losing a suffix of what is in flight each way.
func (c *conn) reset() {
	for _, end := range [...]*conn{c, c.peer} {
		end.loseSuffix()
		end.peer.finished = false
		end.peer.finish(env.ErrReset)
	}
}

func (c *conn) loseSuffix() {
	count := 0
	for p := c.first; p != nil; p = p.next {
		count++
	}
	rest := &c.first
	c.last, c.inFlight = nil, 0
	for range c.link.luck.below(count + 1) {
		c.last = *rest
		c.inFlight += len(c.last.data)
		rest = &c.last.next
	}
	*rest = nil
}

// abandonConns deals with the connections of a run that has ended.
func (r *run) abandonConns(exit Exit) {
	for _, c := range r.conns {
		if c.closed {
			continue
		}
		c.closed = true
		switch {
		case exit.Cause == Stopped:
			c.finish(env.ErrClosed)
		case c.finished:
		case exit.Cause == Killed:
			c.peer.loseSuffix()
			c.finish(env.ErrReset)
		default: // without power nothing is said, until the peer sends again
			c.peer.loseSuffix()
		}
	}
}

func (c *conn) enqueue(kind Kind, data []byte, err error) {
	w, l := c.proc.world, c.link
	transit := l.transit(len(data))
	if l.luck.chance(l.Loss) {
		transit += retransmission
	}
	p := w.packets.get()
	*p = packet{kind: kind, data: data, err: err, arrival: w.in(transit), parent: w.step}
	c.inFlight += len(data)
	if c.last != nil {
		c.last.next, c.last = p, p
		return
	}
	c.first, c.last = p, p
	c.awaitNext()
}

func (c *conn) awaitNext() {
	if p := c.first; p != nil {
		w := c.proc.world
		w.queue.arm(&c.event, moment{max(p.arrival.at, w.now), p.arrival.order})
	}
}

func (c *conn) fire() {
	w, l := c.proc.world, c.link
	switch {
	case c.first == nil || c.frozen > 0:
		return
	case l.blocked():
		l.stalled = append(l.stalled, &c.event)
		return
	}
	p := c.first
	if c.first = p.next; c.first == nil {
		c.last = nil
	}
	c.inFlight -= len(p.data)
	c.awaitNext()
	if c.peer.refusedSend && c.inFlight == 0 {
		c.peer.signalWritable()
	}
	c.deliver(p)
	w.packets.put(p)
}

func (c *conn) signalWritable() {
	c.refusedSend = false
	c.proc.world.call(c.owner, KindWritable, 0, nil, func() {
		if !c.closed {
			c.handler.Writable()
		}
	})
}

func (c *conn) deliver(p *packet) {
	w, from := c.proc.world, c.link.from
	switch {
	case p.kind == KindAccept:
		c.accept(p)
	case c.closed || c.owner == nil:
		c.finish(env.ErrReset)
	case p.kind == KindMessage:
		w.beginStep(c.proc, KindMessage, xxhash.Sum64(p.data)^from.key)
		if w.Tracing() {
			w.traceMessage(KindMessage, p.parent, c.message(c.received, p.data))
		}
		c.received++
		c.handler.Message(p.data)
	default:
		c.closed, c.finished = true, true
		w.beginStep(c.proc, KindClosed, from.key)
		if w.Tracing() {
			w.traceStep(Event{Kind: KindClosed, Parent: p.parent, Peer: from.name, Text: string(c.service) + ": " + p.err.Error()})
		}
		c.handler.Closed(p.err)
	}
}

func (c *conn) accept(p *packet) {
	w, r := c.proc.world, c.proc.run
	if !c.proc.Up() || r.listeners[c.service] == nil {
		c.finish(env.ErrRefused)
		return
	}
	w.beginStep(c.proc, KindAccept, c.link.from.key)
	if w.Tracing() {
		w.traceStep(Event{Kind: KindAccept, Parent: p.parent, Peer: c.link.from.name, Text: string(c.service)})
	}
	r.adopt(c)
	c.handler = r.listeners[c.service](c)
}

func (c *conn) pending() string { return string(c.service) + " traffic from " + c.link.from.name }
