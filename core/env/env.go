// Package env is the seam between a program's logic and the world: a clock, a
// network, a disk and randomness. Code written against it runs unchanged in the
// simulator (package sim) and on a real machine (package realnet).
//
// A process is single-threaded and event-driven. Its callbacks run one at a
// time and must not block, so it needs no locks. Only a process's own callbacks
// may call into its Env, and no callback runs before the call that registered
// it has returned. Once a process has stopped, none of its callbacks run.
//
// Byte slices that cross the seam are shared, not copied: after giving one to a
// connection or a file, or receiving one from it, nobody may change it. Either
// side may keep it.
//
// The package imports only the standard library.
package env

import (
	"log/slog"
	"math/rand/v2"
)

// Env is everything that one process can reach.
type Env interface {
	Clock
	Network
	Prober

	// Disk is the process's own directory tree.
	Disk() Disk
	// Rand is the process's random stream. It differs after every restart, and
	// is not fit for secrets.
	Rand() *rand.Rand
	// Log is the process's logger.
	Log() *slog.Logger

	// AtTurnEnd runs fn once, after the events that are ready now. Work that
	// piles up meanwhile can be flushed in one go. A hook that is registered by
	// another hook runs in the same turn.
	AtTurnEnd(fn func())
	// Offload runs work away from the loop, and then done on it. Work must not
	// use the Env, or anything that the loop changes meanwhile. Offloads finish
	// in any order.
	Offload(work, done func())
	// Stop ends the process when the current callback returns. A nil error is a
	// clean exit. Its connections and files are closed.
	Stop(err error)
}

// A Flusher runs one function at the end of each turn in which it was
// requested, however often that was.
type Flusher struct {
	env       Env
	run       func()
	requested bool
}

// NewFlusher returns a Flusher that runs flush.
func NewFlusher(e Env, flush func()) *Flusher {
	f := &Flusher{env: e}
	f.run = func() {
		f.requested = false
		flush()
	}
	return f
}

// Request asks for a flush at the end of this turn.
func (f *Flusher) Request() {
	if !f.requested {
		f.requested = true
		f.env.AtTurnEnd(f.run)
	}
}
