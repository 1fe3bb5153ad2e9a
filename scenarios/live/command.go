package live

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/realnet/harness"
	"github.com/sequencer/sequencer/scenarios/workload"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/simcmd"
	"github.com/sequencer/sequencer/sim/trial"
)

// The limits of a run. Its history is kept in memory.
const (
	maxNodes    = 9
	maxOps      = 10_000_000
	minInterval = 100 * time.Millisecond
)

type options struct {
	workloads []workload.Workload
	shape     trial.Shape
	config    Config
	asJSON    bool
}

// A summary is the output of --json.
type summary struct {
	OK       bool               `json:"ok"`
	OpsAcked int                `json:"ops_acked"`
	Faults   map[fault.Kind]int `json:"faults"`
	Runs     []*Result          `json:"runs"`
}

// Command returns the live subcommand. The first workload is its default.
func Command(workloads ...workload.Workload) *cobra.Command {
	o := &options{workloads: workloads, shape: trial.Shape{
		Workloads: []string{workloads[0].Name}, Faults: []fault.Kind{fault.Partition},
		Duration: time.Minute, Rate: 10, NemesisInterval: 10 * time.Second,
	}}
	cmd := &cobra.Command{
		Use:   "live",
		Short: "Run workloads and faults against real processes",
		Long: fmt.Sprintf(`Run workloads and faults against real node processes on loopback, without root.
Several workloads run in turn, until one fails. Each leaves its history, logs,
results and a page in a directory under --out, to which "latest" there links.

The faults are %s.
The defaults are --workload %s --faults partition --time-limit 60 --rate 10
--nemesis-interval 10.`, fault.Join(Kinds(maxNodes), ", "), workloads[0].Name),
		Example: "  seqsim live\n  seqsim live --workload all --faults all --time-limit 120\n  seqsim live --workload bank --faults kill,pause --rate 200 --nodes 5",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	system := &trial.System{Faults: Kinds(maxNodes)}
	for _, w := range workloads {
		system.Workloads = append(system.Workloads, w.Name)
	}
	simcmd.AddShapeFlags(cmd, system, &o.shape)
	flags := cmd.Flags()
	flags.Lookup("faults").Usage = "all, none, network, process, or kinds such as partition,kill,pause"
	flags.Lookup("nemesis-interval").Usage = "start a fault this often; each lasts half as long"
	flags.IntVar(&o.config.Nodes, "nodes", 3, "the number of nodes")
	flags.Uint64Var(&o.config.Seed, "seed", 0, "draw the operations and faults from this seed (default: a random one)")
	flags.StringVar(&o.config.Store, "out", "store", "the `directory` for the runs")
	flags.StringVar(&o.config.Program, "seqnode", "", "the node `program` (default: seqnode beside this one, or built from the module here, or on the PATH)")
	flags.BoolVar(&o.asJSON, "json", false, "print the result as JSON")
	return cmd
}

// resolve completes the config from the shape, and the text of --faults.
func (o *options) resolve(faults string) error {
	c, shape := &o.config, o.shape
	c.TimeLimit, c.Rate, c.NemesisInterval = shape.Duration, shape.Rate, shape.NemesisInterval
	possible := Kinds(c.Nodes)
	c.Faults = slices.DeleteFunc(slices.Clone(possible), func(k fault.Kind) bool { return shape.Faults != nil && !slices.Contains(shape.Faults, k) })
	for _, k := range shape.Faults {
		if !slices.Contains(Kinds(maxNodes), k) || len(c.Faults) == 0 {
			return cli.Usagef("%d real nodes cannot suffer %s; choose from %s", c.Nodes, k, fault.Join(possible, ", "))
		}
	}
	switch {
	case runtime.GOOS == "windows":
		return errors.New("live runs need the signals of Linux or macOS")
	case len(c.Faults) == 0 && !strings.EqualFold(strings.TrimSpace(faults), "none"):
		return cli.Usagef("--faults %s: real processes can suffer no such fault; choose from %s", faults, fault.Join(possible, ", "))
	case c.Nodes < 1 || c.Nodes > maxNodes:
		return cli.Usagef("--nodes must be between 1 and %d", maxNodes)
	case c.Rate*c.TimeLimit.Seconds() > maxOps:
		return cli.Usagef("--rate and --time-limit ask for more than %d operations", maxOps)
	case c.NemesisInterval < minInterval:
		return cli.Usagef("--nemesis-interval must be at least %v", minInterval)
	}
	// A run that is shorter than the interval still gets one fault.
	c.NemesisInterval = min(c.NemesisInterval, c.TimeLimit)
	return nil
}

func (o *options) run(cmd *cobra.Command) error {
	if err := o.resolve(cmd.Flag("faults").Value.String()); err != nil {
		return err
	}
	ctx, config := cmd.Context(), o.config
	config.Progress = func(line string) { fmt.Fprintln(cmd.ErrOrStderr(), line) }
	if !cmd.Flags().Changed("seed") {
		config.Seed = uint64(rand.Uint32())
	}
	scratch, err := os.MkdirTemp("", "seqsim-live-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if config.Program, err = findProgram(ctx, config, scratch); err != nil {
		return err
	}

	all := summary{OK: true, Faults: map[fault.Kind]int{}}
	for _, w := range o.workloads {
		if o.shape.Workloads != nil && !slices.Contains(o.shape.Workloads, w.Name) || !all.OK {
			continue
		}
		config.Workload = w
		config.Command = o.commandLine(config)
		result, err := Run(ctx, config)
		if err != nil {
			return err
		}
		all.OK, all.OpsAcked, all.Runs = result.OK, all.OpsAcked+result.OpsAcked, append(all.Runs, result)
		for kind, n := range result.Faults {
			all.Faults[kind] += n
		}
		if !o.asJSON {
			fmt.Fprint(cmd.OutOrStdout(), result)
		}
		config.Seed++
	}
	if o.asJSON {
		err = json.NewEncoder(cmd.OutOrStdout()).Encode(all)
	}
	if err == nil && !all.OK {
		return cli.ErrReported
	}
	return err
}

func (o *options) commandLine(c Config) string {
	args := strings.Fields(fmt.Sprintf("live --workload %s --faults %s --nodes %d --time-limit %v --rate %v --nemesis-interval %v --seed %d",
		c.Workload.Name, cmp.Or(fault.Join(c.Faults, ","), "none"), c.Nodes, c.TimeLimit, c.Rate, c.NemesisInterval, c.Seed))
	if o.config.Program != "" {
		args = append(args, "--seqnode", o.config.Program)
	}
	return simcmd.Command(args...)
}

func findProgram(ctx context.Context, config Config, scratch string) (string, error) {
	const name = "seqnode"
	if config.Program != "" {
		path, err := exec.LookPath(config.Program)
		if err != nil {
			return "", cli.Usagef("--seqnode: %w", err)
		}
		return path, nil
	}
	if self, err := os.Executable(); err == nil {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), name)); err == nil {
			return path, nil
		}
	}
	config.Progress("building " + name)
	path, buildErr := harness.Build(ctx, scratch, harness.Seqnode)
	if buildErr == nil {
		return path, nil
	}
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	return "", fmt.Errorf("there is no %s beside this program or on the PATH, so give --seqnode; %w", name, buildErr)
}
