package simcmd

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/internal/words"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/sim/trial"
)

// A parsed is a flag with a parser of its own.
type parsed struct {
	kind, text string
	parse      func(string) error
}

func (p *parsed) String() string { return p.text }
func (p *parsed) Type() string   { return p.kind }

func (p *parsed) Set(text string) error {
	p.text = text
	return p.parse(text)
}

func addFlag(cmd *cobra.Command, name, kind, usage string, parse func(string) error, completions ...string) {
	cmd.Flags().Var(&parsed{kind: kind, parse: parse}, name, usage)
	// This fails only for a flag that is missing or has completions already.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(completions, cobra.ShellCompDirectiveNoFileComp))
}

func addTimeFlag(cmd *cobra.Command, name, usage string, d *time.Duration) {
	addFlag(cmd, name, "time", usage, func(text string) (err error) {
		if *d, err = words.Time(text); err == nil && *d < time.Millisecond {
			return errors.New("it must be at least 1ms")
		}
		return err
	})
}

func addJSONFlag(cmd *cobra.Command, asJSON *bool) {
	cmd.Flags().BoolVar(asJSON, "json", false, "print the result as JSON")
}

func addJobsFlag(cmd *cobra.Command, jobs *int) {
	addFlag(cmd, "jobs", "int", "runs at a time (default: one for each core)", func(text string) (err error) {
		*jobs, err = words.Int(text, 1, 4096)
		return err
	})
}

