package sim

import (
	"time"

	"github.com/sequencer/sequencer/core/env"
)

// epoch is the true time of day when a world begins, 2030-01-01 UTC.
const epoch = 1893456000 * time.Second

// A clock is a process's own idea of time.
type clock struct {
	since, reading time.Duration // its reading at the last change of rate
	rate           float64
	skew           time.Duration // of the wall reading only
}

func (c *clock) read(now time.Duration) time.Duration {
	if c.rate == 1 {
		return c.reading + now - c.since
	}
	return c.reading + time.Duration(float64(now-c.since)*c.rate)
}

// Wall is the true time of day.
func (w *World) Wall() time.Time { return time.Unix(0, int64(epoch+w.now)).UTC() }

// JumpClock moves the process's wall clock by d, either way.
func (p *Process) JumpClock(d time.Duration) { p.clock.skew += d }

// SetClockRate makes the process's clocks and timers run fast (above 1) or slow.
func (p *Process) SetClockRate(rate float64) {
	c, now := &p.clock, p.world.now
	c.since, c.reading, c.rate = now, c.read(now), rate
}

// Now implements env.Clock.
func (r *run) Now() time.Duration { return r.origin + r.proc.clock.read(r.world.now) }

// Wall implements env.Clock.
func (r *run) Wall() time.Time {
	c := &r.proc.clock
	return time.Unix(0, int64(epoch+c.read(r.world.now)+c.skew)).UTC()
}

type timer struct {
	event
	deadline time.Duration // by the process's clock
	fn       func()
}

// NewTimer implements env.Clock.
func (r *run) NewTimer(fn func()) env.Timer {
	t := &timer{fn: fn}
	t.event = r.newEvent(t)
	return t
}

func (t *timer) Reset(d time.Duration) {
	t.parent = t.run.world.step
	t.set(min(d, forever))
}

func (t *timer) set(d time.Duration) {
	w, c := t.run.world, &t.proc.clock
	t.deadline = c.read(w.now) + d
	if c.rate != 1 {
		d = time.Duration(min(float64(d)/c.rate, float64(forever))) + 1
	}
	w.queue.arm(&t.event, w.in(d))
}

func (t *timer) Stop() { t.disarm() }

func (t *timer) fire() {
	w := t.run.world
	if left := t.deadline - t.proc.clock.read(w.now); left > 0 {
		t.set(left) // the clock has slowed down
		return
	}
	w.beginStep(t.proc, KindTimer, 0)
	if w.Tracing() {
		w.traceStep(Event{Kind: KindTimer, Parent: t.parent})
	}
	t.fn()
}

func (t *timer) pending() string { return "timer" }
