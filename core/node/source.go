package node

import (
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport/wire"
)

// source is a connection to a peer's journal service, for one call at a time.
type source struct {
	node    *Node
	conn    env.Conn
	timeout env.Timer
	answer  func(wire.Message)
}

func (n *Node) dial(addr env.Addr) *source {
	s := &source{node: n}
	s.timeout = n.env.NewTimer(func() { s.finish(nil) })
	s.conn = n.env.Dial(addr, wire.ServiceJournal, s)
	s.send(&wire.Hello{Version: wire.Version, Cluster: n.config.Cluster, App: n.config.App.Name})
	return s
}

// call gives answer what comes back, or nil if nothing does. After nil, close.
func (s *source) call(m wire.Message, answer func(wire.Message)) {
	const timeouts = 3
	s.answer = answer
	s.timeout.Reset(timeouts * s.node.limits.ElectionTimeout)
	s.send(m)
}

// send leaves a failure to the timeout.
func (s *source) send(m wire.Message) { _ = s.conn.Send(wire.Encode(m)) }

func (s *source) finish(m wire.Message) {
	s.timeout.Stop()
	if answer := s.answer; answer != nil {
		s.answer = nil
		answer(m)
	}
}

func (s *source) close() {
	s.timeout.Stop()
	s.conn.Close()
}

func (s *source) Message(msg []byte) {
	m, _ := wire.Decode(msg) // nil is as good as no answer
	if _, isWelcome := m.(*wire.Welcome); !isWelcome {
		s.finish(m)
	}
}

func (s *source) Writable()    {}
func (s *source) Closed(error) { s.finish(nil) }
