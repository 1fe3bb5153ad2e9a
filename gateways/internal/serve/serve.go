// Package serve keeps the connections of a gateway that answers at its callers'
// pace: it bounds their number, and holds what a full send buffer will not take
// yet. It imports core/env and transport/api.
package serve

import (
	"container/list"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport/api"
)

// requestTimeout is how long a caller has to send its first message.
const requestTimeout = time.Minute

// A Server is the open connections of one gateway, to all its services.
type Server struct {
	env   env.Env
	limit int
	conns list.List // of *Conn, oldest first

	interval time.Duration
	ticker   env.Timer
	ticking  bool
}

// NewServer returns a Server that takes up to limit connections, and ticks at the
// given interval while any of them asks for that.
func NewServer(e env.Env, limit int, interval time.Duration) *Server {
	s := &Server{env: e, limit: limit, interval: interval}
	s.ticker = e.NewTimer(func() {
		s.ticking = false
		s.each((*Conn).tick)
	})
	return s
}

func (s *Server) keepTicking() {
	if !s.ticking {
		s.ticking = true
		s.ticker.Reset(s.interval)
	}
}

// Len is the number of open connections.
func (s *Server) Len() int { return s.conns.Len() }

// Wake calls Conn.OnWake of each connection that is not blocked.
func (s *Server) Wake() { s.each((*Conn).wake) }

// each calls fn with each open connection, which fn may close.
func (s *Server) each(fn func(*Conn)) {
	for el := s.conns.Front(); el != nil; {
		c := el.Value.(*Conn)
		el = el.Next()
		fn(c)
	}
}

// Listen serves a service. accept is called with each connection's first message.
// Past the limit, a caller is sent what busy returns.
func (s *Server) Listen(service env.Service, busy func(limit int) []byte, accept func(c *Conn, first []byte)) {
	s.env.Listen(service, func(conn env.Conn) env.Handler {
		c := &Conn{server: s, conn: conn}
		full := s.Len() >= s.limit
		c.element = s.conns.PushBack(c)
		c.timer = env.After(s.env, requestTimeout, c.Close)
		c.OnMessage = func(msg []byte) {
			c.timer.Stop()
			c.OnMessage = nil
			accept(c, msg)
		}
		if full {
			c.Finish(busy(s.limit))
		}
		return env.Callbacks{OnMessage: c.receive, OnWritable: c.flush, OnClosed: func(error) { c.Close() }}
	})
}

// Handle serves a method of the public API. An error from handle is the answer.
func Handle[R any, P interface {
	*R
	proto.Message
}](s *Server, service env.Service, handle func(*Conn, P) *api.Error) {
	busy := func(limit int) []byte {
		return api.Failure(api.Errorf(api.Code_CODE_OVERLOADED, "this gateway has its limit of %d connections", limit))
	}
	s.Listen(service, busy, func(c *Conn, msg []byte) {
		request := P(new(R))
		failure := api.DecodeRequest(msg, request)
		if failure == nil {
			failure = handle(c, request)
		}
		if failure != nil {
			c.Fail(failure)
		}
	})
}

// A Conn is one caller's connection. Its hooks may be nil.
type Conn struct {
	// OnMessage gets the messages after the first.
	OnMessage func(msg []byte)
	// OnWake says that there may be more to send, and room for it.
	OnWake func()

	server  *Server
	conn    env.Conn
	element *list.Element // nil once closed
	timer   env.Timer
	backlog env.Backlog
	ending  bool
	onQuiet func()
	active  bool // since the last tick
}

// WhenQuiet calls fn at each tick that ends an interval in which the connection
// was ready and nothing was sent on it but by fn.
func (c *Conn) WhenQuiet(fn func()) {
	c.onQuiet, c.active = fn, true
	c.server.keepTicking()
}

func (c *Conn) tick() {
	if c.onQuiet == nil || c.ending {
		return
	}
	c.server.keepTicking()
	if !c.active && c.Ready() {
		c.onQuiet()
	}
	c.active = false
}

// Caller is who dialled.
func (c *Conn) Caller() env.Identity { return c.conn.Caller() }

// Ready reports whether the connection is open and has taken all that was sent.
// Owners send only then, so a slow caller costs about one message.
func (c *Conn) Ready() bool { return !c.ending && c.backlog.Empty() }

// Ended reports whether Finish, Fail or Close has been called, or the caller left.
func (c *Conn) Ended() bool { return c.ending }

// Send sends a message within the size limit, now or once there is room.
func (c *Conn) Send(msg []byte) {
	if c.ending {
		return
	}
	if c.active = true; c.backlog.Send(c.conn, msg) != nil {
		c.Close()
	}
}

// Finish sends a last message, and closes once the buffer has taken it.
func (c *Conn) Finish(msg []byte) {
	c.Send(msg)
	if c.ending = true; c.backlog.Empty() {
		c.Close()
	}
}

// Fail finishes a call of the public API with an error.
func (c *Conn) Fail(e *api.Error) { c.Finish(api.Failure(e)) }

// Close drops the connection, and what its buffer has not taken.
func (c *Conn) Close() {
	if c.element != nil {
		c.server.conns.Remove(c.element)
		c.element, c.backlog, c.ending = nil, env.Backlog{}, true
		c.timer.Stop()
		c.conn.Close()
	}
}

func (c *Conn) receive(msg []byte) {
	if c.OnMessage != nil && !c.ending {
		c.OnMessage(msg)
	}
}

func (c *Conn) flush() {
	c.backlog.Flush(c.conn)
	if c.ending && c.backlog.Empty() {
		c.Close()
	}
	c.wake()
}

func (c *Conn) wake() {
	if c.OnWake != nil && c.Ready() {
		c.OnWake()
	}
}
