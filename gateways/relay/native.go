package relay

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/gateways/internal/serve"
	"github.com/sequencer/sequencer/transport/wire"
)

const (
	maxReadsPerConn = 64
	idleTimeout     = time.Minute
)

// A follower is a connection of the native protocol.
type follower struct {
	relay *Relay
	conn  *serve.Conn
	timer env.Timer
	due   time.Duration // when the timer fires
	heard time.Duration

	reads []heldRead
	busy  bool // with one read; the others wait their turn
}

type heldRead struct {
	*wire.Read
	until time.Duration
}

func busy(limit int) []byte {
	return wire.Encode(wire.Refuse(wire.CodeOverloaded, "this relay has its limit of %d connections", limit))
}

func (r *Relay) greet(conn *serve.Conn, msg []byte) {
	m, _ := wire.Decode(msg)
	hello, ok := m.(*wire.Hello)
	if !ok {
		conn.Finish(wire.Encode(wire.Refuse(wire.CodeInvalid, "the first message must be a Hello")))
		return
	}
	cluster, app := cmp.Or(r.view.Cluster, hello.Cluster), cmp.Or(r.view.App, hello.App)
	client, refusal := hello.Accept(cluster, app, conn.Caller())
	if refusal = cmp.Or(refusal, denied(conn.Caller())); refusal == nil && !r.view.Started {
		refusal = r.notReady()
	}
	if refusal != nil {
		conn.Finish(wire.Encode(refusal))
		return
	}
	f := &follower{relay: r, conn: conn, heard: r.env.Now(), due: math.MaxInt64}
	f.timer = r.env.NewTimer(f.ring)
	conn.OnMessage, conn.OnWake = f.receive, f.advance
	conn.Send(wire.Encode(&wire.Welcome{Cluster: cluster, App: app, Client: client}))
	f.ringBy(f.heard + idleTimeout)
}

func (f *follower) receive(msg []byte) {
	f.heard = f.relay.env.Now()
	m, _ := wire.Decode(msg)
	switch m := m.(type) {
	case *wire.Ping:
		if f.conn.Ready() { // otherwise there is plenty on its way
			f.conn.Send(wire.Encode(&wire.Pong{ID: m.ID}))
		}
	case *wire.Read:
		if len(f.reads) == maxReadsPerConn {
			f.conn.Finish(wire.Encode(wire.Refuse(wire.CodeOverloaded, "a connection is limited to %d unanswered reads", maxReadsPerConn)))
			return
		}
		f.reads = append(f.reads, heldRead{m, f.heard + max(0, min(m.Wait, wire.MaxWait))})
		f.advance()
	default:
		f.conn.Finish(wire.Encode(wire.Refuse(wire.CodeInvalid, "a relay takes only Read and Ping")))
	}
}

// advance answers the reads that have a record, or have waited long enough.
func (f *follower) advance() {
	r := f.relay
	for i := 0; i < len(f.reads) && !f.busy && f.conn.Ready(); {
		m := f.reads[i]
		from := cmp.Or(m.From, r.view.First, 1)
		if from > r.view.Position.Seq && r.env.Now() < m.until {
			f.ringBy(m.until)
			i++
			continue
		}
		f.reads = slices.Delete(f.reads, i, i+1)
		if from > r.view.Position.Seq {
			f.answer(m.Read, nil, nil)
			continue
		}
		f.busy, i = true, 0
		r.read(from, int(min(m.MaxBytes, math.MaxInt32)), func(frames record.Frames, refusal *wire.Refusal) {
			f.busy = false
			f.answer(m.Read, frames, refusal)
			f.advance()
		})
	}
}

func (f *follower) answer(m *wire.Read, frames record.Frames, refusal *wire.Refusal) {
	r := f.relay
	if refusal != nil {
		refusal = refusal.For(m.ID)
		if m.From == 0 { // the oldest record has just been trimmed, and there is a new oldest
			refusal.Code = wire.CodeUnavailable
		}
		f.conn.Send(wire.Encode(refusal))
		return
	}
	last := r.view.Position.Seq
	for frame := range frames.All() { // history may run ahead of the tail
		last = max(last, frame.Seq())
	}
	f.conn.Send(wire.Encode(&wire.Records{ID: m.ID, First: r.view.First, Last: last, Stale: r.stale(), Frames: frames}))
}

// ringBy only brings the timer forward, so a busy reader seldom touches it.
func (f *follower) ringBy(at time.Duration) {
	if at < f.due {
		f.due = at
		f.timer.Reset(max(0, at-f.relay.env.Now()))
	}
}

func (f *follower) ring() {
	f.due = math.MaxInt64
	if f.relay.env.Now() >= f.heard+idleTimeout {
		f.conn.Close()
	}
	if !f.conn.Ended() {
		f.ringBy(f.heard + idleTimeout)
		f.advance()
	}
}
