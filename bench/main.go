// Command bench measures the sequencer beside its peers, in one run on one
// machine, and writes a report. Run it from this directory, or with "make bench".
// It is a module of its own, so that the peers stay out of users' dependencies.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/internal/load"
	"github.com/sequencer/sequencer/realnet/harness"
)

const (
	inputSize = 128
	seqsim    = "github.com/sequencer/sequencer/cmd/seqsim"
	// startLimit is how long anything has to come up or catch up.
	startLimit = 3 * time.Minute
)

// A part is one section of the report.
type part struct {
	name string
	run  func(*bench, context.Context) error
}

var parts = []part{
	{"headline", (*bench).headline}, {"gateway", (*bench).gateway}, {"failover", (*bench).failover},
	{"catchup", (*bench).catchUp}, {"simulator", (*bench).simulator}, {"interfaces", (*bench).interfaces},
	{"features", (*bench).features}, {"recovery", (*bench).recovery},
}

type bench struct {
	parts, peers []string
	duration     time.Duration
	rounds       int
	simRuns      int
	stateMiB     int
	out          string

	programs map[string]string // from package to path
	report   strings.Builder
}

func main() {
	log.SetFlags(log.Ltime)
	b := &bench{programs: map[string]string{}}
	cmd := &cobra.Command{
		Use: "bench", Short: "Measure the sequencer beside its peers", Args: cobra.NoArgs,
		Example: "  go run . --parts headline\n  go run . --parts headline,failover --peers etcd --duration 1s --rounds 1",
		RunE:    func(cmd *cobra.Command, _ []string) error { return b.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&b.parts, "parts", partNames(), "the parts to run")
	flags.StringSliceVar(&b.peers, "peers", peerNames(), "the peers to run; '' for none")
	flags.DurationVar(&b.duration, "duration", 2*time.Second, "of each measurement; other times follow from it")
	flags.IntVar(&b.rounds, "rounds", 3, "how often to repeat a comparison, of which the median counts")
	flags.IntVar(&b.simRuns, "sim-runs", 2000, "runs of each simulator")
	flags.IntVar(&b.stateMiB, "state-mib", 256, "size of the kv state that is snapshotted and installed")
	flags.StringVar(&b.out, "out", "results", "directory for the report, and meanwhile for the nodes' data: it must be on a real disk")
	cli.Main(cmd)
}

func partNames() (names []string) {
	for _, p := range parts {
		names = append(names, p.name)
	}
	return names
}

func (b *bench) check() error {
	for _, list := range [][2][]string{{b.parts, partNames()}, {b.peers, peerNames()}} {
		for _, name := range list[0] {
			if !slices.Contains(list[1], name) {
				return cli.Usagef("%q is not one of %s", name, strings.Join(list[1], ", "))
			}
		}
	}
	if b.duration <= 0 || b.rounds < 1 || b.simRuns < 1 || b.stateMiB < 1 {
		return cli.Usagef("--duration, --rounds, --sim-runs and --state-mib must be above zero")
	}
	return nil
}

// run goes on after a part that fails, and says so in the report.
func (b *bench) run(ctx context.Context) (err error) {
	if err := b.check(); err != nil {
		return err
	}
	if b.out, err = filepath.Abs(b.out); err != nil {
		return err
	}
	if err := b.build(ctx); err != nil {
		return err
	}
	b.printf("# Benchmark\n\n`%s` on %d cores, %s %s/%s.\n", strings.Join(append([]string{"bench"}, os.Args[1:]...), " "),
		runtime.NumCPU(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	var failures []error
	for _, p := range parts {
		if slices.Contains(b.parts, p.name) && ctx.Err() == nil {
			if err := p.run(b, ctx); err != nil {
				b.printf("\n**The part %q failed:** %v\n", p.name, err)
				failures = append(failures, fmt.Errorf("%s: %w", p.name, err))
			}
		}
	}
	return errors.Join(append(failures, os.WriteFile(filepath.Join(b.out, "report.md"), []byte(b.report.String()), 0o644))...)
}

// build compiles everything first, so that the compiler disturbs no measurement.
func (b *bench) build(ctx context.Context) error {
	packages := []string{harness.Seqnode, harness.Seqctl}
	if slices.Contains(b.parts, "simulator") {
		packages = append(packages, seqsim, bareRaft)
	}
	for _, s := range b.chosenPeers() {
		packages = append(packages, s.program)
	}
	for _, pkg := range packages {
		if b.programs[pkg] != "" {
			continue
		}
		log.Print("building ", pkg)
		// Ours are built in their own module, whose library versions the peers do not raise.
		module, path := "..", filepath.Join(b.out, "bin", filepath.Base(pkg))
		if strings.HasPrefix(pkg, "./") {
			module = "."
		}
		if _, err := output(ctx, "go", "build", "-C", module, "-o", path, pkg); err != nil {
			return err
		}
		b.programs[pkg] = path
	}
	return nil
}

// plan is a measurement of the usual length.
func (b *bench) plan(inflight int) load.Plan {
	return load.Plan{Inflight: inflight, Size: inputSize, Warmup: b.duration / 8, Duration: b.duration}
}

// dataDir returns a new directory for a cluster.
func (b *bench) dataDir() (string, error) { return os.MkdirTemp(b.out, "data") }
