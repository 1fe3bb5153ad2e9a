// Package dircmd has the commands that run the jobs of package datadir on real
// directories, for seqnode and seqctl. It may import anything but the simulator.
package dircmd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/datadir"
	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/realnet"
)

// A Job is one of package datadir.
type Job func(e env.Env, done func(datadir.Summary, error))

// Run runs the job as the process that start makes of it.
func (job Job) Run(start func(main func(env.Env)) error) (datadir.Summary, error) {
	results := make(chan datadir.Summary, 1)
	err := start(func(e env.Env) {
		job(e, func(s datadir.Summary, err error) {
			results <- s
			e.Stop(err)
		})
	})
	if len(results) == 0 {
		return datadir.Summary{}, err
	}
	return <-results, err
}

// between runs the job with a source to read and, unless it is empty, a
// directory to write.
func (job Job) between(ctx context.Context, source, target string) (datadir.Summary, error) {
	if source == "" {
		return datadir.Summary{}, cli.Usagef("the directory to read has no name")
	}
	if first := filepath.Join(source, "node1"); !hasJournal(source) && hasJournal(first) {
		source = first // "seqnode dev" keeps its nodes side by side
	}
	return job.Run(func(main func(env.Env)) error {
		return realnet.Run(ctx, realnet.HostConfig{}, realnet.ProcessConfig{Dir: target, Source: source}, main)
	})
}

func hasJournal(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, node.JournalDir))
	return err == nil
}

// Progress returns what tells on stderr, now and then, how far a long job is.
func Progress(cmd *cobra.Command) func(seq, last uint64) {
	const every = 2 * time.Second
	told := time.Now()
	return func(seq, last uint64) {
		if time.Since(told) >= every {
			told = time.Now()
			fmt.Fprintf(cmd.ErrOrStderr(), "at seq %d of %d\n", seq, last)
		}
	}
}

// Report prints a value if the command was given --json, and otherwise a line.
func Report(cmd *cobra.Command, value any, format string, args ...any) error {
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(value)
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), format+"\n", args...)
	return err
}

// Records puts a summary's range into words.
func Records(s datadir.Summary) string {
	if s.Last < s.First {
		return "no records"
	}
	return fmt.Sprintf("seqs %d to %d", s.First, s.Last)
}

func warnUnfinished(cmd *cobra.Command, s datadir.Summary) {
	if s.Unfinished > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "%d bytes after seq %d are no whole record: a write that is under way or was torn, or damage\n", s.Unfinished, s.Last)
	}
}

// addAppFlag returns what narrows the applications to the one that is named.
func addAppFlag(cmd *cobra.Command, apps []machine.App) func() ([]machine.App, error) {
	name := cmd.Flags().String("app", "", "the application's `name` (default: the one that the directory names)")
	return func() ([]machine.App, error) {
		if *name == "" {
			return apps, nil
		}
		i := slices.IndexFunc(apps, func(a machine.App) bool { return strings.EqualFold(a.Name, *name) })
		if i < 0 {
			return nil, cli.Usagef("--app: this program has no application %q", *name)
		}
		return apps[i : i+1], nil
	}
}

func explain(cmd *cobra.Command, err error) error {
	if errors.Is(err, datadir.ErrUnknownApp) {
		return fmt.Errorf("%w; run %q with the seqnode program of that application, and --app if it has several", err, cmd.Name())
	}
	return err
}

func require(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
}
