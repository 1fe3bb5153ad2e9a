// Package toy is a small system for the simulator's own tests: a server that
// stores a rising number, and clients that raise it. It imports core/env and
// packages of sim.
package toy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/sim/trial"
)

// Durable is the invariant that a careless server breaks.
const Durable = "acknowledged-is-durable"

const (
	recovered env.Sometimes = "recovered"
	// Unreachable is a probe that is declared and never hit.
	Unreachable env.Sometimes = "unreachable"
	ignore      env.Buggify   = "ignore a request"
)

// System returns the toy. A careless server acknowledges before it syncs.
func System(careless bool) *trial.System {
	return &trial.System{
		Name:      "toy",
		Workloads: []string{"slow", "fast"},
		Knobs:     []trial.Knob{{Name: "nodes", Default: 1, Choices: []int{1, 2, 3}, Shrink: true}},
		Probes:    []env.Probe{recovered, Unreachable, ignore},
		Duration:  10 * time.Second,
		Plan: func(g *trial.Generator) {
			for range g.Count(map[string]int{"slow": 20, "fast": 60}[g.Plan.Workload]) {
				g.Op(g.Time(), fmt.Sprint("client", 1+g.Rand.IntN(g.Knob("nodes"))), "raise")
			}
		},
		Run: func(r *trial.Run) { run(r, careless) },
	}
}

func run(r *trial.Run, careless bool) {
	var issued, acked uint64
	r.Add("server", func(e env.Env) {
		serve(e, careless, func(stored uint64) {
			if stored < acked {
				r.Fail(Durable, "%d was acknowledged, and the server came back with %d", acked, stored)
			}
		})
	})
	for i := range r.Knob("nodes") {
		r.Add(fmt.Sprint("client", i+1), func(e env.Env) {
			e.ListenDatagrams(func(_ env.Addr, answer []byte) {
				acked = max(acked, binary.BigEndian.Uint64(answer))
				r.Acked()
			})
		})
	}
	raise := func(e env.Env) {
		issued++
		_ = e.SendDatagram("server", binary.BigEndian.AppendUint64(nil, issued)) // it is small enough
	}
	r.Play(func(op plan.Op) {
		if op.Name != "raise" {
			r.Reject("unknown operation %q", op.Name)
		} else if client := r.Process(op.Client); client != nil {
			client.Do(raise)
		}
	})
	r.HealAll()
	before := issued
	var retry func()
	retry = func() {
		r.Process("client1").Do(raise)
		r.After(time.Second, retry)
	}
	retry()
	r.Await("progress", time.Minute, func() bool { return acked > before })
}

func serve(e env.Env, careless bool, loaded func(uint64)) {
	ok := func(err error) bool {
		if err != nil {
			e.Stop(err)
		}
		return err == nil
	}
	opened := func(f env.File, err error) {
		if !ok(err) {
			return
		}
		f.ReadAt(0, 8, func(data []byte, err error) {
			if !ok(err) {
				return
			}
			var stored uint64
			if len(data) == 8 {
				stored = binary.BigEndian.Uint64(data)
				recovered.Hit(e)
			}
			loaded(stored)
			e.Disk().SyncDir(".", func(err error) {
				if ok(err) {
					listen(e, f, stored, careless, ok)
				}
			})
		})
	}
	e.Disk().Open("number", env.ReadWrite, func(f env.File, err error) {
		if errors.Is(err, fs.ErrNotExist) {
			e.Disk().Open("number", env.Create, opened)
		} else {
			opened(f, err)
		}
	})
}

func listen(e env.Env, f env.File, stored uint64, careless bool, ok func(error) bool) {
	e.ListenDatagrams(func(from env.Addr, request []byte) {
		if ignore.Fires(e) {
			return
		}
		stored = max(stored, binary.BigEndian.Uint64(request))
		answer := func(err error) {
			if ok(err) {
				ok(e.SendDatagram(from, request))
			}
		}
		if careless {
			f.WriteAt(0, binary.BigEndian.AppendUint64(nil, stored), answer)
			env.After(e, 50*time.Millisecond, func() { f.Sync(func(err error) { ok(err) }) })
			return
		}
		f.WriteAt(0, binary.BigEndian.AppendUint64(nil, stored), func(err error) { ok(err) })
		f.Sync(answer)
	})
}

// Boot returns a system of one process, without faults.
func Boot(boot func(env.Env)) *trial.System {
	return &trial.System{Name: "boot", Faults: []fault.Kind{}, Run: func(r *trial.Run) {
		r.Add("only", boot)
		r.Play(nil)
	}}
}
