package scenarios_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/scenarios"
	"github.com/sequencer/sequencer/scenarios/invariant"
	"github.com/sequencer/sequencer/sim/simtest"
	"github.com/sequencer/sequencer/sim/trial"
)

func counterUnderTest() scenarios.Application {
	app := counter.App()
	app.OnDisconnect = func(string) []byte { return counter.Input(0) }
	return scenarios.Application{
		App:   app,
		Input: func(r *rand.Rand, _ int) []byte { return counter.Input(1 + r.Int64N(9)) },
		Query: func(*rand.Rand, int) []byte { return nil },
		Model: func() func(*record.Record) error {
			var total int64
			return func(rec *record.Record) error {
				delta, _ := counter.ParseInput(rec.Input)
				total += delta
				if want := fmt.Appendf(nil, `{"seq":%d,"total":%d}`, rec.Seq, total); !bytes.Equal(rec.Outputs[0].Data, want) {
					return fmt.Errorf("the reply is %s, not %s", rec.Outputs[0].Data, want)
				}
				return nil
			}
		},
	}
}

func TestCounter(t *testing.T) { simtest.Explore(t, scenarios.For(counterUnderTest()), 25) }

func ExampleFor() {
	system := scenarios.For(scenarios.Application{
		App:   counter.App(),
		Input: func(r *rand.Rand, _ int) []byte { return counter.Input(r.Int64N(100)) },
	})
	// In a test, simtest.Explore(t, system, 1000) runs many seeds and shrinks a failure.
	fmt.Println(system.Execute(system.Generate(1, trial.Shape{})).Failure)
	// Output: <nil>
}

// amnesiac restores nothing from its snapshot.
type amnesiac struct{ machine.StateMachine }

func (amnesiac) Restore(io.Reader) error { return nil }

func TestAFaultyApplicationIsCaught(t *testing.T) {
	for _, c := range []struct {
		invariant, says string
		spoil           func(*scenarios.Application)
	}{
		{invariant.SnapshotComplete, "out of its snapshot", func(a *scenarios.Application) {
			a.App.New = func() machine.StateMachine { return amnesiac{counter.App().New()} }
		}},
		{invariant.Application, "after seq 1: never content", func(a *scenarios.Application) {
			a.Invariant = func(machine.StateMachine) error { return errors.New("never content") }
		}},
		{invariant.Application, "the reply is", func(a *scenarios.Application) {
			a.Input = func(*rand.Rand, int) []byte { return counter.Input(1 << 62) } // the model knows no overflow
		}},
	} {
		a := counterUnderTest()
		c.spoil(&a)
		system := scenarios.For(a)
		failure := system.Execute(system.Generate(1, trial.Shape{})).Failure
		if failure == nil || failure.Invariant != c.invariant || !strings.Contains(failure.Message, c.says) {
			t.Errorf("want %s: ...%s..., got %v", c.invariant, c.says, failure)
		}
	}
}