func commaList(text string) []string {
	items := strings.Split(text, ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return items
}

// AddShapeFlags gives a command the flags that narrow what a seed expands into:
// --workload, --faults, --nodes, --set, --time-limit, --rate and --nemesis-interval.
// They change shape, whose fields are their defaults.
func AddShapeFlags(cmd *cobra.Command, system *trial.System, shape *trial.Shape) {
	names := system.Vocabulary()
	if len(system.Workloads) > 0 {
		addFlag(cmd, "workload", "list", "all, or some of "+strings.Join(system.Workloads, ","), func(text string) error {
			shape.Workloads = nil
			if strings.EqualFold(text, "all") {
				return nil
			}
			for _, item := range commaList(text) {
				name, err := names.Workload(item)
				if err != nil {
					return err
				}
				shape.Workloads = append(shape.Workloads, name)
			}
			return nil
		}, append([]string{"all"}, system.Workloads...)...)
	}
	addFlag(cmd, "faults", "list", "all, none, or kinds and families such as partition,kill,pause,disk", func(text string) (err error) {
		if shape.Faults, err = fault.Select(text, system.FaultKinds()); strings.EqualFold(text, "all") {
			shape.Faults = nil
		}
		return err
	}, commaList("all,none,network,process,disk,clock,"+fault.Join(fault.Kinds(), ","))...)
	addKnobFlags(cmd, system, shape)
	addTimeFlag(cmd, "time-limit", "how long operations and faults go on in each run; a bare number is seconds", &shape.Duration)
	addFlag(cmd, "rate", "number", "operations per second", func(text string) (err error) {
		if shape.Rate, err = strconv.ParseFloat(text, 64); err != nil || !(shape.Rate > 0 && shape.Rate <= maxPlanLines) {
			return fmt.Errorf("it must be a number above 0 and at most %d", maxPlanLines)
		}
		return nil
	})
	addTimeFlag(cmd, "nemesis-interval", "start one fault this often, in place of random bursts", &shape.NemesisInterval)
}

func addKnobFlags(cmd *cobra.Command, system *trial.System, shape *trial.Shape) {
	set := func(name, text string) error {
		value, err := words.AnyInt(text)
		if err != nil {
			return err
		}
		if name, err = system.Vocabulary().Knob(name, value); err != nil {
			return err
		}
		if shape.Knobs == nil {
			shape.Knobs = map[string]int{}
		}
		shape.Knobs[name] = value
		return nil
	}
	var knobs []string
	for _, k := range system.Knobs {
		knobs = append(knobs, k.Name+"=")
	}
	if slices.Contains(knobs, "nodes=") {
		addFlag(cmd, "nodes", "int", "the number of nodes", func(text string) error { return set("nodes", text) })
	}
	if len(knobs) > 0 {
		addFlag(cmd, "set", "knob=int", "fix one of the settings that plans draw; may be repeated", func(text string) error {
			name, value, found := strings.Cut(text, "=")
			if !found {
				return fmt.Errorf("it must be one of %s with a number", strings.Join(knobs, ", "))
			}
			return set(name, value)
		}, knobs...)
	}
}

// maxPlanLines keeps a slip of the finger from filling the memory.
const maxPlanLines = 10_000_000

func checkShape(system *trial.System, shape trial.Shape) error {
	duration := system.PlanDuration(shape)
	if ops := shape.Rate * duration.Seconds(); ops > maxPlanLines {
		return cli.Usagef("--rate and --time-limit ask for %.0f operations in each run; the limit is %d", ops, maxPlanLines)
	}
	if interval := cmp.Or(shape.NemesisInterval, time.Second); duration/interval > maxPlanLines/100 {
		return cli.Usagef("--time-limit and --nemesis-interval ask for %d faults in each run; the limit is %d", duration/interval, maxPlanLines/100)
	}
	return nil
}

// seedArgs are the arguments that pick the plan of a seed and a shape.
func seedArgs(seed uint64, shape trial.Shape) []string {
	args := []string{"--seed", strconv.FormatUint(seed, 10)}
	if len(shape.Workloads) > 0 {
		args = append(args, "--workload", strings.Join(shape.Workloads, ","))
	}
	if shape.Faults != nil {
		args = append(args, "--faults", cmp.Or(fault.Join(shape.Faults, ","), "none"))
	}
	for _, name := range slices.Sorted(maps.Keys(shape.Knobs)) {
		args = append(args, "--set", fmt.Sprintf("%s=%d", name, shape.Knobs[name]))
	}
	if shape.Duration > 0 {
		args = append(args, "--time-limit", words.FormatTime(shape.Duration))
	}
	if shape.Rate > 0 {
		args = append(args, "--rate", strconv.FormatFloat(shape.Rate, 'f', -1, 64))
	}
	if shape.NemesisInterval > 0 {
		args = append(args, "--nemesis-interval", words.FormatTime(shape.NemesisInterval))
	}
	return args
}

// planFlags are the flags that pick one plan: --plan, or --seed and the shape.
type planFlags struct {
	cmd    *cobra.Command
	system *trial.System
	seed   uint64
	file   string
	shape  trial.Shape
}

// addPlanFlags gives a command the flags that pick one plan.
func addPlanFlags(cmd *cobra.Command, system *trial.System) *planFlags {
	f := &planFlags{cmd: cmd, system: system}
	cmd.Flags().Uint64Var(&f.seed, "seed", 0, "expand this seed into a plan")
	cmd.Flags().StringVar(&f.file, "plan", "", "read the plan from this `file`")
	AddShapeFlags(cmd, system, &f.shape)
	return f
}

// Plan returns the plan that the flags pick. Its errors are bad usage.
func (f *planFlags) Plan() (*plan.Plan, error) {
	flags := f.cmd.Flags()
	if !flags.Changed("plan") {
		if !flags.Changed("seed") {
			return nil, cli.Usagef("give --seed N or --plan FILE")
		}
		if err := checkShape(f.system, f.shape); err != nil {
			return nil, err
		}
		return f.system.Generate(f.seed, f.shape), nil
	}
	for _, name := range []string{"seed", "workload", "faults", "nodes", "set", "time-limit", "rate", "nemesis-interval"} {
		if flags.Changed(name) {
			return nil, cli.Usagef("--%s does not go with --plan, which fixes everything; edit the file", name)
		}
	}
	p, err := f.system.Load(f.file)
	if err != nil {
		return nil, cli.Usagef("%w", err)
	}
	return p, nil
}

// Command spells out the command line that gives this plan to a subcommand.
func (f *planFlags) Command(subcommand string) string {
	if f.file != "" {
		return Command(subcommand, "--plan", f.file)
	}
	return Command(append([]string{subcommand}, seedArgs(f.seed, f.shape)...)...)
}
