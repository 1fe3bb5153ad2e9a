package realnet

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/sequencer/sequencer/core/env"
)

// datagramBacklog is how many datagrams may wait in each direction. More are lost.
const datagramBacklog = 1024

type datagram struct {
	to   env.Addr
	data []byte
}

// datagramSocket is a process's UDP socket, opened on first use. It has the
// host's address, so only one process of a listening host can have one.
type datagramSocket struct {
	udp      net.PacketConn
	outgoing chan datagram
	backlog  atomic.Int32
	receive  func(from env.Addr, datagram []byte)
}

func (l *loop) ListenDatagrams(receive func(from env.Addr, datagram []byte)) {
	if s := l.datagramSocket(); s != nil {
		s.receive = receive
	}
}

func (l *loop) SendDatagram(to env.Addr, data []byte) error {
	if len(data) > env.MaxDatagram {
		return env.ErrTooLarge
	}
	if s := l.datagramSocket(); s != nil {
		select {
		case s.outgoing <- datagram{to, data}:
		default:
		}
	}
	return nil
}

// datagramSocket stops the process and returns nil if the port is taken.
func (l *loop) datagramSocket() *datagramSocket {
	if l.datagrams != nil {
		return l.datagrams
	}
	addr := ":0"
	if l.host.listener != nil {
		addr = l.host.listener.Addr().String()
	}
	udp, err := net.ListenPacket("udp", addr)
	if err != nil {
		l.Stop(fmt.Errorf("datagrams: %w", err))
		return nil
	}
	l.datagrams = &datagramSocket{udp: udp, outgoing: make(chan datagram, datagramBacklog)}
	go l.datagrams.sendAll()
	go l.datagrams.receiveAll(l.process)
	return l.datagrams
}

func (s *datagramSocket) sendAll() {
	for d := range s.outgoing {
		if to, err := net.ResolveUDPAddr("udp", string(d.to)); err == nil {
			_, _ = s.udp.WriteTo(d.data, to) // a datagram may be lost
		}
	}
}

func (s *datagramSocket) receiveAll(p *Process) {
	buffer := make([]byte, env.MaxDatagram+1)
	for {
		n, from, err := s.udp.ReadFrom(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil || n > env.MaxDatagram || s.backlog.Load() >= datagramBacklog {
			continue
		}
		s.backlog.Add(1)
		data := bytes.Clone(buffer[:n])
		p.Post(func() {
			s.backlog.Add(-1)
			if s.receive != nil {
				s.receive(env.Addr(from.String()), data)
			}
		})
	}
}

func (s *datagramSocket) close() {
	close(s.outgoing)
	s.udp.Close()
}
