package trial

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/plan"
)

// A Shape narrows what seeds expand into. The zero value leaves all to them.
type Shape struct {
	Workloads []string       `json:"workloads,omitempty"`
	Faults    []fault.Kind   `json:"faults,omitzero"` // nil for the system's; empty for none
	Knobs     map[string]int `json:"knobs,omitempty"`
	Duration  time.Duration  `json:"duration_ns,omitempty"`
	// Rate is the operations per second that the system's Plan should aim at.
	Rate float64 `json:"rate,omitempty"`
	// NemesisInterval, if set, spaces the faults evenly.
	NemesisInterval time.Duration `json:"nemesis_interval_ns,omitempty"`
}

// A Generator is a plan in the making. Its workload, knobs and Buggify sites
// are drawn already, and may be changed.
type Generator struct {
	Plan  *plan.Plan
	Shape Shape
	// Rand is for the operations. It does not depend on the faults.
	Rand *rand.Rand

	system    *System
	hasFaults bool
}

// PlanDuration is the duration of the plans that have a shape.
func (s *System) PlanDuration(shape Shape) time.Duration {
	return cmp.Or(shape.Duration, s.Duration, 30*time.Second)
}

// Generate expands a seed into a plan.
func (s *System) Generate(seed uint64, shape Shape) *plan.Plan {
	p := &plan.Plan{
		System: s.Name, Seed: seed, Duration: s.PlanDuration(shape),
		Knobs: make(map[string]int, len(s.Knobs)), Buggify: map[string]int{},
	}
	r := sim.NewRand(seed, "settings")
	workloads := shape.Workloads
	if len(workloads) == 0 {
		workloads = s.Workloads
	}
	if draw := r.Uint64(); len(workloads) > 0 {
		p.Workload = workloads[draw%uint64(len(workloads))]
	}
	for _, k := range s.Knobs {
		if len(k.Choices) > 0 {
			p.Knobs[k.Name] = k.Choices[r.IntN(len(k.Choices))]
		}
		if value, fixed := shape.Knobs[k.Name]; fixed {
			p.Knobs[k.Name] = value
		}
	}
	if shape.Faults == nil || len(shape.Faults) > 0 {
		share := []int{0, 10, 25, 50}[r.IntN(4)]
		for _, site := range s.ProbeNames(env.KindBuggify) {
			if r.IntN(100) < share {
				p.Buggify[site] = []int{1, 5, 25}[r.IntN(3)]
			}
		}
	}
	g := &Generator{Plan: p, Shape: shape, Rand: sim.NewRand(seed, "operations"), system: s}
	if s.Plan != nil {
		s.Plan(g)
	}
	if !g.hasFaults {
		g.AddFaults(fault.Aim{})
	}
	p.Trim()
	p.Sort()
	return p
}

// AddFaults draws the faults. Call it first to place operations around them. If
// it is never called, they are drawn at the end and aimed at any process. The
// default for aim.Probes is the system's Sometimes sites.
func (g *Generator) AddFaults(aim fault.Aim) {
	if aim.Probes == nil {
		aim.Probes = g.system.ProbeNames(env.KindSometimes)
	}
	faults := fault.Generator{Aim: aim, Kinds: g.Shape.Faults, Rand: sim.NewRand(g.Plan.Seed, "faults")}
	if faults.Kinds == nil {
		faults.Kinds = g.system.FaultKinds()
	}
	g.hasFaults = true
	if interval := g.Shape.NemesisInterval; interval > 0 {
		g.Plan.Faults = append(g.Plan.Faults, faults.Regular(interval, g.Plan.Duration)...)
	} else {
		g.Plan.Faults = append(g.Plan.Faults, faults.Swarm(g.Plan.Duration)...)
	}
}

// Knob returns the plan's setting of a knob.
func (g *Generator) Knob(name string) int { return g.system.Knob(g.Plan, name) }

// Set changes a knob, unless the shape has fixed it.
func (g *Generator) Set(name string, value int) {
	if err := g.system.knob(name).check(value); err != nil {
		panic("trial: " + err.Error())
	}
	if _, fixed := g.Shape.Knobs[name]; !fixed {
		g.Plan.Knobs[name] = value
	}
}

// Count returns how many operations the shape's rate asks for, or else usual.
func (g *Generator) Count(usual int) int {
	if g.Shape.Rate > 0 {
		return int(g.Shape.Rate * g.Plan.Duration.Seconds())
	}
	return usual
}

// Time draws a time within the plan's duration, in whole milliseconds.
func (g *Generator) Time() time.Duration {
	return time.Duration(g.Rand.Int64N(int64(g.Plan.Duration))).Truncate(time.Millisecond)
}

// Op adds an operation. They need not be added in order of time.
func (g *Generator) Op(at time.Duration, client, name string, args ...int) {
	g.Plan.Ops = append(g.Plan.Ops, plan.Op{At: at, Client: client, Name: name, Args: args})
}
