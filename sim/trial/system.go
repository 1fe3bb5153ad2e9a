// Package trial joins a system under test to the simulator: a seed expands
// into a plan, and a plan into a run with a result.
//
//	var system = &trial.System{
//		Name: "lock",
//		Plan: func(g *trial.Generator) {
//			for range 50 {
//				g.Op(g.Time(), "client1", "acquire")
//			}
//		},
//		Run: func(r *trial.Run) {
//			r.Add("server", startServer)
//			r.Add("client1", startClient)
//			r.Play(func(op plan.Op) { ... })
//			r.HealAll()
//			r.Await("progress", time.Minute, allAnswered)
//		},
//	}
//
// Package simtest runs a System in go test, and package simcmd makes a command
// of it. This package imports core/env and the packages of sim below it.
package trial

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/plan"
)

// A System is something to be tested. Only Name and Run are needed. Many runs
// go on at once, so its functions must keep their state to themselves.
type System struct {
	Name string
	// Plan, if set, adds the operations to a new plan.
	Plan func(*Generator)
	// Run adds the processes, calls Run.Play, and checks the outcome.
	Run func(*Run)

	// Workloads, if any, are the names among which each plan draws one.
	Workloads []string
	// Knobs are the settings that each plan draws. --nodes sets "nodes".
	Knobs []Knob
	// Probes declares the system's probes. Plans switch its Buggify sites on,
	// and place faults at its Sometimes sites.
	Probes []env.Probe
	// Faults are the kinds that the system claims to survive. The default is
	// all but those that damage synced data.
	Faults []fault.Kind
	// Duration is how long operations and faults go on. The default is 30 s.
	Duration time.Duration
}

// A Knob is a setting of the system, such as the size of a cache.
type Knob struct {
	Name    string
	Default int // when a plan does not set it
	// Choices are what plans draw from. An edited plan may set anything from
	// the least to the greatest of Default, Choices and Max.
	Choices []int
	Max     int
	// Shrink says that a failure is simpler with a lower choice, as it is with
	// fewer nodes or clients.
	Shrink bool
}

func (k Knob) check(value int) error {
	known := append([]int{k.Default}, k.Choices...)
	if low, high := slices.Min(known), max(k.Max, slices.Max(known)); value < low || value > high {
		return fmt.Errorf("%s must be between %d and %d, not %d", k.Name, low, high, value)
	}
	return nil
}

func (s *System) knob(name string) Knob {
	i := slices.IndexFunc(s.Knobs, func(k Knob) bool { return k.Name == name })
	if i < 0 {
		panic(fmt.Sprintf("trial: the system has no knob %q", name))
	}
	return s.Knobs[i]
}

// Knob returns a plan's setting of a knob, or its default.
func (s *System) Knob(p *plan.Plan, name string) int {
	if value, set := p.Knobs[name]; set {
		return value
	}
	return s.knob(name).Default
}

// FaultKinds returns Faults, or its default.
func (s *System) FaultKinds() []fault.Kind {
	if s.Faults != nil {
		return s.Faults
	}
	return slices.DeleteFunc(fault.Kinds(), fault.Kind.Damages)
}

// ProbeNames returns the names of the declared probes of the given kinds.
func (s *System) ProbeNames(kinds ...env.ProbeKind) []string {
	var names []string
	for _, p := range s.Probes {
		if slices.Contains(kinds, p.Kind()) {
			names = append(names, p.Name())
		}
	}
	return names
}

// Parse reads a plan, and checks its names against the system.
func (s *System) Parse(text []byte) (*plan.Plan, error) {
	p, err := plan.Parse(text, s.Vocabulary())
	if err == nil && len(s.Workloads) > 0 {
		p.Workload = cmp.Or(p.Workload, s.Workloads[0])
	}
	return p, err
}

// Load is Parse for a file.
func (s *System) Load(path string) (*plan.Plan, error) {
	text, err := os.ReadFile(path) //sim:allow before any run
	if err != nil {
		return nil, err
	}
	p, err := s.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

// Vocabulary returns the names that the system's plans may use.
func (s *System) Vocabulary() plan.Vocabulary { return vocabulary{s} }

type vocabulary struct{ system *System }

func spelling(what, name string, known []string) (string, error) {
	if slices.Contains(known, name) {
		return name, nil
	}
	if i := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, name) }); i >= 0 {
		return known[i], nil
	}
	if len(known) == 0 {
		return name, fmt.Errorf("unknown %s %q; this system has none", what, name)
	}
	return name, fmt.Errorf("unknown %s %q; choose from %s", what, name, strings.Join(known, ", "))
}

func (v vocabulary) System(name string) (string, error) {
	return spelling("system", name, []string{v.system.Name})
}

func (v vocabulary) Workload(name string) (string, error) {
	return spelling("workload", name, v.system.Workloads)
}

func (v vocabulary) Knob(name string, value int) (string, error) {
	var names []string
	for _, k := range v.system.Knobs {
		names = append(names, k.Name)
	}
	name, err := spelling("knob", name, names)
	if err != nil {
		return name, err
	}
	return name, v.system.knob(name).check(value)
}

func (v vocabulary) Probe(name string) (string, error) {
	return spelling("probe", name, v.system.ProbeNames(env.KindSometimes, env.KindBuggify, env.KindAlways))
}

func (v vocabulary) Buggify(name string) (string, error) {
	return spelling("Buggify site", name, v.system.ProbeNames(env.KindBuggify))
}
