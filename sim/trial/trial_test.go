package trial_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim/check"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/internal/toy"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/sim/trial"
)

func ExampleSystem_Execute() {
	system := &trial.System{Name: "greeter", Run: func(r *trial.Run) {
		r.Add("server", func(e env.Env) {
			e.ListenDatagrams(func(_ env.Addr, text []byte) { fmt.Printf("%s at %v\n", text, r.Now().Truncate(time.Second)) })
		})
		client := r.Add("client", func(env.Env) {})
		r.Play(func(op plan.Op) {
			client.Do(func(e env.Env) { _ = e.SendDatagram("server", []byte(op.Text)) })
		})
	}}
	p, err := system.Parse([]byte(`
		plan 1 greeter
		duration 10s
		fault 1s pause server for=4s
		op    2s client say text=hello`))
	if err != nil {
		panic(err)
	}
	system.Execute(p)
	// Output: hello at 5s
}

func TestShapeIsObeyed(t *testing.T) {
	shape := trial.Shape{
		Workloads: []string{"fast"}, Faults: []fault.Kind{fault.Pause}, Knobs: map[string]int{"nodes": 2},
		Duration: time.Minute, Rate: 2, NemesisInterval: 10 * time.Second,
	}
	p := toy.System(false).Generate(3, shape)
	otherKind := slices.ContainsFunc(p.Faults, func(f fault.Fault) bool { return f.Kind != fault.Pause })
	if p.Workload != "fast" || p.Knobs["nodes"] != 2 || p.Duration != time.Minute || len(p.Ops) != 120 || len(p.Faults) != 6 || otherKind {
		t.Error(p)
	}
}

func TestVerdicts(t *testing.T) {
	verdict := func(v check.Verdict) func(*trial.Run) {
		return func(r *trial.Run) {
			r.Play(nil)
			r.Check("sound", check.Result{Verdict: v})
		}
	}
	for want, run := range map[string]func(*trial.Run){
		"":                  verdict(check.Valid),
		"sound":             verdict(check.Invalid),
		"sound-undecided":   verdict(check.Undecided),
		"progress":          func(r *trial.Run) { r.Await("progress", time.Second, func() bool { return false }) },
		"no-panic":          func(r *trial.Run) { r.Knob("undeclared") },
		trial.InvariantPlan: func(*trial.Run) {},
	} {
		system, got := &trial.System{Name: "s", Run: run}, ""
		if f := system.Execute(system.Generate(1, trial.Shape{})).Failure; f != nil {
			got = f.Invariant
		}
		if got != want {
			t.Errorf("it broke %q, want %q", got, want)
		}
	}
}
