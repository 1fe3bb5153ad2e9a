package sim

import (
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/sequencer/sequencer/core/env"
)

// A run is one life of a process, from boot to exit. It implements env.Env.
type run struct {
	world  *World
	proc   *Process
	rand   *rand.Rand
	log    *slog.Logger
	origin time.Duration // makes readings of Now useless to another run

	dead     bool
	stopping bool
	stopErr  error

	turn      turn
	listeners map[env.Service]func(env.Conn) env.Handler
	receive   func(env.Addr, []byte)
	conns     []*conn
	lanes     []*lane // with disk operations in flight

	describe func() State
	traced   State
}

func newRun(p *Process) *run {
	r := &run{world: p.world, proc: p, origin: p.luck.upTo(time.Hour)}
	r.rand = rand.New(p.world.newStream(mix(mix(p.key, 2), uint64(p.boots))))
	r.turn.event = r.newEvent(&r.turn)
	return r
}

func (r *run) newEvent(a action) event { return event{proc: r.proc, run: r, action: a} }

// Rand implements env.Env.
func (r *run) Rand() *rand.Rand { return r.rand }

// Log implements env.Env.
func (r *run) Log() *slog.Logger {
	if r.log == nil {
		r.log = newLogger(r.proc)
	}
	return r.log
}

// Stop implements env.Env.
func (r *run) Stop(err error) {
	if !r.stopping {
		r.stopping, r.stopErr = true, err
		r.world.stopping = append(r.world.stopping, r)
	}
}

// Offload implements env.Env.
func (r *run) Offload(work, done func()) {
	r.world.call(r, KindOffload, r.proc.luck.upTo(2*r.world.Config.OffloadTime), work, done)
}

// A turn is the event that runs a process's end-of-turn hooks.
type turn struct {
	event
	hooks []func()
}

// AtTurnEnd implements env.Env.
func (r *run) AtTurnEnd(fn func()) {
	t := &r.turn
	t.hooks = append(t.hooks, fn)
	if len(t.hooks) > 1 {
		return
	}
	var delay time.Duration
	if luck := r.proc.luck; luck.below(4) == 0 {
		delay = luck.around(r.world.Config.TurnDelay)
	}
	r.world.schedule(&t.event, delay)
}

func (t *turn) fire() {
	r, w := t.run, t.run.world
	w.beginStep(t.proc, KindTurnEnd, uint64(len(t.hooks)))
	if w.Tracing() {
		w.traceStep(Event{Kind: KindTurnEnd, Parent: t.parent})
	}
	for i := 0; i < len(t.hooks) && !r.dead && !r.stopping; i++ {
		if i == spinSteps {
			w.Fail(InvariantSpin, "end-of-turn hooks keep adding more hooks")
			break
		}
		t.hooks[i]()
	}
	t.hooks = t.hooks[:0]
}

func (t *turn) pending() string { return "end of turn" }
