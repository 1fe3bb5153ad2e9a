package sim_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/sim"
)

func Example() {
	w := sim.New(1)
	server := w.Add("server", func(e env.Env) {
		e.Listen("echo", func(c env.Conn) env.Handler {
			return env.Callbacks{OnMessage: func(msg []byte) { _ = c.Send(msg) }}
		})
	})
	w.Add("client", func(e env.Env) {
		c := e.Dial("server", "echo", env.Callbacks{
			OnMessage: func(msg []byte) { fmt.Printf("%s\n", msg) },
			OnClosed:  func(err error) { fmt.Println(err) },
		})
		_ = c.Send([]byte("hello"))
	})
	w.After(time.Second, server.Kill)
	fmt.Println(w.RunFor(time.Minute))
	// Output:
	// hello
	// connection reset
	// <nil>
}

// busyWorld has five processes that pass messages round, push back a timeout
// on each, and flush at the end of each turn.
func busyWorld(seed uint64) *sim.World {
	w := sim.New(seed)
	for i := range 5 {
		w.Add(fmt.Sprint("node", i), func(e env.Env) {
			next := e.Dial(env.Addr(fmt.Sprint("node", (i+1)%5)), "ring", env.Callbacks{})
			payload := fmt.Appendf(nil, "%064d", e.Rand().Uint64())
			timeout := e.NewTimer(func() {})
			flusher := env.NewFlusher(e, func() { _ = next.Send(payload) })
			e.Listen("ring", func(env.Conn) env.Handler {
				return env.Callbacks{OnMessage: func([]byte) {
					env.Sometimes("received").Hit(e)
					timeout.Reset(time.Second)
					flusher.Request()
				}}
			})
			var tick env.Timer
			tick = env.After(e, 0, func() {
				flusher.Request()
				tick.Reset(time.Millisecond)
			})
		})
	}
	return w
}

func BenchmarkKernel(b *testing.B) {
	w := busyWorld(1)
	b.ReportAllocs()
	for w.Steps() < uint64(b.N) {
		must.Succeed(b, w.RunFor(10*time.Millisecond))
	}
	b.ReportMetric(float64(w.Steps())/b.Elapsed().Seconds(), "events/s")
}

func TestStepsDoNotAllocate(t *testing.T) {
	w := busyWorld(1)
	must.Succeed(t, w.RunFor(time.Second))
	if n := testing.AllocsPerRun(10, func() { must.Succeed(t, w.RunFor(100*time.Millisecond)) }); n > 0 {
		t.Errorf("%v allocations in 100 ms of virtual time", n)
	}
}

func TestDigestDependsOnlyOnTheSeed(t *testing.T) {
	digest := func(seed uint64, trace func(sim.Event)) uint64 {
		w := busyWorld(seed)
		w.Trace(trace)
		must.Succeed(t, w.RunFor(50*time.Millisecond))
		return w.Digest()
	}
	if digest(1, nil) != digest(1, func(sim.Event) {}) {
		t.Error("tracing changed the run")
	}
	if digest(1, nil) == digest(2, nil) {
		t.Error("two seeds gave one run")
	}
}

func TestFailures(t *testing.T) {
	for invariant, boot := range map[string]func(env.Env){
		sim.InvariantPanic: func(env.Env) { panic("oops") },
		"sorted":           func(e env.Env) { env.Always("sorted").Check(e, false) },
		sim.InvariantSpin: func(e env.Env) {
			var again env.Timer
			again = env.After(e, 0, func() { again.Reset(0) })
		},
	} {
		w := sim.New(1)
		w.Add("a", boot)
		var failure *sim.Failure
		if err := w.RunFor(time.Second); !errors.As(err, &failure) || failure.Invariant != invariant || failure.Process != "a" {
			t.Errorf("want a failure of %s in a, got %v", invariant, err)
		}
	}
}
