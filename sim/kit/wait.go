package kit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim"
)

// loop lets advance run the event loop, and ends the run if the world fails.
func (t *Runner) loop(advance func()) {
	if t.looping {
		t.Fatal("a callback on the loop cannot wait; wait in the test's own function")
	}
	t.looping = true
	defer func() { t.looping = false }()
	if advance(); t.Failed() {
		panic(abort{})
	}
}

// until runs the loop, and reports whether done came true within limit.
func (t *Runner) until(limit time.Duration, done func() bool) (met bool) {
	t.loop(func() { met = t.World.RunUntil(done, limit) == nil })
	return met
}

func (t *Runner) idle(limit time.Duration) (met bool) {
	t.loop(func() { met = t.World.RunUntilIdle(limit) == nil })
	return met
}

// Pass lets d of virtual time go by.
func (t *Runner) Pass(d time.Duration) { t.until(d, func() bool { return false }) }

// Await runs the loop until done, which it asks after every step. If that takes
// over Timeout, the test fails with what was awaited and what is pending.
func (t *Runner) Await(what string, done func() bool) {
	if !t.until(t.Timeout, done) {
		t.stall(t.site(), what, t.Timeout)
	}
}

// Idle runs the loop until nothing is left to happen, with Await's limit.
func (t *Runner) Idle() {
	if !t.idle(t.Timeout) {
		t.stall(t.site(), "the loop to be idle", t.Timeout)
	}
}

func (t *Runner) stall(site, what string, waited time.Duration) {
	const shown = 12
	var pending []string
	for _, d := range t.delayed {
		pending = append(pending, fmt.Sprintf("%s: the answer from %s in %v", d.process.Name(), d.site, max(0, d.due-t.World.Now())))
	}
	for _, p := range t.World.Processes() {
		if p.Paused() {
			pending = append(pending, p.Name()+": paused")
		} else if exit := p.LastExit(); !p.Up() || exit.Err != nil {
			pending = append(pending, fmt.Sprintf("%s: %v", p.Name(), exit))
		}
	}
	for _, event := range t.World.Pending() {
		if len(t.delayed) == 0 || !strings.HasPrefix(event, "world: "+string(sim.KindControl)) {
			pending = append(pending, event)
		}
	}
	if len(pending) == 0 {
		t.failAt(invariantStall, site, "waited %v for %s, and nothing is pending", waited, what)
	}
	if more := len(pending) - shown; more > 0 {
		pending = append(pending[:shown], fmt.Sprintf("and %d more", more))
	}
	t.failAt(invariantStall, site, "waited %v for %s; pending:\n  %s", waited, what, strings.Join(pending, "\n  "))
}

// A life is one run of a process, from its start to its end.
type life struct {
	process *sim.Process // nil for the test itself
	boots   int
}

func (t *Runner) currentLife() life {
	if p := t.World.Current(); p != nil {
		return life{p, p.Boots()}
	}
	return life{}
}

type delayed struct {
	life
	site string
	due  time.Duration
}

// After runs fn after d, on the loop of the component that is running now. Call
// it from a mock to answer later. If the component crashes first, fn is dropped.
func (t *Runner) After(d time.Duration, fn func()) { t.deliver(t.currentLife(), t.site(), d, fn) }

func (t *Runner) deliver(to life, site string, d time.Duration, fn func()) {
	entry := &delayed{to, site, t.World.Now() + d}
	t.delayed = append(t.delayed, entry)
	t.World.After(d, func() {
		t.delayed = slices.DeleteFunc(t.delayed, func(other *delayed) bool { return other == entry })
		if to.process == nil {
			fn()
			return
		}
		to.process.Do(func(env.Env) {
			if to.process.Boots() == to.boots {
				fn()
			}
		})
	})
}
