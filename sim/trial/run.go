package trial

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/check"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/nemesis"
	"github.com/sequencer/sequencer/sim/plan"
)

// The invariants that every run checks, beside the world's.
const (
	// InvariantStorm is broken by a run that takes far too many steps.
	InvariantStorm = "bounded-work"
	// InvariantPlan is broken by Run.Reject: the plan is at fault, not the system.
	InvariantPlan = "valid-plan"
)

// A Run is a world that follows a plan. Once it has failed, the methods that
// advance time return at once, so a System's Run need not look at their errors.
type Run struct {
	*sim.World
	Plan *plan.Plan
	// Nemesis carries out the plan's faults. Set its Veto to keep damage within
	// what the system claims to survive.
	Nemesis *nemesis.Nemesis

	system *System
	played bool
	result Result
}

// A Result is what came of a run.
type Result struct {
	Failure *sim.Failure // nil if it passed
	// Evidence is the checker's result behind the failure, if there is one.
	Evidence *check.Result
	Digest   uint64
	Events   uint64
	OpsAcked int
	SimTime  time.Duration
	// PlayBegan is the time from which the plan's times count.
	PlayBegan time.Duration
	// Strikes tells what each fault hit, and Planned what each of the plan's did.
	Strikes, Planned []*nemesis.Strike
	Probes           map[string]uint64 // those that were reached
}

// Execute runs a plan. Each of prepare sees the run before the system does, to
// set a trace or a breakpoint.
func (s *System) Execute(p *plan.Plan, prepare ...func(*Run)) Result {
	w := sim.New(p.Seed)
	r := &Run{World: w, Plan: p, Nemesis: nemesis.Simulated(w, p.Seed), system: s}
	for _, site := range slices.Sorted(maps.Keys(p.Buggify)) {
		w.Buggify(env.Buggify(site), float64(p.Buggify[site])/100)
	}
	w.OnPulse(r.checkStorm)
	for _, fn := range prepare {
		fn(r)
	}
	w.Guard(func() {
		s.Run(r)
		if !r.played && !r.Failed() {
			r.Reject("the system's Run never called Play")
		}
	})
	result := r.result
	result.Failure, result.Digest, result.Events, result.SimTime = w.Failure(), w.Digest(), w.Steps(), w.Now()
	result.Strikes, result.Probes = r.Nemesis.Strikes(), maps.Collect(w.Probes())
	return result
}

// Traced is a prepare function of Execute that sends the trace to sink.
func Traced(sink func(sim.Event)) func(*Run) { return func(r *Run) { r.Trace(sink) } }

func (r *Run) checkStorm() {
	allowed := 2_000_000 + 1000*uint64(len(r.Plan.Ops)) + 50_000*uint64(r.Now()/time.Second)
	if r.Steps() > allowed {
		r.Fail(InvariantStorm, "%d steps in %v: something retries or chatters without pause", r.Steps(), r.Now())
	}
}

// Knob returns the plan's setting of a knob, or its default.
func (r *Run) Knob(name string) int { return r.system.Knob(r.Plan, name) }

// Failed reports whether the run has failed.
func (r *Run) Failed() bool { return r.Failure() != nil }

// Play runs for the plan's duration, with its faults, and hands each operation
// to do when it is due. The plan's times count from this call. Do runs as a step
// of no process: use Process.Do, or call a client that is up. Faults that have
// not ended by then stay until they are healed, and no more begin.
func (r *Run) Play(do func(plan.Op)) {
	start, ops := r.Now(), r.Plan.Ops
	r.played, r.result.PlayBegan = true, start
	for _, f := range r.Plan.Faults {
		r.result.Planned = append(r.result.Planned, r.Nemesis.Add(f, f.At))
	}
	var next func()
	next = func() {
		for ; len(ops) > 0 && ops[0].At <= r.Now()-start && !r.Failed(); ops = ops[1:] {
			if r.Tracing() {
				r.Note(r.Process(ops[0].Client), sim.KindOp, ops[0].What())
			}
			do(ops[0])
		}
		if len(ops) > 0 {
			r.After(start+ops[0].At-r.Now(), next)
		}
	}
	if do != nil {
		r.After(0, next)
	}
	_ = r.RunFor(r.Plan.Duration) // a failure stays in the world
	r.Nemesis.Disarm()
}

// Inject starts a fault that is not in the plan, in the next step.
func (r *Run) Inject(f fault.Fault) {
	f.At = r.Now()
	r.Nemesis.Add(f, 0)
}

// Heal ends the faults on these processes and on the links between them, and
// restarts those that faults took down. The other faults stay for good.
func (r *Run) Heal(procs ...*sim.Process) {
	if r.Failed() {
		return
	}
	names := make([]string, len(procs))
	for i, p := range procs {
		names[i] = p.Name()
	}
	r.Note(nil, sim.KindNote, fmt.Sprint("healing only ", names))
	r.Nemesis.Heal(names...)
}

// HealAll ends every fault. Lost data and half-open connections stay lost.
func (r *Run) HealAll() {
	if !r.Failed() {
		r.Note(nil, sim.KindNote, "healing everything")
		r.Nemesis.HealAll()
	}
}

// Await runs until done, which it asks after every step, and reports whether
// the run is still sound. It fails the invariant if that takes over limit.
func (r *Run) Await(invariant string, limit time.Duration, done func() bool) bool {
	if errors.Is(r.RunUntil(done, limit), sim.ErrTimeout) {
		r.Fail(invariant, "what was awaited did not happen within %v", limit)
	}
	return !r.Failed()
}

// Acked counts an operation that the system has acknowledged.
func (r *Run) Acked() { r.result.OpsAcked++ }

// Check fails the invariant unless a checker's verdict is Valid. A history that
// it could not decide fails the invariant with "-undecided" added to its name.
func (r *Run) Check(invariant string, verdict check.Result) {
	err := verdict.Err()
	if err == nil || r.Failed() {
		return
	}
	if verdict.Verdict != check.Invalid {
		invariant += "-undecided"
	}
	r.result.Evidence = &verdict
	r.Fail(invariant, "%v", err)
}

// Reject ends the run because its plan makes no sense, as an edited one may not.
func (r *Run) Reject(format string, args ...any) { r.Fail(InvariantPlan, format, args...) }
