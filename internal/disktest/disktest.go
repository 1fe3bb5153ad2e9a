// Package disktest drives a store on the simulator's disk from straight-line
// test code, and crashes it after each of its mutations. Only tests import it.
package disktest

import (
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim"
)

// T is what tests and property checks have in common.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Machine is one process, which does what the test tells it, and its disk.
type Machine struct {
	T
	*sim.Process
	World *sim.World
	label string
}

// New returns a running Machine with an empty disk.
func New(t T, seed uint64) *Machine {
	m := &Machine{T: t, World: sim.New(seed)}
	m.Process = m.World.Add("store", func(env.Env) {}, sim.Unsupervised())
	m.Boot()
	return m
}

// Fatalf fails the test, and says which crash led there.
func (m *Machine) Fatalf(format string, args ...any) {
	m.Helper()
	m.T.Fatalf(m.label+format, args...)
}

// Boot starts the process if it is down.
func (m *Machine) Boot() {
	m.Start()
	m.Until(m.Up)
}

// Until runs the world until cond holds.
func (m *Machine) Until(cond func() bool) {
	m.Helper()
	if err := m.World.RunUntil(cond, time.Hour); err != nil {
		m.Fatalf("%v", err)
	}
}

// Await runs start in the process, and waits for its done. It reports false if
// the process ends first.
func (m *Machine) Await(start func(e env.Env, done func())) (finished bool) {
	m.Helper()
	m.Do(func(e env.Env) { start(e, func() { finished = true }) })
	m.Until(func() bool { return finished || !m.Up() })
	return finished
}

// Call runs fn in the process, if that is up.
func (m *Machine) Call(fn func()) bool {
	m.Helper()
	return m.Await(func(_ env.Env, done func()) {
		fn()
		done()
	})
}

// Wait lets time pass.
func (m *Machine) Wait(d time.Duration) {
	m.Helper()
	m.Await(func(e env.Env, done func()) { env.After(e, d, done) })
}

// Must fails the test on an error.
func (m *Machine) Must(err error) {
	m.Helper()
	if err != nil {
		m.Fatalf("%v", err)
	}
}

// Contents returns the bytes of a file that must exist.
func (m *Machine) Contents(name string) []byte {
	m.Helper()
	data, err := m.Disk().ReadFile(name)
	m.Must(err)
	return data
}

// Copy returns another running Machine, with a copy of the disk.
func (m *Machine) Copy() *Machine {
	other := New(m.T, 1)
	other.Disk().CopyFrom(m.Disk())
	return other
}
