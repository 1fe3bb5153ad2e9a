package explore_test

import (
	"strings"
	"testing"

	"github.com/sequencer/sequencer/sim/explore"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/trial"
)

func TestRunsThatDifferKeepTheFailureThatBothHad(t *testing.T) {
	runs := byte(0)
	system := &trial.System{Name: "fickle", Run: func(r *trial.Run) {
		runs++
		r.After(0, func() { r.Record([]byte{runs}) })
		r.Play(nil)
		r.Fail("own", "the cause is known")
	}}
	result, err := explore.Explorer{System: system}.ExecuteTwice(t.Context(), system.Generate(1, trial.Shape{Faults: []fault.Kind{}}))
	if f := result.Failure; err != nil || f == nil || f.Invariant != "own" || !strings.Contains(f.Message, "first differ at step") {
		t.Errorf("got %v, %v", f, err)
	}
}
