package scenarios_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/scenarios"
	"github.com/sequencer/sequencer/sim/trial"
)

// careless is a counter that emits something more.
type careless struct {
	machine.StateMachine
	more    func(applied int) any
	applied int // not in the snapshot
}

func (c *careless) Apply(ctx *machine.Context, input []byte) {
	c.StateMachine.Apply(ctx, input)
	c.applied++
	ctx.Emit(fmt.Append(nil, c.more(c.applied)))
}

// Whichever checker or node notices first, the message must name the mistake.
func TestEveryRunNamesTheMistake(t *testing.T) {
	names := map[string]int{"ann": 1, "bob": 2, "cy": 3}
	for says, more := range map[string]func(int) any{
		"iterates over a map": func(int) any { return slices.Collect(maps.Keys(names)) },
		"reads the clock":     func(int) any { return time.Now().UnixNano() },
		"out of its snapshot": func(applied int) any { return applied },
	} {
		app := counter.App()
		app.New = func() machine.StateMachine { return &careless{StateMachine: counter.App().New(), more: more} }
		system := scenarios.For(scenarios.Application{App: app, Input: func(*rand.Rand, int) []byte { return counter.Input(1) }})
		caught := 0
		for seed := range uint64(20) {
			failure := system.Execute(system.Generate(seed, trial.Shape{})).Failure
			if failure == nil {
				continue // faults can keep nearly every input out
			}
			if caught++; !strings.Contains(failure.Message, says) {
				t.Errorf("want %q, but seed %d breaks %v", says, seed, failure)
			}
		}
		if caught < 18 {
			t.Errorf("%s: only %d runs of 20 failed", says, caught)
		}
	}
}
