package envtest

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/sequencer/sequencer/core/env"
)

// The server's services.
const (
	serviceEcho     env.Service = "echo"
	serviceFarewell env.Service = "farewell" // sends two messages and closes
	serviceStop     env.Service = "stop"     // stops the server on a message
	serviceRecord   env.Service = "record"   // keeps what it gets, and how that ended
	serviceReplay   env.Service = "replay"   // sends that, once it has ended
)

func serve(e env.Env) {
	e.Listen(serviceEcho, acceptEcho)
	e.Listen(serviceFarewell, func(c env.Conn) env.Handler {
		_, _ = c.Send([]byte("good")), c.Send([]byte("bye")) // the client checks
		c.Close()
		return env.Callbacks{}
	})
	e.Listen(serviceStop, func(env.Conn) env.Handler {
		return env.Callbacks{OnMessage: func([]byte) { e.Stop(nil) }}
	})
	e.ListenDatagrams(func(from env.Addr, datagram []byte) { _ = e.SendDatagram(from, datagram) })

	var recorded []byte
	var ended bool
	var audience env.Conn
	replay := func() {
		if ended && audience != nil {
			_ = audience.Send(recorded) // the client checks
		}
	}
	e.Listen(serviceRecord, func(env.Conn) env.Handler {
		return env.Callbacks{
			OnMessage: func(msg []byte) { recorded = append(recorded, msg...) },
			OnClosed: func(err error) {
				if ended = true; errors.Is(err, env.ErrClosed) {
					recorded = append(recorded, " closed"...)
				}
				replay()
			},
		}
	})
	e.Listen(serviceReplay, func(c env.Conn) env.Handler {
		audience = c
		replay()
		return env.Callbacks{}
	})
}

func acceptEcho(c env.Conn) env.Handler {
	var queue [][]byte
	flush := func() {
		for len(queue) > 0 && c.Send(queue[0]) == nil {
			queue = queue[1:]
		}
	}
	return env.Callbacks{OnWritable: flush, OnMessage: func(msg []byte) {
		queue = append(queue, msg)
		flush()
	}}
}

// line is a dialled connection, and all that its handler has been told.
type line struct {
	env.Conn
	script   *script
	messages []string
	writable int
	closed   error
}

func (s *script) dial(service env.Service) *line {
	l := &line{script: s}
	l.Conn = s.Dial(s.server, service, l)
	return l
}

func (l *line) event(note func()) {
	l.script.is("an event after Closed", l.closed, nil)
	note()
	l.script.resume()
}

func (l *line) Message(msg []byte) { l.event(func() { l.messages = append(l.messages, string(msg)) }) }
func (l *line) Writable()          { l.event(func() { l.writable++ }) }
func (l *line) Closed(err error)   { l.event(func() { l.closed = err }) }

func (l *line) send(messages ...string) {
	for _, msg := range messages {
		l.script.is("Send", l.Send([]byte(msg)), nil)
	}
}

func (l *line) receive(count int) []string {
	l.script.until(func() bool { return len(l.messages) >= count || l.closed != nil })
	return l.messages
}

func (l *line) end() error {
	l.script.until(func() bool { return l.closed != nil })
	return l.closed
}

func networkCases() []testCase {
	return []testCase{
		{"messages keep their order and their bounds", messagesKeepOrder},
		{"the size limit is exact", sizeLimitIsExact},
		{"a full buffer refuses and then drains", fullBufferDrains},
		{"an unknown service is refused", unknownServiceIsRefused},
		{"the dialler closes after its messages", diallerCloses},
		{"the listener closes after its messages", listenerCloses},
		{"a closed connection is silent", closedIsSilent},
		{"a stopped process ends and refuses connections", stoppedProcessRefuses},
		{"datagrams go both ways", datagramsGoBothWays},
	}
}

func messagesKeepOrder(s *script) {
	first, second := s.dial(serviceEcho), s.dial(serviceEcho)
	first.send("one", "", "three")
	second.send("other")
	equal(s, "echo", first.receive(3), []string{"one", "", "three"})
	equal(s, "echo on another connection", second.receive(1), []string{"other"})
}

func sizeLimitIsExact(s *script) {
	l := s.dial(serviceEcho)
	tooLarge := bytes.Repeat([]byte("0123456"), s.MaxMessage()/7+1)[:s.MaxMessage()+1]
	s.is("Send over the limit", l.Send(tooLarge), env.ErrTooLarge)
	s.is("Send at the limit", l.Send(tooLarge[1:]), nil)
	got := l.receive(1)
	equal(s, "the echo is whole", len(got) == 1 && got[0] == string(tooLarge[1:]), true)
}

func fullBufferDrains(s *script) {
	const size, plenty = 32 << 10, 4096
	l, sent := s.dial(serviceEcho), 0
	next := func() error {
		err := l.Send(binary.BigEndian.AppendUint32(make([]byte, size), uint32(sent)))
		if err == nil {
			sent++
		}
		return err
	}
	var err error
	for err == nil && sent < plenty {
		err = next()
	}
	s.is("Send without a pause", err, env.ErrBufferFull)
	s.until(func() bool { return l.writable > 0 || err == nil })
	s.is("Send after Writable", next(), nil)
	for i, msg := range l.receive(sent) {
		equal(s, "message number", int(binary.BigEndian.Uint32([]byte(msg[size:]))), i)
	}
	equal(s, "messages", len(l.messages), sent)
}

func unknownServiceIsRefused(s *script) {
	l := s.dial("unknown")
	s.is("Closed", l.end(), env.ErrRefused)
	s.is("Send afterwards", l.Send(nil), env.ErrClosed)
}

func diallerCloses(s *script) {
	l := s.dial(serviceRecord)
	l.send("last", " words")
	l.Close()
	l.Close()
	s.is("Send after Close", l.Send(nil), env.ErrClosed)
	equal(s, "what the listener saw", s.dial(serviceReplay).receive(1), []string{"last words closed"})
}

func listenerCloses(s *script) {
	l := s.dial(serviceFarewell)
	s.is("Closed", l.end(), env.ErrClosed)
	equal(s, "messages", l.messages, []string{"good", "bye"})
}

func closedIsSilent(s *script) {
	closed, open := s.dial(serviceEcho), s.dial(serviceEcho)
	closed.send("unheard")
	closed.Close()
	open.send("heard")
	open.receive(1)
	s.sleep(4 * tick)
	equal(s, "messages after Close", closed.messages, nil)
	s.is("Closed after Close", closed.closed, nil)
}

func stoppedProcessRefuses(s *script) {
	l := s.dial(serviceStop)
	l.send("now")
	if err := l.end(); !errors.Is(err, env.ErrReset) {
		s.is("Closed", err, env.ErrClosed)
	}
	s.is("a later Dial", s.dial(serviceEcho).end(), env.ErrRefused)
}

func datagramsGoBothWays(s *script) {
	largest := bytes.Repeat([]byte{7}, env.MaxDatagram)
	s.is("SendDatagram over the limit", s.SendDatagram(s.server, append(largest, 0)), env.ErrTooLarge)
	echoed := false
	s.ListenDatagrams(func(from env.Addr, datagram []byte) {
		equal(s, "sender", from, s.server)
		equal(s, "datagram", datagram, largest)
		echoed = true
	})
	for !echoed {
		s.is("SendDatagram", s.SendDatagram(s.server, largest), nil)
		s.sleep(tick)
	}
}
