package env

import "time"

// Clock tells the time and sets timers.
type Clock interface {
	// Now is a monotonic reading. Only differences within one run of one
	// process mean anything.
	Now() time.Duration
	// Wall is the time of day. It may be wrong, and may jump either way.
	Wall() time.Time
	// NewTimer returns a stopped timer that calls fn when it fires.
	NewTimer(fn func()) Timer
}

// A Timer fires once for each Reset that is not overridden.
type Timer interface {
	// Reset makes the timer fire after d, in place of any earlier setting.
	Reset(d time.Duration)
	// Stop keeps the timer from firing, even if it is already due.
	Stop()
}

// After calls fn after d, unless the returned timer is stopped first.
func After(c Clock, d time.Duration, fn func()) Timer {
	t := c.NewTimer(fn)
	t.Reset(d)
	return t
}
