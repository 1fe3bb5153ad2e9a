package simcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/sim/explore"
	"github.com/sequencer/sequencer/sim/internal/words"
)

// endless is the number of runs of a campaign that only --budget ends.
const endless = math.MaxInt32

type exploreOptions struct {
	explorer         explore.Explorer
	campaign         explore.Campaign
	shard            explore.Shard
	budget           time.Duration
	resume, noShrink bool
	outputs          outputs
}

func (t tool) exploreCommand() *cobra.Command {
	o := &exploreOptions{explorer: explore.Explorer{System: t.system}, shard: explore.Whole()}
	cmd := &cobra.Command{
		Use:   "explore",
		Short: "Run many seeds on all cores, and shrink what fails",
		Long: `Run many seeds on all cores. Failures are grouped by kind, and the first of each
kind is shrunk and saved as a plan. One command line gives one result, whatever
--jobs says. Ctrl-C prints the summary so far, and exits with 1.`,
		Example: examples(t.name,
			"explore --runs 10000", "explore --faults partition,kill --fail-fast", "explore --seed 5000000 --budget 10m",
			"explore --runs 1000000 --shard 3/8 --out shard-3 --resume"),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	flags := cmd.Flags()
	flags.IntVar(&o.campaign.Runs, "runs", 1000, "how many runs, in all shards together; with --budget alone there is no limit")
	flags.Uint64Var(&o.campaign.Seed, "seed", 1, "the first seed; the others follow it")
	flags.BoolVar(&o.explorer.FailFast, "fail-fast", false, "stop at the first failure")
	flags.BoolVar(&o.noShrink, "no-shrink", false, "save failing plans as they are")
	flags.BoolVar(&o.resume, "resume", false, "go on from the summary in --out, if there is one")
	AddShapeFlags(cmd, t.system, &o.campaign.Shape)
	addJobsFlag(cmd, &o.explorer.Jobs)
	addTimeFlag(cmd, "budget", "stop exploring after this much real time", &o.budget)
	addFlag(cmd, "shard", "i/n", "make only every n-th run, from the i-th, with i from 0", o.setShard)
	o.outputs.add(cmd)
	return cmd
}

func (o *exploreOptions) setShard(text string) (err error) {
	index, count, found := strings.Cut(text, "/")
	if !found {
		return errors.New("it must be i/n, such as 0/4")
	}
	if o.shard.Count, err = words.Int(count, 1, 1<<20); err == nil {
		o.shard.Index, err = words.Int(index, 0, o.shard.Count-1)
	}
	return err
}

func (o *exploreOptions) run(cmd *cobra.Command) error {
	if o.budget > 0 && !cmd.Flags().Changed("runs") {
		o.campaign.Runs = endless
	}
	s, err := o.start()
	if err != nil {
		return err
	}
	if err := o.outputs.checkpoint(s); err != nil {
		return err
	}
	ctx, log := cmd.Context(), cmd.ErrOrStderr()
	searching, cancel := context.WithTimeout(ctx, cmp.Or(o.budget, math.MaxInt64))
	defer cancel()
	meter, saved := newMeter(log, s, o.budget), time.Now()
	o.explorer.Progress = func(s *explore.Summary) {
		meter.update(s)
		if time.Since(saved) > 10*time.Second {
			saved = time.Now()
			if err := o.outputs.checkpoint(s); err != nil {
				meter.say("cannot save the summary: %v", err)
			}
		}
	}
	o.explorer.Explore(searching, s)
	meter.clear()

	// A loop that never ends is still running, so report it without delay.
	hung := slices.ContainsFunc(s.Failures, func(f *explore.Failure) bool { return f.Invariant == explore.InvariantHang })
	for _, f := range s.Failures {
		if o.noShrink || hung || f.Shrunk || ctx.Err() != nil || !explore.Repeatable(&f.Failure) {
			continue
		}
		fmt.Fprintf(log, "Shrinking seed %d (%s)...\n", f.Seed, f.Kind())
		if err := o.explorer.ShrinkFailure(ctx, f); err != nil {
			fmt.Fprintf(log, "Seed %d stays as it is: %v\n", f.Seed, err)
		}
	}
	if err := o.outputs.deliver(cmd, o.explorer, s); err != nil || ctx.Err() == nil {
		return err
	}
	return errInterrupted
}

// start returns the summary to add to.
func (o *exploreOptions) start() (*explore.Summary, error) {
	switch {
	case o.campaign.Runs < 1:
		return nil, cli.Usagef("--runs must be at least 1")
	case o.resume && o.outputs.dir == "":
		return nil, cli.Usagef("--resume needs --out")
	}
	if err := checkShape(o.explorer.System, o.campaign.Shape); err != nil {
		return nil, err
	}
	fresh := explore.NewSummary(o.explorer.System, o.campaign, o.shard)
	if !o.resume {
		return fresh, nil
	}
	saved, err := loadSummary(filepath.Join(o.outputs.dir, summaryFile))
	if errors.Is(err, fs.ErrNotExist) {
		return fresh, nil
	}
	if err != nil {
		return nil, cli.Usagef("%w", err)
	}
	saved.Campaign.Runs = max(saved.Campaign.Runs, o.campaign.Runs) // a campaign can be extended
	if err = fresh.SameCampaign(saved); err == nil && saved.Shard != o.shard {
		err = fmt.Errorf("it holds shard %d/%d", saved.Shard.Index, saved.Shard.Count)
	}
	if err != nil {
		return nil, cli.Usagef("cannot resume from %s: %w", o.outputs.dir, err)
	}
	return saved, nil
}

func (t tool) mergeCommand() *cobra.Command {
	var out outputs
	cmd := &cobra.Command{
		Use:     "merge SHARD...",
		Short:   "Join the summaries of an exploration's shards",
		Long:    "Join the summaries of all of an exploration's shards. Each is a directory that\n--out named, or a file with the output of --json.",
		Example: examples(t.name, "merge shard-* --out merged --junit junit.xml"),
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			var shards []*explore.Summary
			for _, path := range paths {
				s, err := loadSummary(path)
				if err != nil {
					return cli.Usagef("%w", err)
				}
				shards = append(shards, s)
			}
			whole, err := explore.Merge(shards)
			if err != nil {
				return cli.Usagef("%w", err)
			}
			return out.deliver(cmd, explore.Explorer{System: t.system}, whole)
		},
	}
	out.add(cmd)
	return cmd
}
