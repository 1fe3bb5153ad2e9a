package simtest

import (
	"fmt"
	"io"
	"testing"

	"github.com/sequencer/sequencer/sim/diagram"
	"github.com/sequencer/sequencer/sim/explore"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/sim/report"
	"github.com/sequencer/sequencer/sim/trial"
)

// draw runs a plan, and writes its sequence diagram to each file.
func draw(t testing.TB, system *trial.System, p *plan.Plan, files ...string) error {
	drawing := diagram.Drawing{Title: fmt.Sprintf("%s, seed %d", t.Name(), p.Seed), Limit: diagram.DefaultLimit}
	if _, err := (explore.Explorer{System: system}).Execute(t.Context(), p, trial.Traced(drawing.Add)); err != nil {
		return err
	}
	for _, file := range files {
		if err := report.WriteFile(file, func(w io.Writer) error { return drawing.Write(w, diagram.FormatOf(file)) }); err != nil {
			return err
		}
	}
	return nil
}
