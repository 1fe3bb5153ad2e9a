// Command mutants measures the simulator. It plants known bugs one at a time, with
// go build -overlay, and times how long the default exploration takes to find each.
// Run it from the module's root. Of the module it imports only internal/cli and
// sim/explore.
//
//sim:real it builds and runs programs
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/internal/cli"
)

func main() {
	var h hunt
	var dir string
	var jobs int
	cmd := &cobra.Command{
		Use:   "mutants [NAME...]",
		Short: "Plant bugs, and time how long seqsim explore takes to find them",
		Long: `Plant each bug, or the named ones, and run the default exploration up to its first
failure. A row has the median over the starting seeds. The exit code is 1 if any
search finds nothing.`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, names []string) error {
			if min(h.runs, h.seeds, jobs) < 1 {
				return cli.Usagef("--runs, --seeds and --jobs must be at least 1")
			}
			mutants, err := load(dir, names)
			if err != nil {
				return cli.Usagef("%w", err)
			}
			return h.run(cmd.Context(), cmd.OutOrStdout(), mutants, jobs)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&dir, "dir", "scenarios/mutants/bugs", "where the mutants are")
	flags.IntVar(&h.runs, "runs", 10_000, "give a search up after this many runs")
	flags.IntVar(&h.seeds, "seeds", 5, "how many searches for each mutant, each from another starting seed")
	flags.BoolVar(&h.shrink, "shrink", false, "also shrink what the first search finds")
	flags.IntVar(&jobs, "jobs", runtime.GOMAXPROCS(0), "how many mutants at a time")
	cli.Main(cmd)
}

func (h *hunt) run(ctx context.Context, w io.Writer, mutants []mutant, jobs int) (err error) {
	if h.root, err = os.Getwd(); err != nil {
		return err
	}
	if h.scratch, err = os.MkdirTemp("", "mutants"); err != nil {
		return err
	}
	defer os.RemoveAll(h.scratch)
	h.clean = filepath.Join(h.scratch, "seqsim")
	if err := h.build(ctx, h.clean); err != nil {
		return err
	}

	fmt.Fprintln(w, header())
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	verdicts, slots := make([]verdict, len(mutants)), make(chan struct{}, jobs)
	var workers sync.WaitGroup
	for i, m := range mutants {
		slots <- struct{}{}
		workers.Go(func() {
			defer func() { <-slots }()
			var err error
			if verdicts[i], err = h.judge(ctx, m); err != nil {
				stop(fmt.Errorf("mutant %s: %w", m.name, err))
				return
			}
			fmt.Fprintln(w, verdicts[i])
		})
	}
	workers.Wait()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case !summarize(w, verdicts):
		return cli.ErrReported
	}
	return nil
}
