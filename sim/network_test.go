package sim_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/sim"
)

// A pair is a client with an open connection to a server, which records.
type pair struct {
	*sim.World
	client, server *sim.Process
	conn           env.Conn
	messages       []byte
	datagrams      []byte
	closed         error // at the client
}

func newPair(t *testing.T, seed uint64) *pair {
	p := &pair{World: sim.New(seed)}
	p.server = p.Add("server", func(e env.Env) {
		e.ListenDatagrams(func(_ env.Addr, d []byte) { p.datagrams = append(p.datagrams, d[0]) })
		e.Listen("s", func(env.Conn) env.Handler {
			return env.Callbacks{OnMessage: func(msg []byte) { p.messages = append(p.messages, msg[0]) }}
		})
	}, sim.InZone("a"))
	p.client = p.Add("client", func(e env.Env) {
		p.conn = e.Dial("server", "s", env.Callbacks{OnClosed: func(err error) { p.closed = err }})
	}, sim.InZone("b"))
	must.Succeed(t, p.RunFor(time.Second))
	return p
}

const burst = 50

// send sends a burst of numbered messages and datagrams, and waits a second.
func (p *pair) send(t *testing.T) {
	p.client.Do(func(e env.Env) {
		for i := range byte(burst) {
			must.Succeed(t, errors.Join(p.conn.Send([]byte{i}), e.SendDatagram("server", []byte{i})))
		}
	})
	must.Succeed(t, p.RunFor(time.Second))
}

func (p *pair) gotPrefix() bool {
	return len(p.messages) == 0 || slices.IsSorted(p.messages) && int(p.messages[len(p.messages)-1]) == len(p.messages)-1
}

func TestPartitionDelaysOrBreaksConnections(t *testing.T) {
	broken := 0
	for seed := range uint64(40) {
		p := newPair(t, seed)
		heal := p.Partition(p.server)
		p.send(t)
		if len(p.messages) > 0 {
			t.Fatal("a message crossed the partition")
		}
		heal()
		must.Succeed(t, p.RunFor(time.Second))
		if !p.gotPrefix() || len(p.datagrams) > 0 || p.closed == nil && len(p.messages) < burst {
			t.Fatalf("messages %v, datagrams %v, closed: %v", p.messages, p.datagrams, p.closed)
		}
		if p.closed != nil {
			broken++
		}
	}
	if broken == 0 || broken == 40 {
		t.Errorf("%d of 40 connections broke", broken)
	}
}

func TestImpairmentsSpareConnections(t *testing.T) {
	for _, c := range []struct {
		impairment sim.Impairment
		datagrams  func(got []byte) bool
	}{
		{sim.Impairment{Loss: 0.5}, func(got []byte) bool { return len(got) < burst }},
		{sim.Impairment{Duplicate: 0.5}, func(got []byte) bool { return len(got) > burst }},
		{sim.Impairment{Jitter: time.Second}, func(got []byte) bool { return !slices.IsSorted(got) }},
		{sim.Impairment{Clog: true}, func(got []byte) bool { return len(got) == burst }},
	} {
		p := newPair(t, 1)
		heal := p.Impair(p.client, p.server, c.impairment)
		p.send(t)
		heal()
		must.Succeed(t, p.RunFor(time.Second))
		if len(p.messages) != burst || !p.gotPrefix() || !c.datagrams(p.datagrams) {
			t.Errorf("%+v: messages %v, datagrams %v", c.impairment, p.messages, p.datagrams)
		}
	}
}

func TestBandwidth(t *testing.T) {
	p := newPair(t, 1)
	p.Impair(p.client, p.server, sim.Impairment{BytesPerSecond: 20})
	p.send(t)
	if n := len(p.messages) + len(p.datagrams); n != 19 {
		t.Errorf("%d bytes arrived within a second", n)
	}
}

func TestFrozenConnectionDeliversLate(t *testing.T) {
	p := newPair(t, 1)
	thaw := p.FreezeConns(p.client, p.server)
	p.send(t)
	early := len(p.messages)
	thaw()
	must.Succeed(t, p.RunFor(time.Second))
	if early > 0 || len(p.messages) != burst || p.closed != nil {
		t.Errorf("%d arrived early, %d in all; closed: %v", early, len(p.messages), p.closed)
	}
}

func TestPowerLossIsSilentUntilThePeerSends(t *testing.T) {
	p := newPair(t, 1)
	p.server.PowerOff()
	p.send(t)
	if p.closed != nil {
		t.Fatalf("a machine without power said %v", p.closed)
	}
	p.server.Start()
	must.Succeed(t, p.RunFor(time.Second))
	if !errors.Is(p.closed, env.ErrReset) || len(p.messages) > 0 {
		t.Errorf("closed: %v; the new run got %v", p.closed, p.messages)
	}
}

func TestPauseHoldsMessages(t *testing.T) {
	p := newPair(t, 1)
	p.server.Pause()
	p.send(t)
	early := len(p.messages) + len(p.datagrams)
	p.server.Resume()
	must.Succeed(t, p.RunFor(time.Second))
	if early > 0 || len(p.messages) != burst || !p.gotPrefix() {
		t.Errorf("%d arrived during the pause, and then %v", early, p.messages)
	}
}

func TestKillWithinAStepCancelsTheRestOfIt(t *testing.T) {
	p := newPair(t, 1)
	p.OnProbe("doom", (*sim.Process).Kill)
	p.client.Do(func(e env.Env) {
		env.Sometimes("doom").Hit(e)
		must.Succeed(t, errors.Join(p.conn.Send([]byte{0}), e.SendDatagram("server", []byte{0})))
		e.Disk().Open("late", env.Create, func(env.File, error) {})
	})
	must.Succeed(t, p.RunFor(time.Second))
	if len(p.messages)+len(p.datagrams)+len(p.client.Disk().Files()) > 0 {
		t.Error("a dead process had an effect")
	}
}

func TestTraceNamesTheSendAsTheParent(t *testing.T) {
	p := newPair(t, 1)
	var sent uint64
	var arrival sim.Event
	p.OnSend(func(sim.Message) { sent = p.Steps() })
	p.DescribeMessages(func(sim.Message) string { return "greeting" })
	p.Trace(func(e sim.Event) {
		if e.Kind == sim.KindMessage {
			arrival = e
		}
	})
	p.send(t)
	if arrival.Parent != sent || arrival.Peer != "client" || arrival.Process != "server" || arrival.Text != "greeting" {
		t.Errorf("sent in step %d, and traced as %v", sent, arrival)
	}
}

func TestZoneLatency(t *testing.T) {
	w := sim.New(1)
	w.SetLatency("a", "b", 40*time.Millisecond)
	w.Add("far", func(e env.Env) { e.ListenDatagrams(func(env.Addr, []byte) {}) }, sim.InZone("a"))
	w.Add("near", func(e env.Env) { must.Succeed(t, e.SendDatagram("far", nil)) }, sim.InZone("b"))
	must.Succeed(t, w.RunUntilIdle(time.Second))
	if w.Now() < 20*time.Millisecond || w.Now() > 60*time.Millisecond {
		t.Errorf("the datagram took %v", w.Now())
	}
}
