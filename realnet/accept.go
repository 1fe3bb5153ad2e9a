package realnet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/sequencer/sequencer/core/env"
)

const (
	// spareSockets may be open beyond the limit, to be told that it is reached.
	spareSockets = 256
	// refusalTime is how long a socket that is being turned away stays open.
	refusalTime = 2 * time.Second
	// acceptPause is the wait after a failure such as running out of descriptors.
	acceptPause = 50 * time.Millisecond

	http2Opening     = "PRI"
	tlsHandshakeByte = 0x16
)

var errCrowded = errors.New("too many connections; try again shortly")

// socket is an accepted connection, with what was learned while opening it.
type socket struct {
	net.Conn
	unread []byte // was read to tell the protocols apart

	certified env.Identity // zero without a valid certificate
	denied    error        // what is wrong with its certificate, or its lack of TLS
	crowded   bool         // it came in over the limit
	eviction  *time.Timer  // closes a crowded socket
	release   func()
}

func (s *socket) Read(b []byte) (int, error) {
	if len(s.unread) == 0 {
		return s.Conn.Read(b)
	}
	n := copy(b, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *socket) Close() error {
	s.release()
	return s.Conn.Close()
}

// CloseWrite lets net/http deliver an error to a client that is still sending.
func (s *socket) CloseWrite() error {
	if half, ok := s.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

func (s *socket) peek() error {
	s.unread = make([]byte, len(http2Opening))
	_, err := io.ReadFull(s.Conn, s.unread)
	return err
}

func (h *Host) acceptAll(toGRPC, toHTTP *handoff) {
	for {
		raw, err := h.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			h.log.Warn("cannot accept a connection", "error", err)
			time.Sleep(acceptPause)
			continue
		}
		over := int(h.sockets.Add(1)) - h.config.MaxConnections
		keep := context.AfterFunc(h.alive, func() { raw.Close() })
		s := &socket{Conn: raw, crowded: over > 0, release: sync.OnceFunc(func() {
			keep()
			h.sockets.Add(-1)
		})}
		if over > spareSockets {
			s.Close()
			continue
		}
		if s.crowded {
			s.eviction = time.AfterFunc(refusalTime, func() { raw.Close() })
		}
		go func() {
			switch err := h.open(s); {
			case err != nil:
				h.log.Debug("a connection failed while opening", "from", raw.RemoteAddr(), "error", err)
				s.Close()
			case string(s.unread) == http2Opening:
				toGRPC.give(s)
			default:
				toHTTP.give(s)
			}
		}()
	}
}

// open completes any TLS handshake, and reads the first bytes of the protocol.
func (h *Host) open(s *socket) error {
	raw := s.Conn
	defer time.AfterFunc(handshakeTimeout, func() { raw.Close() }).Stop()
	if err := s.peek(); err != nil || h.config.Credentials == nil {
		return err
	}
	if s.unread[0] != tlsHandshakeByte {
		s.denied = fmt.Errorf("%w: %s speaks TLS, and this connection does not", env.ErrDenied, h.addr)
		return nil
	}
	secured, err := h.config.Credentials.Server(&socket{Conn: raw, unread: s.unread, release: s.release})
	if err != nil {
		return err
	}
	s.Conn = secured
	s.certified, s.denied = h.config.Credentials.Certified(secured)
	return s.peek()
}

// handoff is a listener of the sockets that speak one protocol.
type handoff struct {
	addr    net.Addr
	sockets chan *socket
	closed  chan struct{}
	once    sync.Once
}

func newHandoff(addr net.Addr) *handoff {
	return &handoff{addr: addr, sockets: make(chan *socket), closed: make(chan struct{})}
}

func (l *handoff) give(s *socket) {
	select {
	case l.sockets <- s:
	case <-l.closed:
		s.Close()
	}
}

func (l *handoff) Accept() (net.Conn, error) {
	select {
	case s := <-l.sockets:
		return s, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *handoff) Addr() net.Addr { return l.addr }

func (l *handoff) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}
