package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/sim/trial"
)

// ErrPasses says that a plan to be shrunk does not fail.
var ErrPasses = errors.New("the plan does not fail")

// DefaultShrinkEffort is the default of Explorer.ShrinkEffort.
const DefaultShrinkEffort = 20_000_000

// runOverhead is the cost of starting a run, in steps.
const runOverhead = 300

// Shrink returns a simpler plan that fails in the same way, and its result. If
// ctx ends, that is the simplest so far.
func (x Explorer) Shrink(ctx context.Context, p *plan.Plan) (*plan.Plan, trial.Result, error) {
	result, err := x.ExecuteTwice(ctx, p)
	switch {
	case err != nil:
		return nil, result, err
	case result.Failure == nil:
		return nil, result, ErrPasses
	case !Repeatable(result.Failure) || result.Failure.Invariant == trial.InvariantPlan:
		return nil, result, fmt.Errorf("cannot shrink: %w", result.Failure)
	}
	s := &shrinker{Explorer: x, ctx: ctx, best: p, result: result, effort: cmp.Or(x.ShrinkEffort, DefaultShrinkEffort)}
	// Taking something out shifts the timing of the rest, which alone can hide a
	// failure. So when nothing more goes, each edit is tried with other luck too.
	for _, s.luck = range []int{1, 4, 16} {
		for before := (*plan.Plan)(nil); before != s.best && !s.exhausted(); {
			before = s.best
			s.round()
		}
	}
	return s.best, s.result, nil
}

// ShrinkFailure replaces a failure's plan and details by a shrunk one's. It does
// nothing if that was done before, or cannot be done.
func (x Explorer) ShrinkFailure(ctx context.Context, f *Failure) error {
	if f.Shrunk || !Repeatable(&f.Failure) {
		return nil
	}
	p, err := x.System.Parse([]byte(f.PlanText))
	if err != nil {
		return err
	}
	p, result, err := x.Shrink(ctx, p)
	if err != nil {
		return err
	}
	f.Failure, f.PlanText, f.Shrunk = *result.Failure, p.String(), true
	return nil
}

type shrinker struct {
	Explorer
	ctx    context.Context
	best   *plan.Plan
	result trial.Result // of best
	luck   int          // how many seeds each edit gets
	tried  uint64       // edits so far, which picks their other seeds
	spent  uint64
	effort uint64
}

func (s *shrinker) exhausted() bool { return s.spent >= s.effort || s.ctx.Err() != nil }

// An edit makes the i-th of its changes to a copy of the best plan, or reports
// that it would change nothing. Every change must make the plan simpler.
type edit func(p *plan.Plan, i int) bool

type candidate struct {
	plan   *plan.Plan
	index  int
	result trial.Result
}

// sweep tries the changes from 0 to count()-1. It keeps each that still fails,
// and then tries the same index again. Candidates run side by side, but count
// as if they had run one by one.
func (s *shrinker) sweep(count func() int, change edit) {
	for next := 0; next < count() && !s.exhausted(); {
		var batch []candidate
		for ; next < count() && len(batch) < s.jobs(); next++ {
			if p := s.best.Clone(); change(p, next) {
				batch = append(batch, s.withLuck(p, next, len(batch))...)
			}
		}
		if winner := s.race(batch); winner != nil {
			s.best, s.result, next = winner.plan, winner.result, winner.index
		}
	}
}

func (s *shrinker) withLuck(p *plan.Plan, index, queued int) []candidate {
	p.Sort()
	candidates := []candidate{{plan: p, index: index}}
	for i := 1; i < s.luck; i++ {
		other := *p
		other.Seed = s.tried + uint64(queued+i)
		candidates = append(candidates, candidate{plan: &other, index: index})
	}
	return candidates
}

// race returns the first candidate that fails as the best plan does, or nil.
func (s *shrinker) race(batch []candidate) *candidate {
	for len(batch) > 0 {
		heat := batch[:min(len(batch), s.jobs())]
		batch = batch[len(heat):]
		s.each(len(heat), func(i int) { heat[i].result, _ = s.Execute(s.ctx, heat[i].plan) }) // exhausted asks ctx
		for i := range heat {
			if hung(heat[i].result) {
				s.spent = s.effort
			}
			if s.exhausted() {
				return nil
			}
			s.tried++
			s.spent += heat[i].result.Events + runOverhead
			if kindOf(heat[i].result) == kindOf(s.result) {
				return &heat[i]
			}
		}
	}
	return nil
}
