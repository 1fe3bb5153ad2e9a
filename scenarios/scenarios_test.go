package scenarios_test

import (
	"fmt"
	"testing"

	"github.com/sequencer/sequencer/scenarios"
	"github.com/sequencer/sequencer/scenarios/drill"
	"github.com/sequencer/sequencer/sim/simtest"
	"github.com/sequencer/sequencer/sim/trial"
)

func TestWorkloads(t *testing.T) {
	system := scenarios.System()
	for _, name := range system.Workloads {
		t.Run(name, func(t *testing.T) {
			simtest.ExploreShape(t, system, 25, trial.Shape{Workloads: []string{name}})
		})
	}
}

func TestSavedPlans(t *testing.T) { simtest.Plans(t, scenarios.System(), "testdata") }

func TestDrills(t *testing.T) {
	for _, d := range drill.All() {
		for _, seed := range simtest.Seeds(3) {
			t.Run(fmt.Sprintf("%s/seed=%d", d.Name, seed), func(t *testing.T) { d.Run(t, drill.Simulated(seed)) })
		}
	}
}

func BenchmarkRun(b *testing.B) {
	system, events, acked := scenarios.System(), uint64(0), 0
	for seed := uint64(1); b.Loop(); seed++ {
		result := system.Execute(system.Generate(seed, trial.Shape{}))
		events, acked = events+result.Events, acked+result.OpsAcked
	}
	b.ReportMetric(float64(events)/float64(b.N), "events/op")
	b.ReportMetric(float64(acked)/float64(b.N), "acked/op")
}
