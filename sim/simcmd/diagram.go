package simcmd

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/diagram"
	"github.com/sequencer/sequencer/sim/explore"
	"github.com/sequencer/sequencer/sim/internal/contract"
	"github.com/sequencer/sequencer/sim/internal/words"
	"github.com/sequencer/sequencer/sim/report"
	"github.com/sequencer/sequencer/sim/trial"
)

func (t tool) diagramCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "diagram",
		Short:   "Make tests of sequence diagrams, and sequence diagrams of runs",
		Example: examples(t.name, "diagram generate diagrams", "diagram validate", "diagram export --seed 42 --out 42.puml"),
	}
	cmd.AddCommand(t.generateCommand(), t.validateCommand(), t.exportCommand())
	return cmd
}

type contractFlags struct {
	contract.Options
	generate, asJSON bool
}

func (f *contractFlags) addTo(cmd *cobra.Command) *cobra.Command {
	cmd.Long += `

Each PATH is a .puml or .suml file, or a directory to search; the default is the
working directory. It needs the go command.`
	cmd.Flags().StringVar(&f.Package, "package", "", "the `directory` of the components (default: the nearest with Go files, at or above each diagram)")
	addJSONFlag(cmd, &f.asJSON)
	cmd.RunE = f.run
	return cmd
}

func (t tool) generateCommand() *cobra.Command {
	f := &contractFlags{generate: true}
	cmd := &cobra.Command{
		Use:   "generate [PATH]...",
		Short: "Write fixtures, mocks and tests from PlantUML sequence diagrams",
		Long: `Write a fixture with mocks for each component, and a test for each diagram. If
any diagram does not fit the Go types, nothing is written.`,
		Example: examples(t.name, "diagram generate diagrams", "diagram generate --package ./shop --no-sequence-tests docs/order.puml"),
	}
	cmd.Flags().StringVar(&f.Out, "out", "", "the `directory` of the generated package (default: "+contract.DefaultOut+" in the components')")
	cmd.Flags().BoolVar(&f.FixturesOnly, "no-sequence-tests", false, "write only fixtures and mocks")
	return f.addTo(cmd)
}

func (t tool) validateCommand() *cobra.Command {
	return new(contractFlags).addTo(&cobra.Command{
		Use:   "validate [PATH]...",
		Short: "Check PlantUML sequence diagrams against the Go types",
		Long: `Check sequence diagrams against the Go types. Drift between them is a warning.
A diagram that cannot be read, or uses what is not supported, is an error.`,
		Example: examples(t.name, "diagram validate", "diagram validate --json diagrams/order.puml"),
	})
}

func (f *contractFlags) isError(p contract.Problem) bool { return f.generate || !p.Drift }

func (f *contractFlags) run(cmd *cobra.Command, paths []string) error {
	if f.Paths = paths; len(paths) == 0 {
		f.Paths = []string{"."}
	}
	found, err := contract.Check(cmd.Context(), f.Options)
	if err != nil {
		return err
	}
	result := struct {
		OK bool `json:"ok"`
		*contract.Result
		Changes []contract.Change `json:"changes,omitzero"`
	}{OK: !slices.ContainsFunc(found.Problems, f.isError), Result: found}
	if f.generate && result.OK {
		if result.Changes, err = found.Changes(); err != nil {
			return err
		}
	}
	for i, change := range result.Changes {
		if err := change.Apply(); err != nil {
			return err
		}
		result.Changes[i].File = relative(change.File)
	}
	if f.asJSON {
		err = writeJSON(cmd.OutOrStdout(), result)
	} else {
		f.print(cmd.OutOrStdout(), found, result.Changes)
	}
	if err == nil && !result.OK {
		return cli.ErrReported
	}
	return err
}

func (f *contractFlags) print(w io.Writer, found *contract.Result, changes []contract.Change) {
	for _, p := range found.Problems {
		severity := "warning"
		if f.isError(p) {
			severity = "error"
		}
		fmt.Fprintf(w, "%s:%d: %s: %s\n", p.File, p.Line, severity, p.Message)
	}
	for _, change := range changes {
		if change.Removed {
			fmt.Fprintln(w, "removed", change.File)
		} else {
			fmt.Fprintln(w, "wrote", change.File)
		}
	}
	if !f.generate {
		fmt.Fprintf(w, "%s read, %s\n", plural(found.Diagrams, "diagram"), plural(len(found.Problems), "problem"))
	}
}

type exportOptions struct {
	diagram.Drawing
	plan   *planFlags
	filter traceFlags
	format diagram.Format
	out    string
}

func (t tool) exportCommand() *cobra.Command {
	var o exportOptions
	cmd := &cobra.Command{
		Use:     "export (--seed N | --plan FILE)",
		Short:   "Draw a run as a PlantUML or Mermaid sequence diagram",
		Long:    "Draw a run as a sequence diagram. The exit code is 0 whether or not the run failed.",
		Example: examples(t.name, "diagram export --plan small.plan --out small.puml", "diagram export --seed 42 --format mermaid --steps 900-1200"),
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return t.export(cmd, &o) },
	}
	o.plan = addPlanFlags(cmd, t.system)
	cmd.Flags().StringVar(&o.out, "out", "", "write the diagram to this `file`, and not to stdout")
	formats := []string{string(diagram.PlantUML), string(diagram.Mermaid)}
	addFlag(cmd, "format", "name", "plantuml or mermaid (default: mermaid if --out ends in .mmd)", func(text string) error {
		o.format = diagram.Format(strings.ToLower(text))
		return allKnown("format", []string{string(o.format)}, formats)
	}, formats...)
	cmd.Flags().StringSliceVar(&o.Processes, "process", nil, "draw only the processes in this `list`")
	o.filter.last = math.MaxInt
	addFlag(cmd, "steps", "range", "draw only the steps FIRST-LAST; either may be left out", o.filter.setSteps)
	addFlag(cmd, "limit", "int", fmt.Sprintf("draw the last so many events, or all for 0 (default %d)", diagram.DefaultLimit), func(text string) (err error) {
		o.Limit, err = words.Int(text, 0, math.MaxInt)
		return err
	})
	o.Limit = diagram.DefaultLimit
	return cmd
}

func (t tool) export(cmd *cobra.Command, o *exportOptions) error {
	p, err := o.plan.Plan()
	if err != nil {
		return err
	}
	o.Title, o.filter.processes = fmt.Sprintf("%s, seed %d", p.System, p.Seed), o.Processes
	var world *sim.World
	result, err := explore.Explorer{System: t.system}.Execute(cmd.Context(), p, func(r *trial.Run) {
		world = r.World
		r.Trace(func(e sim.Event) {
			if o.filter.hasStep(e.Step) {
				o.Add(e)
			}
		})
	})
	switch f := result.Failure; {
	case err != nil:
		return errInterrupted
	case f != nil && f.Invariant == trial.InvariantPlan:
		return cli.Usagef("the plan is not valid: %s", f.Message)
	case f != nil && f.Invariant == explore.InvariantHang:
		return f
	}
	if err := o.filter.checkNames(world); err != nil {
		return err
	}
	write := func(w io.Writer) error { return o.Write(w, cmp.Or(o.format, diagram.FormatOf(o.out))) }
	if o.out == "" {
		return write(cmd.OutOrStdout())
	}
	return report.WriteFile(o.out, write)
}
