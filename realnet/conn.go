package realnet

import (
	"context"
	"fmt"
	"sync"

	"github.com/sequencer/sequencer/core/env"
)

const (
	// How much may wait in each direction of a connection. A socket's covers a
	// round trip at full speed; in-process ones are many, and have no round trip.
	socketBuffer = 4 << 20
	localBuffer  = 512 << 10
	// messageOverhead makes empty messages fill a buffer too.
	messageOverhead = 64
)

func weight(msg []byte) int { return len(msg) + messageOverhead }

func notify(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// A Pipe is the far end of a process's connection, for ordinary goroutines. Its
// calls block where the process's would not. Messages are shared, not copied.
// Any number of goroutines may Send, and one may Recv.
type Pipe struct {
	conn  *conn
	limit int

	mu       sync.Mutex
	inBytes  int // sent to the process and not yet delivered
	out      [][]byte
	outBytes int
	wasFull  bool

	ended      context.Context // by either end
	end        context.CancelFunc
	room, news chan struct{}
}

// conn is the process's end. Only its loop touches it.
type conn struct {
	pipe    *Pipe
	loop    *loop
	caller  env.Identity
	handler env.Handler // nil once closed
}

func newPipe(l *loop, caller env.Identity, limit int) *Pipe {
	p := &Pipe{limit: limit, room: make(chan struct{}, 1), news: make(chan struct{}, 1)}
	p.ended, p.end = context.WithCancel(context.Background())
	p.conn = &conn{pipe: p, loop: l, caller: caller}
	return p
}

// Connect opens an in-process connection to a service of this host, on behalf of
// the caller. If no process serves it, the error is env.ErrRefused.
func (h *Host) Connect(service env.Service, caller env.Identity) (*Pipe, error) {
	return h.connect(service, caller, localBuffer)
}

func (h *Host) connect(service env.Service, caller env.Identity, limit int) (*Pipe, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s, ok := h.services[service]
	if !ok {
		return nil, fmt.Errorf("%w: %s has no service %q", env.ErrRefused, h.addr, service)
	}
	p := newPipe(s.loop, caller, limit)
	s.accepting[p] = struct{}{}
	s.loop.process.Post(func() {
		h.mu.Lock()
		delete(s.accepting, p)
		h.mu.Unlock()
		s.loop.conns[p.conn] = struct{}{}
		handler := s.accept(p.conn)
		if _, open := s.loop.conns[p.conn]; open {
			p.conn.handler = handler
		}
	})
	return p, nil
}

// Send hands a message to the process, waiting while too much is undelivered.
// Its errors are env.ErrTooLarge, env.ErrClosed and the context's.
func (p *Pipe) Send(ctx context.Context, msg []byte) error {
	if len(msg) > MaxMessage {
		return env.ErrTooLarge
	}
	for p.ended.Err() == nil {
		p.mu.Lock()
		fits := p.inBytes < p.limit
		if fits {
			p.inBytes += weight(msg)
		}
		p.mu.Unlock()
		if fits {
			p.conn.loop.process.Post(func() { p.conn.deliver(msg) })
			return nil
		}
		select {
		case <-p.room:
		case <-p.ended.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return env.ErrClosed
}

// Recv waits for the process's next message. After the last, the error is
// env.ErrClosed.
func (p *Pipe) Recv(ctx context.Context) ([]byte, error) {
	for {
		ended := p.ended.Err() != nil // read first: messages may come just before the end
		if msg, ok := p.pop(); ok {
			return msg, nil
		}
		if ended {
			return nil, env.ErrClosed
		}
		select {
		case <-p.news:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (p *Pipe) pop() (msg []byte, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.out) == 0 {
		return nil, false
	}
	msg, p.out[0] = p.out[0], nil
	if p.outBytes -= weight(msg); len(p.out) > 1 {
		p.out = p.out[1:]
		return msg, true
	}
	p.out = p.out[:0]
	if p.wasFull {
		p.wasFull = false
		p.conn.loop.process.Post(p.conn.writable)
	}
	return msg, true
}

// Close ends the connection after the messages sent so far.
func (p *Pipe) Close() { p.fail(env.ErrClosed) }

func (p *Pipe) fail(err error) {
	if p.ended.Err() == nil {
		p.conn.loop.process.Post(func() { p.conn.closed(err) })
		p.shut()
	}
}

func (p *Pipe) shut() {
	p.end()
	notify(p.news)
}

func (c *conn) Caller() env.Identity { return c.caller }

func (c *conn) Send(msg []byte) error {
	p := c.pipe
	if len(msg) > MaxMessage {
		return env.ErrTooLarge
	}
	if p.ended.Err() != nil {
		return env.ErrClosed
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.out) > 0 && p.outBytes+weight(msg) > p.limit {
		p.wasFull = true
		return env.ErrBufferFull
	}
	p.out, p.outBytes = append(p.out, msg), p.outBytes+weight(msg)
	notify(p.news)
	return nil
}

func (c *conn) Close() {
	c.handler = nil
	delete(c.loop.conns, c)
	c.pipe.shut()
}

func (c *conn) deliver(msg []byte) {
	p := c.pipe
	p.mu.Lock()
	p.inBytes -= weight(msg)
	p.mu.Unlock()
	notify(p.room)
	if c.handler != nil {
		c.handler.Message(msg)
	}
}

func (c *conn) writable() {
	if c.handler != nil {
		c.handler.Writable()
	}
}

func (c *conn) closed(err error) {
	handler := c.handler
	c.Close()
	if handler != nil {
		handler.Closed(err)
	}
}

// service is a process's listener.
type service struct {
	loop   *loop
	accept func(env.Conn) env.Handler
	// accepting has the connections that the loop has yet to see, which must end
	// if it stops first. The host's lock guards it.
	accepting map[*Pipe]struct{}
}

func (l *loop) Addr() env.Addr  { return l.host.addr }
func (l *loop) MaxMessage() int { return MaxMessage }

func (l *loop) Listen(name env.Service, accept func(env.Conn) env.Handler) {
	h := l.host
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, taken := h.services[name]; taken {
		l.Stop(fmt.Errorf("service %q already has a listener at %s", name, h.addr))
		return
	}
	h.services[name] = &service{loop: l, accept: accept, accepting: map[*Pipe]struct{}{}}
}

func (l *loop) Dial(to env.Addr, name env.Service, handler env.Handler) env.Conn {
	p := newPipe(l, env.Identity{}, socketBuffer)
	p.conn.handler = handler
	l.conns[p.conn] = struct{}{}
	l.host.dialled.Go(func() { p.fail(l.host.carryOutbound(p, to, name)) })
	return p.conn
}
