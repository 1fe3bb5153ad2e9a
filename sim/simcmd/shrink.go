package simcmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/explore"
	"github.com/sequencer/sequencer/sim/plan"
)

type shrinkResult struct {
	Invariant string            `json:"invariant"`
	Failure   *sim.Failure      `json:"failure"`
	Before    planSize          `json:"before"`
	After     planSize          `json:"after"`
	Plan      string            `json:"plan,omitempty"`
	PlanText  string            `json:"plan_text"`
	NoReturn  *explore.NoReturn `json:"point_of_no_return,omitempty"`
}

type planSize struct {
	Faults  int     `json:"faults"`
	Ops     int     `json:"ops"`
	Seconds float64 `json:"seconds"`
}

func sizeOf(p *plan.Plan) planSize { return planSize{len(p.Faults), len(p.Ops), p.Duration.Seconds()} }

func (s planSize) String() string {
	return fmt.Sprintf("%s and %s in %.4g s", plural(s.Faults, "fault"), plural(s.Ops, "operation"), s.Seconds)
}

func (t tool) shrinkCommand() *cobra.Command {
	x := explore.Explorer{System: t.system}
	var file string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "shrink (--seed N | --plan FILE)",
		Short: "Cut a failing plan down to what the failure needs",
		Long: `Cut a failing plan down to what the failure needs, and find the step after which
it was certain. The plan goes to stdout, or to --out. The exit code is 1 if the
plan does not fail.`,
		Example: examples(t.name, "shrink --seed 42", "shrink --plan big.plan --out small.plan --effort 100000000"),
		Args:    cobra.NoArgs,
	}
	source := addPlanFlags(cmd, t.system)
	addJobsFlag(cmd, &x.Jobs)
	addJSONFlag(cmd, &asJSON)
	cmd.Flags().StringVar(&file, "out", "", "write the shrunk plan to this `file`")
	cmd.Flags().Uint64Var(&x.ShrinkEffort, "effort", explore.DefaultShrinkEffort, "give up after simulating this many `steps`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		big, err := source.Plan()
		if err != nil {
			return err
		}
		log := cmd.ErrOrStderr()
		fmt.Fprintf(log, "Shrinking %v...\n", sizeOf(big))
		small, result, err := x.Shrink(cmd.Context(), big)
		if err != nil {
			return err
		}
		out := shrinkResult{
			Invariant: result.Failure.Invariant, Failure: result.Failure, Before: sizeOf(big), After: sizeOf(small),
			Plan: file, PlanText: explore.Comment(result.Failure) + small.String(),
		}
		fmt.Fprintf(log, "Shrunk to %v.\n\n", out.After)
		printFailure(log, result.Failure)
		if point, err := x.PointOfNoReturn(cmd.Context(), small, result.Failure); err == nil {
			out.NoReturn = &point
			fmt.Fprintf(log, "\n%v\n\n", point)
		}
		return out.deliver(cmd, asJSON)
	}
	return cmd
}

// deliver prints the plan if it cannot be saved, so that the work is not lost.
func (r shrinkResult) deliver(cmd *cobra.Command, asJSON bool) (err error) {
	if r.Plan != "" {
		err = explore.WriteFile(r.Plan, []byte(r.PlanText))
	}
	switch {
	case asJSON:
		return errors.Join(err, writeJSON(cmd.OutOrStdout(), r))
	case r.Plan == "" || err != nil:
		fmt.Fprint(cmd.OutOrStdout(), r.PlanText)
	default:
		fmt.Fprintf(cmd.OutOrStdout(), "replay: %s\n", Command("run", "--plan", r.Plan, "--trace"))
	}
	return err
}
