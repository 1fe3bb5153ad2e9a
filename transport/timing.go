package transport

import (
	"time"

	"github.com/sequencer/sequencer/core/env"
)

// An alarm is a timer that is only ever brought forward. Work that keeps pushing
// its deadline back thus costs no timer operation: the function runs early,
// finds nothing due, and sets the alarm again.
type alarm struct {
	clock env.Clock
	timer env.Timer
	at    time.Duration
}

func newAlarm(c env.Clock, fn func()) *alarm {
	a := &alarm{clock: c, at: never}
	a.timer = c.NewTimer(func() {
		a.at = never
		fn()
	})
	return a
}

// by makes the alarm ring no later than at.
func (a *alarm) by(at time.Duration) {
	if at < a.at {
		a.at = at
		a.timer.Reset(max(0, at-a.clock.Now()))
	}
}

func (a *alarm) stop() {
	a.at = never
	a.timer.Stop()
}

// A backoff spaces out attempts in proportion to how long they have been
// failing, so that waiting adds a bounded share to an outage of any length.
type backoff struct {
	failing bool
	since   time.Duration
	until   time.Duration // the earliest time for the next attempt
}

func (b *backoff) fail(e env.Env, l *Limits) {
	now := e.Now()
	if !b.failing {
		b.failing, b.since = true, now
	}
	pause := max(l.MinBackoff, min((now-b.since)/4, l.MaxBackoff))
	b.until = now + pause/2 + time.Duration(e.Rand().Int64N(int64(pause)))
}

// deadlineAfter turns a timeout into a time. Zero means none.
func deadlineAfter(now, timeout time.Duration) time.Duration {
	if timeout == 0 || timeout > never-now {
		return never
	}
	return now + timeout
}
