package explore

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/sim/trial"
)

const (
	// guideLag is how many runs are issued before the guide hears of the first.
	// It is fixed, so that the guide's choices do not depend on the jobs.
	guideLag    = 64
	rareRuns    = 3 // a feature is worth a branch in the first runs that have it
	maxBranches = 512
	maxFeatures = 1 << 18
	maxMarks    = 1 << 10
)

// A mark is the first time that a run had a feature: a probe or an abstract state.
type mark struct {
	feature uint64
	at      time.Duration
}

func recordMarks(system *trial.System, marks *[]mark) func(*trial.Run) {
	return func(r *trial.Run) {
		seen := map[uint64]bool{}
		visit := func(feature uint64) {
			if !seen[feature] && len(seen) < maxMarks {
				seen[feature] = true
				*marks = append(*marks, mark{feature, r.Now()})
			}
		}
		r.OnVisit(visit)
		for _, name := range system.ProbeNames(env.KindSometimes) {
			var remove func()
			remove = r.OnProbe(name, func(*sim.Process) {
				remove()
				visit(xxhash.Sum64String(name))
			})
		}
	}
}

// A branch is a point in a run from which other futures are worth trying.
type branch struct {
	plan *plan.Plan
	mark
	tries int
}

// grow returns a plan that is the same up to the branch, and then has other
// luck and other faults, of which the first comes at once.
func (b *branch) grow(system *trial.System, seed uint64, shape trial.Shape) *plan.Plan {
	p := b.plan.Clone()
	p.Faults = slices.DeleteFunc(p.Faults, func(f fault.Fault) bool { return f.At > b.at })
	p.Reseeds = slices.DeleteFunc(p.Reseeds, func(r plan.Reseed) bool { return r.At > b.at })
	from := b.at.Truncate(time.Microsecond) + time.Microsecond
	p.Reseeds = append(p.Reseeds, plan.Reseed{At: from, Seed: seed})

	shape.Knobs, shape.Workloads = p.Knobs, []string{p.Workload}
	fresh := system.Generate(seed, shape).Faults
	soon := from + time.Duration(sim.NewRand(seed, "branch").Int64N(100<<(seed%12)))*time.Microsecond
	for _, f := range fresh {
		if f.At += soon - fresh[0].At; f.At < p.Duration {
			p.Faults = append(p.Faults, f)
		}
	}
	return p
}

// A guide keeps the branches with the rarest features.
type guide struct {
	rand     *rand.Rand
	runs     map[uint64]int // that had each feature
	branches []*branch
}

func newGuide(seed uint64) *guide {
	return &guide{rand: sim.NewRand(seed, "guide"), runs: map[uint64]int{}}
}

func (g *guide) staleness(b *branch) int { return g.runs[b.feature] + b.tries }

// choose returns the branch for the next run, or nil for a plain seed.
func (g *guide) choose() *branch {
	if len(g.branches) == 0 || g.rand.IntN(2) == 0 {
		return nil
	}
	var best *branch
	for range 4 {
		if b := g.branches[g.rand.IntN(len(g.branches))]; best == nil || g.staleness(b) < g.staleness(best) {
			best = b
		}
	}
	best.tries++
	return best
}

// learn counts a run's features, and keeps a branch at its rarest.
func (g *guide) learn(t *task) {
	if t.result.Failure != nil {
		return
	}
	var rarest *branch
	for _, m := range t.marks {
		m.at -= t.result.PlayBegan
		inherited := t.branch != nil && m.at <= t.branch.at
		if inherited || m.at < 0 || m.at >= t.plan.Duration || g.runs[m.feature] == 0 && len(g.runs) == maxFeatures {
			continue
		}
		g.runs[m.feature]++
		if n := g.runs[m.feature]; n <= rareRuns && (rarest == nil || n < g.staleness(rarest)) {
			rarest = &branch{plan: t.plan, mark: m}
		}
	}
	switch {
	case rarest == nil:
	case len(g.branches) < maxBranches:
		g.branches = append(g.branches, rarest)
	default:
		stalest := slices.MaxFunc(g.branches, func(a, b *branch) int { return g.staleness(a) - g.staleness(b) })
		g.branches[slices.Index(g.branches, stalest)] = rarest
	}
}
