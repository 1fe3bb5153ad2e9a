// Package scenarios is the sequencer inside the simulator: a cluster of nodes,
// gateways and clients, the limits that each run draws for them, and the demands
// that it must meet. System runs the built-in workloads, and For runs an
// application of your own. Hand either to simcmd for a command, or to simtest for
// go test.
//
// A run has three phases. The plan's operations and faults play out. Then only a
// quorum is healed, and must make progress. Then all is healed, and must converge
// while idle. The checkers of package invariant watch throughout.
//
// The package may import anything that is written against core/env.
package scenarios

import (
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/journal"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/core/statefile"
	"github.com/sequencer/sequencer/core/wal"
	"github.com/sequencer/sequencer/gateways/input"
	"github.com/sequencer/sequencer/scenarios/invariant"
	"github.com/sequencer/sequencer/scenarios/workload"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/trial"
	"github.com/sequencer/sequencer/transport"
)

// System is the sequencer under its built-in workloads.
func System() *trial.System {
	return newSystem("sequencer", workload.All(), slices.Concat(knobs(), sizeKnobs()), func() invariant.Judge { return nil })
}

// An Application is a state machine to be tested in the whole cluster. Only App
// and Input are required. Whatever else is given, every journal is replayed, with
// and without a trip through a snapshot.
type Application struct {
	App machine.App
	// Input and Query draw what clients send. The number n rises from call to
	// call, for ids that must be unique.
	Input, Query func(r *rand.Rand, n int) []byte
	// Signed has every run demand signed inputs, where otherwise only some do.
	Signed bool
	// Invariant examines the state machine after each record.
	Invariant func(machine.StateMachine) error
	// Model returns a new sequential model, which is shown every record in order
	// and objects if the outputs are not what it expects. Receipts and answers are
	// held to the journal, so that makes the whole service linearizable.
	Model func() func(*record.Record) error
}

// For returns the sequencer running an application, under every fault.
func For(a Application) *trial.System {
	if a.App.Name == "" || a.App.New == nil || a.Input == nil {
		panic("scenarios.For needs App.Name, App.New and Input")
	}
	workloads, knobs := []workload.Workload{workload.Custom(a.App, a.Input, a.Query)}, knobs()
	if a.Signed {
		knobs[slices.IndexFunc(knobs, func(k trial.Knob) bool { return k.Name == "signed" })] = trial.Knob{Name: "signed", Default: 1}
	}
	return newSystem(a.App.Name, workloads, knobs, func() invariant.Judge {
		model := func(*record.Record) error { return nil }
		if a.Model != nil {
			model = a.Model()
		}
		return func(rec *record.Record, state machine.StateMachine) error {
			if a.Invariant == nil {
				return model(rec)
			}
			return errors.Join(model(rec), a.Invariant(state))
		}
	})
}

func newSystem(name string, workloads []workload.Workload, knobs []trial.Knob, judge func() invariant.Judge) *trial.System {
	s := &trial.System{Name: name, Knobs: slices.Concat(knobs, streamKnobs()), Probes: probes(), Faults: fault.Kinds()}
	for _, w := range workloads {
		s.Workloads = append(s.Workloads, w.Name)
	}
	named := func(name string) workload.Workload { return workloads[max(0, slices.Index(s.Workloads, name))] }
	s.Plan = func(g *trial.Generator) { drawPlan(g, named(g.Plan.Workload), newSettings(s, g.Plan)) }
	s.Run = func(r *trial.Run) { newCluster(r, named(r.Plan.Workload), newSettings(s, r.Plan), judge()).play() }
	return s
}

// Moments that faults can aim at, and situations that runs should get into.
const (
	probeBecameLeader   env.Sometimes = "cluster.became-leader"
	probeVoted          env.Sometimes = "cluster.vote-sent"
	probeMembersChanged env.Sometimes = "cluster.members-changed"
	probeDoomed         env.Sometimes = "cluster.majority-damaged"
	probeDeposedAsked   env.Sometimes = "cluster.deposed-leader-asked"
)

func probes() (all []env.Probe) {
	own := []env.Probe{probeBecameLeader, probeVoted, probeMembersChanged, probeDoomed, probeDeposedAsked}
	for _, p := range slices.Concat(own, node.Probes(), wal.Probes(), journal.Probes(), statefile.Probes(), transport.Probes(), input.Probes(), streamProbes()) {
		if !slices.Contains(all, p) {
			all = append(all, p)
		}
	}
	return all
}
