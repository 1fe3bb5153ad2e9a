package sim_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/sim"
)

func TestSupervisorRestartsOnlyAfterAnError(t *testing.T) {
	w := sim.New(1)
	broken := errors.New("broken")
	var exits []sim.Exit
	w.OnExit(func(_ *sim.Process, exit sim.Exit) { exits = append(exits, exit) })
	p := w.Add("a", func(e env.Env) {
		if w.Current().Boots() == 1 {
			e.Stop(broken)
		}
		e.Stop(nil)
	})
	must.Succeed(t, w.RunFor(time.Minute))
	if p.Up() || len(exits) != 2 || !errors.Is(exits[0].Err, broken) || exits[1].Err != nil {
		t.Errorf("exits: %v", exits)
	}
}

func TestPowerIsSharedByAMachine(t *testing.T) {
	w := sim.New(1)
	add := func(name string) *sim.Process { return w.Add(name, func(env.Env) {}, sim.OnMachine("m")) }
	a, b, killed := add("a"), add("b"), add("killed")
	must.Succeed(t, w.RunFor(time.Second))
	killed.Kill()
	a.PowerOff()
	if b.Up() || b.LastExit().Cause != sim.PowerLost {
		t.Errorf("the neighbour's exit is %q", b.LastExit())
	}
	a.Start()
	must.Succeed(t, w.RunFor(time.Second))
	if !a.Up() || !b.Up() || killed.Up() {
		t.Errorf("up afterwards: %v, %v, %v", a.Up(), b.Up(), killed.Up())
	}
}

func TestTimersFollowTheProcessClock(t *testing.T) {
	w := sim.New(1)
	var local, virtual, ahead time.Duration
	p := w.Add("a", func(e env.Env) {
		start := e.Now()
		env.After(e, 10*time.Second, func() { local, virtual, ahead = e.Now()-start, w.Now(), e.Wall().Sub(w.Wall()) })
	})
	w.After(5*time.Second, func() {
		p.SetClockRate(0.5)
		p.JumpClock(time.Minute)
	})
	must.Succeed(t, w.RunUntilIdle(time.Hour))
	if local != 10*time.Second || virtual.Round(time.Millisecond) != 15*time.Second || ahead.Round(time.Millisecond) != 55*time.Second {
		t.Errorf("fired after %v of its own and %v of true time, with the wall clock %v ahead", local, virtual, ahead)
	}
}

func TestStreamsAreIndependent(t *testing.T) {
	draws := func(names ...string) (got []uint64) {
		w := sim.New(1)
		for _, name := range names {
			w.Add(name, func(e env.Env) {
				if n := e.Rand().Uint64(); name == "a" {
					got = append(got, n)
				}
			})
		}
		w.After(time.Second, w.Process("a").Restart)
		must.Succeed(t, w.RunUntilIdle(time.Minute))
		return got
	}
	if alone, crowded := draws("a"), draws("b", "a"); alone[0] != crowded[0] || alone[1] != crowded[1] || alone[0] == alone[1] {
		t.Errorf("alone %v, with another process %v", alone, crowded)
	}
}

func TestTimeoutSaysWhatIsPending(t *testing.T) {
	w := sim.New(1)
	w.Add("sleeper", func(e env.Env) { env.After(e, time.Hour, func() {}) })
	err := w.RunUntil(func() bool { return false }, time.Minute)
	if !errors.Is(err, sim.ErrTimeout) || !strings.Contains(err.Error(), "sleeper: timer in 59m0s") {
		t.Error(err)
	}
}

func TestBuggifyFiresOnlyWhenSwitchedOn(t *testing.T) {
	const on, off env.Buggify = "on", "off"
	w := sim.New(1)
	w.Buggify(on, 0.25)
	w.Add("a", func(e env.Env) {
		for range 1000 {
			on.Fires(e)
			off.Fires(e)
		}
	})
	must.Succeed(t, w.RunUntilIdle(time.Second))
	if n := w.Reached(on); n < 200 || n > 300 || w.Reached(off) > 0 {
		t.Errorf("fired %d and %d times", n, w.Reached(off))
	}
}
