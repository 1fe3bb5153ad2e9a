// Package kit tests components on the simulator's event loop, in virtual time:
//
//	kit.Run(t, func(t *kit.Runner) {
//		cache := kit.Start(t, "cache", NewCache)
//		reply := kit.NewReply[string](t)
//		cache.Invoke(func(c *Cache) { c.Get("key", reply.Done) })
//		reply.Check(kit.Prefix("value"))
//	})
//
// Explore runs such a test on many seeds, and a Load adds random operations and
// faults. Only tests may import this package. Of this module it imports core/env
// and the packages of sim.
//
//sim:real it drives simulations from outside
package kit

import (
	"math/rand/v2"
	"testing"
	"time"

	"go.uber.org/mock/gomock"

	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/simtest"
	"github.com/sequencer/sequencer/sim/trial"
)

// A Runner is one run of a test. It is that run's testing.TB: report failures to
// it, and not to the outer one, so that they can be shrunk and drawn.
type Runner struct {
	testing.TB
	// World has the processes, the network and the disks.
	World *sim.World
	// Rand depends only on the seed.
	Rand *rand.Rand
	// Timeout is the virtual time that a wait may take. It starts as a minute.
	Timeout time.Duration
	// Settle is how long Verify listens after the last step. It starts as a minute.
	Settle time.Duration

	run        *trial.Run
	played     bool
	looping    bool // the loop is running, so this is one of its callbacks
	cleanups   []func()
	helpers    map[string]bool
	controller *gomock.Controller
	components map[string]target
	mocks      map[string]any
	delayed    []*delayed
	script     script
}

// Run runs a test on seed 1, or on the one that -seed gives.
func Run(t testing.TB, test func(t *Runner)) {
	t.Helper()
	Explore(t, 1, test)
}

// Explore runs a test on the seeds from 1 to runs, or on the one that -seed
// gives. A failure is saved under sim-out, with its report and diagrams. Runs go
// on side by side, so the test must keep its state inside the function.
func Explore(t testing.TB, runs int, test func(t *Runner)) {
	t.Helper()
	s := system(t, test)
	s.Plan = func(g *trial.Generator) { g.Plan.Duration = 0 }
	simtest.Explore(t, s, runs)
}

func system(outer testing.TB, test func(*Runner)) *trial.System {
	return &trial.System{Name: "component", Faults: []fault.Kind{}, Run: func(r *trial.Run) {
		t := &Runner{
			TB: outer, World: r.World, Rand: r.Rand("test"), Timeout: time.Minute, Settle: time.Minute, run: r,
			helpers: map[string]bool{}, components: map[string]target{}, mocks: map[string]any{},
		}
		t.controller = gomock.NewController(t) // first, so that it looks for missing calls last
		r.Guard(func() {
			test(t)
			t.finish()
		})
		for n := len(t.cleanups); n > 0; n = len(t.cleanups) {
			cleanup := t.cleanups[n-1]
			t.cleanups = t.cleanups[:n-1]
			r.Guard(cleanup)
		}
	}}
}

func (t *Runner) finish() {
	if t.script.active {
		t.Verify()
	}
	t.excuseMocks()
	switch {
	case t.played:
	case t.run.Plan.Duration > 0:
		t.Fatal("the test never called its Load's Play")
	default:
		t.loop(func() { t.run.Play(nil) })
	}
}

// Cleanup runs fn at the end of this run, in reverse order of the calls.
func (t *Runner) Cleanup(fn func()) { t.cleanups = append(t.cleanups, fn) }

// Between draws a time from low to high.
func (t *Runner) Between(low, high time.Duration) time.Duration {
	return low + time.Duration(t.Rand.Int64N(int64(high-low)+1))
}
