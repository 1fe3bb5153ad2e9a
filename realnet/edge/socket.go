package edge

import (
	"bufio"
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/gorilla/websocket"

	"github.com/sequencer/sequencer/transport/api"
)

const (
	// An error closes a WebSocket with this plus its HTTP status.
	closeCodeBase = 4000
	// maxCloseReason is what RFC 6455 leaves of a control frame.
	maxCloseReason = 123
	// closeWait is how long a client has to answer a close frame. To drop the
	// socket with its bytes unread would reset it, and could lose our last ones.
	closeWait = 2 * time.Second
	// corkBytes is how much is gathered for one write.
	corkBytes = 64 << 10
)

// A socket is a WebSocket that carries one call. Gorilla allows one writer, so
// messages, pings and the close frame all come from the goroutine in relay.
type socket struct {
	conn      *websocket.Conn
	wire      *corkedConn
	call      call
	pingEvery time.Duration
	period    context.Context // until the next ping
	endPeriod context.CancelFunc
}

// upgrade returns nil if it has failed, and has answered the request itself.
func (s *server) upgrade(x exchange, c call) *socket {
	upgrader := websocket.Upgrader{
		CheckOrigin: func(*http.Request) bool { return true }, // the host has done that
		Error: func(_ http.ResponseWriter, _ *http.Request, status int, reason error) {
			writeError(x.w, status, invalid("%v", reason))
		},
	}
	corker := &corkingWriter{ResponseWriter: x.w}
	conn, err := upgrader.Upgrade(corker, x.r, nil)
	if err != nil {
		return nil
	}
	conn.SetReadLimit(maxBody)
	// Gorilla's own handler gives up after a second, which breaks the connection
	// of a reader that is merely slow. WriteControl is safe beside the writer.
	conn.SetPingHandler(func(data string) error {
		_ = conn.WriteControl(websocket.PongMessage, []byte(data), time.Time{}) // the writer will find out
		return nil
	})
	return &socket{conn: conn, wire: &corker.conn, call: c, pingEvery: s.pingEvery}
}

// run has read take the client's messages, on another goroutine, while it gives
// the gateway's responses to write, from first on. Then it closes the socket.
func (s *socket) run(ctx context.Context, first []byte, read func(context.Context), write func([]byte) *api.Error) {
	reading, stop := context.WithCancel(ctx)
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		read(reading)
		for err := error(nil); err == nil; {
			_, _, err = s.conn.NextReader()
		}
		stop()
		s.conn.Close() // frees a writer that is stuck
	}()
	failure := s.relay(reading, first, write)
	stop()
	s.call.close()
	_ = s.conn.WriteMessage(websocket.CloseMessage, closeFrame(failure)) // the client may be gone
	defer time.AfterFunc(closeWait, func() { s.conn.Close() }).Stop()
	<-gone
}

func (s *socket) relay(ctx context.Context, response []byte, write func([]byte) *api.Error) (failure *api.Error) {
	s.startPeriod(ctx)
	defer func() { s.endPeriod() }()
	for ; failure == nil; response, failure = s.next(ctx) {
		s.wire.cork()
		failure = write(response)
		if s.wire.uncork(); failure != nil || api.IsLast(response) {
			break
		}
	}
	return failure
}

// next is call.next, with a ping whenever one is due.
func (s *socket) next(ctx context.Context) ([]byte, *api.Error) {
	for {
		if errors.Is(s.period.Err(), context.DeadlineExceeded) {
			s.startPeriod(ctx)
			s.write(websocket.PingMessage, nil)
		}
		if response, err := s.call.pipe.Recv(s.period); !errors.Is(err, context.DeadlineExceeded) {
			return s.call.examine(response, err)
		}
	}
}

func (s *socket) startPeriod(ctx context.Context) {
	s.period, s.endPeriod = context.WithTimeout(ctx, s.pingEvery)
}

// send sends text as text, which is what scripts expect, and the rest as binary.
func (s *socket) send(body []byte) {
	if utf8.Valid(body) {
		s.write(websocket.TextMessage, body)
	} else {
		s.write(websocket.BinaryMessage, body)
	}
}

// write closes a socket that has failed, which the reader then notices.
func (s *socket) write(kind int, body []byte) {
	if s.conn.WriteMessage(kind, body) != nil {
		s.conn.Close()
	}
}

func closeFrame(failure *api.Error) []byte {
	if failure == nil {
		return websocket.FormatCloseMessage(websocket.CloseNormalClosure, "")
	}
	status, _ := statusOf(failure.Code)
	reason := failure.Error()
	return websocket.FormatCloseMessage(closeCodeBase+status, strings.ToValidUTF8(reason[:min(len(reason), maxCloseReason)], ""))
}

// A corkedConn gathers the frames of one response, since gorilla makes a system
// call for each.
type corkedConn struct {
	net.Conn
	mu     sync.Mutex
	buffer *bufio.Writer // while corked
}

var corks = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, corkBytes) }}

func (c *corkedConn) cork() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.buffer = corks.Get().(*bufio.Writer)
	c.buffer.Reset(c.Conn)
}

func (c *corkedConn) uncork() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.buffer.Flush() != nil {
		c.Close()
	}
	c.buffer.Reset(nil)
	corks.Put(c.buffer)
	c.buffer = nil
}

func (c *corkedConn) Write(b []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.buffer != nil {
		return c.buffer.Write(b)
	}
	return c.Conn.Write(b)
}

// SetWriteDeadline does nothing. Gorilla clears the deadline before each frame,
// and a stalled client is left to catch up.
func (*corkedConn) SetWriteDeadline(time.Time) error { return nil }

// corkingWriter hands the upgrader a corkedConn.
type corkingWriter struct {
	http.ResponseWriter
	conn corkedConn
}

func (w *corkingWriter) Hijack() (_ net.Conn, buffers *bufio.ReadWriter, err error) {
	w.conn.Conn, buffers, err = http.NewResponseController(w.ResponseWriter).Hijack()
	return &w.conn, buffers, err
}
