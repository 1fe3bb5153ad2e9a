package kit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/sim/simtest"
	"github.com/sequencer/sequencer/sim/trial"
)

// A Load says what a test's seeds expand into. Shrinking a failure drops the
// operations and faults that it does not need.
type Load[Op any] struct {
	// Ops, if set, draws a run's operations. They keep their order, and get random
	// times. A plan holds them as JSON, so their fields must be exported.
	Ops *rapid.Generator[[]Op]
	// Duration is how long operations and faults go on. The default is 10 s.
	Duration time.Duration
	// Faults are the kinds to inject, and Aim narrows what they hit.
	Faults []fault.Kind
	Aim    fault.Aim
	// Probes lets plans switch Buggify sites on, and strike at Sometimes sites.
	Probes []env.Probe
}

// Explore is the package's Explore for a test that calls Play.
func (l Load[Op]) Explore(t testing.TB, runs int, test func(t *Runner)) {
	t.Helper()
	simtest.Explore(t, l.System(t, test), runs)
}

// System returns the test as a system, with which simtest.Plans replays saved plans.
func (l Load[Op]) System(t testing.TB, test func(t *Runner)) *trial.System {
	s := system(t, test)
	s.Plan, s.Probes, s.Duration = l.generate, l.Probes, cmp.Or(l.Duration, 10*time.Second)
	s.Faults = append(s.Faults, l.Faults...)
	return s
}

// opUnfit names an operation that a plan cannot hold. Its text says why.
const opUnfit = "unfit"

func (l Load[Op]) generate(g *trial.Generator) {
	g.AddFaults(l.Aim)
	if l.Ops == nil {
		return
	}
	ops := l.Ops.Example(int(g.Rand.Int32()))
	times := make([]time.Duration, len(ops))
	for i := range times {
		if times[i] = g.Time(); i > 0 && g.Rand.IntN(2) == 0 { // in bursts, so that they overlap
			times[i] = min(g.Plan.Duration, times[i-1]+time.Duration(g.Rand.IntN(3))*time.Millisecond)
		}
	}
	slices.Sort(times)
	for i, op := range ops {
		line := plan.Op{At: times[i], Client: "test", Name: "do"}
		var err error
		if line.Text, err = encode(op); err != nil {
			line.Name, line.Text = opUnfit, err.Error()
		}
		g.Plan.Ops = append(g.Plan.Ops, line)
	}
}

func encode[Op any](op Op) (string, error) {
	var again Op
	text, err := json.Marshal(op)
	if err == nil {
		err = json.Unmarshal(text, &again)
	}
	if err == nil && !reflect.DeepEqual(op, again) && !Equal(op).Matches(again) {
		err = fmt.Errorf("%s comes back as %s; are its fields exported?", show(op), show(again))
	}
	return string(text), err
}

// Play runs the plan's faults, hands each operation to do when it is due, and
// then heals the faults. Do is a callback on the loop, so it cannot wait.
func (Load[Op]) Play(t *Runner, do func(Op)) {
	t.played = true
	site := t.site()
	t.loop(func() {
		t.run.Play(func(line plan.Op) {
			if line.Name == opUnfit {
				t.failAt(trial.InvariantPlan, site, "an operation does not survive JSON: %s", line.Text)
			}
			var op Op
			if err := json.Unmarshal([]byte(line.Text), &op); err != nil {
				t.failAt(trial.InvariantPlan, site, "%v: %v", line, err)
			}
			do(op)
		})
	})
	t.run.HealAll()
}

// Draw returns a value of a generator, which depends only on the seed.
func Draw[V any](t *Runner, generator *rapid.Generator[V]) V {
	value := generator.Example(int(t.Rand.Int32()))
	t.Logf("drew %+v", value)
	return value
}
