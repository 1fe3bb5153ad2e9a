// Package envtest is the conformance suite of package env. The simulator and the
// real machine both pass it, which is why a result in one means something in the
// other. It imports only core/env.
package envtest

import (
	"errors"
	"fmt"
	"iter"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
)

// A World runs two processes without faults, at different addresses and with
// empty disks. It calls server before client, and returns once the client has
// stopped, with the error that it gave to Stop.
type World func(t *testing.T, server, client func(env.Env)) error

// patience is how long a case may take, by the clock under test.
const patience = time.Minute

var errFinished = errors.New("the case ran to its end")

// A testCase is the client's script, against a server that runs serve.
type testCase struct {
	name string
	run  func(s *script)
}

// Run checks an implementation of env.
func Run(t *testing.T, world World) {
	for _, cases := range [][]testCase{loopCases(), networkCases(), diskCases()} {
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				if err := c.check(t, world); err != nil {
					t.Error(err)
				}
			})
		}
	}
}

func (c testCase) check(t *testing.T, world World) error {
	s := &script{}
	err := world(t, func(e env.Env) {
		s.server = e.Addr()
		serve(e)
	}, func(e env.Env) { s.start(e, c.run) })
	if !errors.Is(err, errFinished) {
		s.failf("the process ended with %v, and not with the error that it gave to Stop", err)
	}
	return errors.Join(s.failures...)
}

// script lets a case read from top to bottom. It is a coroutine that runs inside
// the process's callbacks, and gives way whenever it waits.
type script struct {
	env.Env
	server   env.Addr
	failures []error
	yield    func(struct{}) bool
	resume   func()
}

func (s *script) start(e env.Env, run func(*script)) {
	s.Env = e
	next, _ := iter.Pull(func(yield func(struct{}) bool) {
		s.yield = yield
		run(s)
		e.Stop(errFinished)
	})
	running := false
	s.resume = func() {
		if running {
			s.failf("a callback ran before the call that registered it had returned")
			return
		}
		running = true
		next()
		running = false
	}
	env.After(e, patience, func() { e.Stop(errors.New("a wait that never ended")) })
	s.resume()
}

func (s *script) failf(format string, args ...any) {
	s.failures = append(s.failures, fmt.Errorf(format, args...))
}

// until waits for a condition. Callbacks that may bring it about call resume.
func (s *script) until(condition func() bool) {
	for !condition() {
		s.yield(struct{}{})
	}
}

// await waits for an operation to call done, and returns its result.
func await[T any](s *script, operation func(done func(T))) (result T) {
	finished := false
	operation(func(value T) {
		result, finished = value, true
		s.resume()
	})
	s.until(func() bool { return finished })
	return result
}

func (s *script) sleep(d time.Duration) {
	await(s, func(done func(bool)) { env.After(s, d, func() { done(true) }) })
}

// equal compares printed forms, under which a nil slice is an empty one.
func equal[T any](s *script, what string, got, want T) {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.failf("%s: got %.200s, want %.200s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (s *script) is(what string, got, want error) {
	if !errors.Is(got, want) {
		s.failf("%s: got the error %v, want %v", what, got, want)
	}
}
