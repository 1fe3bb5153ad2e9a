// Package sourcetest stands in for a cluster in the gateways' simulated tests.
// Its journal can be trimmed, held back and rewritten at will, which a real
// node's cannot. It imports sim, and only tests import it.
package sourcetest

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/api"
	"github.com/sequencer/sequencer/transport/wire"
)

// World is a simulated world with two sources of one journal.
type World struct {
	*sim.World
	Cluster string
	Sources []*Source
	// Frames has each record's frame, and First is the oldest seq that is served.
	Frames []record.Frame
	First  uint64
	// Sent counts the records that the sources have sent.
	Sent int

	t       testing.TB
	callers int
}

// Source serves the journal as a node does.
type Source struct {
	*sim.Process
	cutOff bool
	has    int // when it was cut off
	held   []func()
}

// New returns a world with an empty journal.
func New(t testing.TB, seed uint64) *World { return In(t, sim.New(seed)) }

// Faults are those that a gateway must ride out.
func Faults() []fault.Kind {
	return []fault.Kind{fault.Kill, fault.PowerLoss, fault.Pause, fault.Isolate, fault.Clog, fault.Reset, fault.HalfOpen, fault.Delay}
}

// In adds the sources of an empty journal to a world.
func In(t testing.TB, world *sim.World) *World {
	w := &World{World: world, Cluster: "test", First: 1, t: t}
	for i := range 2 {
		s := new(Source)
		s.Process = w.Add(fmt.Sprint("source", i+1), func(e env.Env) {
			s.held = nil
			e.Listen(wire.ServiceJournal, func(conn env.Conn) env.Handler { return w.serve(e, s, conn) })
		})
		w.Sources = append(w.Sources, s)
	}
	return w
}

// Follow returns the configuration of a follower of the given sources.
func (w *World) Follow(sources ...int) transport.Config {
	var c transport.Config
	for _, i := range sources {
		c.Seeds = append(c.Seeds, w.Sources[i].Addr())
	}
	return c
}

// Last is the newest seq.
func (w *World) Last() uint64 { return uint64(len(w.Frames)) }

// Append journals an input.
func (w *World) Append(client, input string, outputs ...record.Output) {
	var prev record.Position
	if w.Last() > 0 {
		prev = w.Frames[w.Last()-1].Position()
	}
	r := record.Record{Seq: prev.Seq + 1, Kind: record.KindInput, Client: client, Input: []byte(input), Outputs: outputs}
	frames, _ := record.Frames(nil).Append(prev, &r)
	w.Frames = append(w.Frames, record.Frame(frames))
	for _, s := range w.Sources {
		if held := s.held; len(held) > 0 && !s.cutOff {
			s.held = nil
			s.Do(func(env.Env) {
				for _, answer := range held {
					answer()
				}
			})
		}
	}
}

// Journal yields the raw records from the oldest that is kept.
func (w *World) Journal(yield func([]byte, error) bool) {
	for _, f := range w.Frames[w.First-1:] {
		if !yield(f.Raw(), nil) {
			return
		}
	}
}

// CutOff leaves a source reachable, but stale and without new records.
func (w *World) CutOff(source int) (heal func()) {
	s := w.Sources[source]
	s.cutOff, s.has = true, len(w.Frames)
	return func() { s.cutOff = false }
}

// Run advances time, and fails the test if the world fails.
func (w *World) Run(d time.Duration) {
	w.t.Helper()
	if err := w.RunFor(d); err != nil {
		w.t.Fatal(err)
	}
}

// Await fails the test unless the condition comes true within a minute.
func (w *World) Await(what string, condition func() bool) {
	w.t.Helper()
	if err := w.RunUntil(condition, time.Minute); err != nil {
		w.t.Fatalf("waiting for %s: %v", what, err)
	}
}

// Call makes a call of the public API from a new process, and returns the
// responses once the gateway has closed.
func (w *World) Call(to *sim.Process, service env.Service, request proto.Message, options ...sim.Option) (responses [][]byte) {
	w.t.Helper()
	closed := false
	w.callers++
	w.Add(fmt.Sprint("caller", w.callers), func(e env.Env) {
		_ = e.Dial(to.Addr(), service, env.Callbacks{
			OnMessage: func(msg []byte) { responses = append(responses, msg) },
			OnClosed:  func(error) { closed = true },
		}).Send(api.Encode(request))
	}, options...)
	w.Await("the end of a call to "+string(service), func() bool { return closed })
	return responses
}

func (w *World) serve(e env.Env, s *Source, conn env.Conn) env.Handler {
	var backlog [][]byte
	flush := func() {
		for len(backlog) > 0 && conn.Send(backlog[0]) == nil {
			backlog = backlog[1:]
		}
	}
	send := func(m wire.Message) {
		backlog = append(backlog, wire.Encode(m))
		flush()
	}
	return env.Callbacks{OnWritable: flush, OnMessage: func(msg []byte) {
		switch m, _ := wire.Decode(msg); m := m.(type) {
		case *wire.Hello:
			if _, refusal := m.Accept(w.Cluster, "app", conn.Caller()); refusal != nil {
				send(refusal)
				conn.Close()
				return
			}
			send(&wire.Welcome{Cluster: w.Cluster, App: "app"})
		case *wire.Ping:
			send(&wire.Pong{ID: m.ID})
		case *wire.Read:
			if m.Wait == 0 || m.From <= uint64(len(w.framesAt(s))) {
				send(w.read(s, m))
				return
			}
			answered := false
			answer := func() {
				if !answered {
					answered = true
					send(w.read(s, m))
				}
			}
			s.held = append(s.held, answer)
			env.After(e, m.Wait, answer)
		}
	}}
}

func (w *World) framesAt(s *Source) []record.Frame {
	if s.cutOff {
		return w.Frames[:min(s.has, len(w.Frames))]
	}
	return w.Frames
}

func (w *World) read(s *Source, m *wire.Read) wire.Message {
	frames, from := w.framesAt(s), cmp.Or(m.From, w.First)
	if from < w.First {
		return wire.Refuse(wire.CodeTrimmed, "seq %d is trimmed", from).For(m.ID)
	}
	answer := &wire.Records{ID: m.ID, First: w.First, Last: uint64(len(frames)), Stale: s.cutOff}
	for _, f := range frames[min(from-1, answer.Last):] {
		if len(answer.Frames) > 0 && uint64(len(answer.Frames)+len(f)) > m.MaxBytes {
			break
		}
		answer.Frames = append(answer.Frames, f...)
		w.Sent++
	}
	return answer
}
