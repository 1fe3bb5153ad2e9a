package kit

import (
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim"
)

// A Component is a value of the user's, in a simulated process of its own.
type Component[C any] struct {
	*sim.Process
	t     *Runner
	value C
}

// A target is a Component of any type.
type target interface{ invoke(func(value any)) }

// Start creates a component in a new process, and initializes it. A restart of
// the process does both again. At the end of the test, components are torn down
// in reverse order. These methods are called if the component has them:
//
//	Init(), Init() error, Init(done func(error))
//	Close(), Close() error, Close(done func()), Close(done func(error)), Shutdown()
//
// Shutdown gets Timeout in which to stop the process.
func Start[C any](t *Runner, name string, create func(env.Env) C, options ...sim.Option) *Component[C] {
	c := &Component[C]{t: t}
	started, ready := t.site(), false
	c.Process = t.World.Add(name, func(e env.Env) {
		c.value = create(e)
		initialize(c.value, func(err error) {
			switch {
			case err == nil:
				ready = true
			case ready: // a restart may fail under faults, and is tried again
				e.Stop(err)
			default:
				t.failAt(invariantCheck, started, "%s failed to initialize: %v", name, err)
			}
		})
	}, options...)
	t.components[name] = c
	t.Await(name+" to initialize", func() bool { return ready })
	t.Cleanup(func() { c.tearDown(started) })
	return c
}

func initialize(value any, done func(error)) {
	switch v := value.(type) {
	case interface{ Init(func(error)) }:
		v.Init(done)
	case interface{ Init() error }:
		done(v.Init())
	case interface{ Init() }:
		v.Init()
		done(nil)
	default:
		done(nil)
	}
}

func (c *Component[C]) tearDown(started string) {
	t, closed := c.t, false
	if t.Failed() || !c.Up() {
		return
	}
	c.Resume()
	done := func(err error) {
		if closed = true; err != nil {
			t.failAt(invariantCheck, started, "%s failed to close: %v", c.Name(), err)
		}
	}
	_, optional := any(c.value).(interface{ Shutdown() })
	c.invoke(func(value any) {
		switch v := value.(type) {
		case interface{ Shutdown() }:
			v.Shutdown()
		case interface{ Close(func(error)) }:
			v.Close(done)
		case interface{ Close(func()) }:
			v.Close(func() { done(nil) })
		case interface{ Close() error }:
			done(v.Close())
		case interface{ Close() }:
			v.Close()
			done(nil)
		default:
			done(nil)
		}
	})
	if !t.until(t.Timeout, func() bool { return closed || !c.Up() }) && !optional {
		t.stall(started, c.Name()+" to close", t.Timeout)
	}
	c.Do(func(e env.Env) { e.Stop(nil) })
	t.until(0, func() bool { return !c.Up() })
}

// Get returns the component's present value, to look at between steps.
func (c *Component[C]) Get() C { return c.value }

// Invoke runs call as a step of the component, as an inbound call would arrive,
// and returns once it has run. From a callback, such as that of Load.Play, it
// only queues the call, which is lost if the component is down.
func (c *Component[C]) Invoke(call func(C)) {
	ran := false
	c.Do(func(env.Env) {
		ran = true
		call(c.value)
	})
	if !c.t.looping {
		c.t.Await(c.Name()+" to take a call", func() bool { return ran })
	}
}

func (c *Component[C]) invoke(call func(any)) { c.Invoke(func(value C) { call(value) }) }
