package env

import (
	"errors"
	"slices"
)

// Addr names a host on the network. On real sockets it is "host:port".
type Addr string

// Service tells apart the listeners that share an Addr.
type Service string

// Errors of the network. Test for them with errors.Is.
var (
	// ErrRefused says that the host was reached and nothing listens there.
	ErrRefused = errors.New("connection refused")
	// ErrClosed says that a connection was closed, by either end.
	ErrClosed = errors.New("connection closed")
	// ErrReset says that a connection broke.
	ErrReset = errors.New("connection reset")
	// ErrDenied says that one end did not accept the other's credentials.
	ErrDenied = errors.New("credentials not accepted")
	// ErrBufferFull says that a message was not sent. Handler.Writable follows.
	ErrBufferFull = errors.New("send buffer is full")
	// ErrTooLarge says that a message is over the limit and was not sent.
	ErrTooLarge = errors.New("message is too large")
)

// MaxDatagram is the size limit of a datagram.
const MaxDatagram = 1200

// Network connects processes.
type Network interface {
	// Addr is where others reach this process.
	Addr() Addr
	// MaxMessage is the size limit of a message on a connection.
	MaxMessage() int

	// Listen serves connections to this process's Addr. For each, accept
	// returns the handler of its events.
	Listen(service Service, accept func(Conn) Handler)
	// Dial opens a connection, which takes messages at once. If it cannot be
	// made, h.Closed is called, or nothing happens at all: silence is for the
	// caller to time out.
	Dial(to Addr, service Service, h Handler) Conn

	// ListenDatagrams receives the datagrams sent to this process's Addr.
	ListenDatagrams(receive func(from Addr, datagram []byte))
	// SendDatagram sends a datagram, which may be lost, duplicated or
	// reordered. Its only error is ErrTooLarge.
	SendDatagram(to Addr, datagram []byte) error
}

// A Conn carries whole messages in order. It may break at any point and lose a
// suffix of what was sent, or go silent for good without either end being told.
type Conn interface {
	// Send queues a message, or returns ErrBufferFull, ErrTooLarge or ErrClosed.
	// An empty buffer takes any message within the size limit.
	Send(msg []byte) error
	// Close ends the connection after the messages queued so far. This end's
	// handler gets no further calls. Closing again does nothing.
	Close()
	// Caller is who dialled an accepted connection.
	Caller() Identity
}

// A Handler receives the events of one connection.
type Handler interface {
	// Message delivers the next message.
	Message(msg []byte)
	// Writable says that the buffer has drained after an ErrBufferFull.
	Writable()
	// Closed is the last call.
	Closed(err error)
}

// Callbacks is a Handler made of functions, each of which may be nil.
type Callbacks struct {
	OnMessage  func(msg []byte)
	OnWritable func()
	OnClosed   func(err error)
}

// Message implements Handler.
func (c Callbacks) Message(msg []byte) {
	if c.OnMessage != nil {
		c.OnMessage(msg)
	}
}

// Writable implements Handler.
func (c Callbacks) Writable() {
	if c.OnWritable != nil {
		c.OnWritable()
	}
}

// Closed implements Handler.
func (c Callbacks) Closed(err error) {
	if c.OnClosed != nil {
		c.OnClosed(err)
	}
}

// A Right is something that credentials allow. Each program names its own.
type Right string

// Identity is what the transport has verified about a caller. The zero value
// has no name and no rights.
type Identity struct {
	Name   string
	Rights []Right
	// Trusted is set on a network that checks no credentials, such as
	// loopback. Such a caller has every right, and may go by any name.
	Trusted bool
}

// Has reports whether the caller has the right.
func (id Identity) Has(r Right) bool { return id.Trusted || slices.Contains(id.Rights, r) }
