package explore

import (
	"context"
	"fmt"
	"slices"

	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/sim/trial"
)

// Futures is how many other futures are tried from each step.
const Futures = 24

// A NoReturn is the step after which a failure was certain: every future tried
// from there on failed in the same way, and some from the step before did not.
// A future has the plan's operations, other luck, and no further faults.
type NoReturn struct {
	// Event is that step. It is zero if the failure was certain from the start.
	Event sim.Event `json:"event"`
	// Odds has every step that was tried, in order.
	Odds []Odds `json:"odds"`
}

// Odds says how many of the Futures after a step failed.
type Odds struct {
	Step   uint64 `json:"step"`
	Failed int    `json:"failed"`
}

func (n NoReturn) String() string {
	if n.Event.Step == 0 {
		return fmt.Sprintf("The failure needs no fault and no luck: all %d futures fail from the start.", Futures)
	}
	before := n.Odds[slices.IndexFunc(n.Odds, func(o Odds) bool { return o.Step == n.Event.Step-1 })]
	return fmt.Sprintf("Point of no return: after step %d all %d futures fail, and before it %d do.\n%v",
		n.Event.Step, Futures, before.Failed, n.Event)
}

// PointOfNoReturn bisects the steps of a plan that ends in the given failure.
func (x Explorer) PointOfNoReturn(ctx context.Context, p *plan.Plan, failure *sim.Failure) (NoReturn, error) {
	var point NoReturn
	if !Repeatable(failure) {
		return point, fmt.Errorf("a failure of %q cannot be run again step by step", failure.Invariant)
	}
	certainAfter := func(step uint64) bool {
		odds := Odds{step, x.failingFutures(ctx, p, step, failure.Kind())}
		point.Odds = append(point.Odds, odds)
		return odds.Failed == Futures
	}
	if certainAfter(0) {
		return point, ctx.Err()
	}
	open, certain := uint64(0), failure.Step
	for certain-open > 1 && ctx.Err() == nil {
		if middle := open + (certain-open)/2; certainAfter(middle) {
			certain = middle
		} else {
			open = middle
		}
	}
	slices.SortFunc(point.Odds, func(a, b Odds) int { return int(a.Step) - int(b.Step) })
	point.Event, _ = x.stepOf(ctx, p, certain)
	return point, ctx.Err()
}

func (x Explorer) failingFutures(ctx context.Context, p *plan.Plan, step uint64, kind string) (count int) {
	var kinds [Futures]string
	x.each(Futures, func(i int) {
		result, _ := x.Execute(ctx, p, func(r *trial.Run) { // the caller asks ctx
			r.AtStep(step+1, func() {
				r.Reseed(uint64(i))
				r.Nemesis.Disarm()
			})
		})
		kinds[i] = kindOf(result)
	})
	for _, k := range kinds {
		if k == kind {
			count++
		}
	}
	return count
}

// Repeatable reports whether running a failure's plan again gives that failure
// and then ends, which shrinking and tracing rely on.
func Repeatable(f *sim.Failure) bool {
	return f.Invariant != InvariantHang && f.Invariant != InvariantDeterminism
}
