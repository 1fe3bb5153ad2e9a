package simcmd

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/explore"
	"github.com/sequencer/sequencer/sim/internal/words"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/sim/trial"
)

type runOptions struct {
	plan                    *planFlags
	trace                   traceFlags
	stopAt                  uint64
	savePlan                string
	twice, noReturn, asJSON bool
}

type runResult struct {
	OK         bool              `json:"ok"`
	Digest     string            `json:"digest"`
	Invariant  string            `json:"invariant"`
	Events     uint64            `json:"events"`
	OpsAcked   int               `json:"ops_acked"`
	SimSeconds float64           `json:"sim_seconds"`
	Workload   string            `json:"workload,omitempty"`
	Stopped    bool              `json:"stopped,omitempty"`
	Failure    *sim.Failure      `json:"failure,omitempty"`
	NoReturn   *explore.NoReturn `json:"point_of_no_return,omitempty"`
}

func (t tool) runCommand() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run (--seed N | --plan FILE)",
		Short: "Make one run, and show what happened",
		Example: examples(t.name,
			"run --seed 42", "run --seed 42 --save-plan 42.plan", "run --plan 42.plan --trace",
			"run --seed 42 --trace-kind fault,heal,state,exit", "run --seed 42 --trace-steps 900-1000 --stop-at 1000"),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return t.run(cmd, &o) },
	}
	o.plan = addPlanFlags(cmd, t.system)
	o.trace.add(cmd)
	flags := cmd.Flags()
	flags.Uint64Var(&o.stopAt, "stop-at", 0, "end after this `step` and show each process; a debugger can break on simcmd.Breakpoint just before it")
	flags.StringVar(&o.savePlan, "save-plan", "", "write the plan to this `file`")
	flags.BoolVar(&o.twice, "twice", false, "run twice, and fail at the first step that differs")
	flags.BoolVar(&o.noReturn, "point-of-no-return", false, "on failure, find the step after which it was certain")
	addJSONFlag(cmd, &o.asJSON)
	cmd.MarkFlagsMutuallyExclusive("stop-at", "twice")
	return cmd
}

// Breakpoint is called just before the step that --stop-at names, so that a
// debugger can stop there: break simcmd.Breakpoint, continue, and step out.
//
//go:noinline
func Breakpoint(*sim.World) {}

// stopped is the invariant by which --stop-at ends a run.
const stopped = "stopped"

func (t tool) run(cmd *cobra.Command, o *runOptions) error {
	p, err := o.plan.Plan()
	if err != nil {
		return err
	}
	if o.savePlan != "" {
		if err := explore.WriteFile(o.savePlan, []byte(p.String())); err != nil {
			return err
		}
	}
	x := explore.Explorer{System: t.system}
	result, err := o.execute(cmd, x, p)
	if err != nil {
		return err
	}
	out := runResult{
		OK: true, Digest: fmt.Sprintf("%016x", result.Digest), Events: result.Events,
		OpsAcked: result.OpsAcked, SimSeconds: result.SimTime.Seconds(), Workload: p.Workload,
	}
	switch f := result.Failure; {
	case f == nil:
	case f.Invariant == stopped:
		out.Stopped = true
	case f.Invariant == trial.InvariantPlan:
		return cli.Usagef("the plan is not valid: %s", f.Message)
	default:
		out.OK, out.Invariant, out.Failure = false, f.Invariant, f
		if o.noReturn && explore.Repeatable(f) {
			point, err := x.PointOfNoReturn(cmd.Context(), p, f)
			if err != nil {
				return err
			}
			out.NoReturn = &point
		}
	}
	if o.asJSON {
		err = writeJSON(cmd.OutOrStdout(), out)
	} else {
		o.print(cmd.OutOrStdout(), out, result)
	}
	if err == nil && !out.OK {
		return cli.ErrReported
	}
	return err
}

func (o *runOptions) execute(cmd *cobra.Command, x explore.Explorer, p *plan.Plan) (trial.Result, error) {
	lines := cmd.OutOrStdout()
	if o.asJSON {
		lines = cmd.ErrOrStderr()
	}
	var world *sim.World
	prepare := func(r *trial.Run) {
		world = r.World
		if o.trace.on {
			r.Trace(o.trace.sink(lines))
		}
		if o.stopAt > 0 {
			stopAt(r.World, o.stopAt, lines)
		}
	}
	if o.trace.on || o.stopAt > 0 {
		x.Patience = math.MaxInt64 // a pager or a debugger may hold the run up
	}
	execute := x.Execute
	if o.twice {
		execute = x.ExecuteTwice
	}
	result, err := execute(cmd.Context(), p, prepare)
	if err != nil {
		return result, errInterrupted
	}
	if o.trace.on {
		err = o.trace.checkNames(world)
	}
	return result, err
}

var errInterrupted = errors.New("interrupted")

func stopAt(w *sim.World, step uint64, out io.Writer) {
	w.AtStep(step, func() { Breakpoint(w) })
	w.OnStep(func() {
		if w.Steps() != step {
			return
		}
		w.Trace(nil)
		w.Fail(stopped, "as asked")
		for _, p := range w.Processes() {
			state := "up " + p.State().String()
			if !p.Up() {
				state = "down " + p.LastExit().String()
			} else if p.Paused() {
				state = "paused " + p.State().String()
			}
			fmt.Fprintf(out, "%-12s %s\n", p.Name(), state)
		}
	})
}

func (o *runOptions) print(w io.Writer, out runResult, result trial.Result) {
	verdict := "ok"
	if out.Stopped {
		verdict = "stopped"
	} else if !out.OK {
		verdict = "failed"
		printFailure(w, out.Failure)
		fmt.Fprintf(w, "  replay: %s\n  shrink: %s\n  report: %s\n\n", o.plan.Command("run"), o.plan.Command("shrink"), o.plan.Command("report"))
	}
	if out.NoReturn != nil {
		fmt.Fprintf(w, "%v\n\n", out.NoReturn)
	}
	if out.Workload != "" {
		verdict += " (" + out.Workload + ")"
	}
	var idle []string
	for _, strike := range result.Planned {
		if len(strike.Victims) == 0 {
			idle = append(idle, strike.String())
		}
	}
	if o.plan.file != "" && result.Failure == nil && len(idle) > 0 {
		fmt.Fprintf(w, "These faults had no effect:\n  %s\n", strings.Join(idle, "\n  "))
	}
	fmt.Fprintf(w, "%s: %s events, %s and %s in %v of simulated time; digest %s\n",
		verdict, words.Grouped(out.Events), plural(out.OpsAcked, "acknowledged operation"),
		plural(len(result.Planned)-len(idle), "fault"), result.SimTime.Round(time.Millisecond), out.Digest)
}
