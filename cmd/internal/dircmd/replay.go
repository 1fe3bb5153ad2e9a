package dircmd

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/cmd/internal/show"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/datadir"
	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/realnet"
)

type replayResult struct {
	OK bool `json:"ok"`
	datadir.Summary
	DivergesAt uint64 `json:"diverges_at,omitempty"`
	Difference string `json:"difference,omitempty"`
}

// Replay returns the replay command.
func Replay(apps []machine.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Run a journal through a fresh state machine, and compare every byte",
		Long: `Run a journal through a fresh state machine, and compare every record with the one
that was journaled. It starts at seq 1 or, after a trim, at the snapshot. At the
first record that differs, it shows both and exits with 1.

It changes nothing in --dir, whose node may be running.`,
		Example: `  seqnode replay --dir data/node1
  seqnode replay --dir backups/monday --out replayed`,
		Args: cobra.NoArgs,
	}
	dir := cmd.Flags().String("dir", "", "the data `directory` or backup to read; of a dev cluster, node1 is read")
	out := cmd.Flags().String("out", "", "write what the state machine made as a journal in this new `directory`")
	cmd.Flags().Bool("json", false, "print the result as JSON")
	chosenApps := addAppFlag(cmd, apps)
	require(cmd, "dir")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		apps, err := chosenApps()
		if err != nil {
			return err
		}
		config := datadir.ReplayConfig{Source: realnet.SourceDir, Apps: apps, Write: *out != "", Progress: Progress(cmd)}
		s, err := Job(func(e env.Env, done func(datadir.Summary, error)) { datadir.Replay(e, config, done) }).between(cmd.Context(), *dir, *out)
		if d, diverged := errors.AsType[*datadir.Divergence](err); diverged {
			return reportDivergence(cmd, s, d)
		}
		if err != nil {
			return explain(cmd, err)
		}
		warnUnfinished(cmd, s)
		replayed := s
		replayed.First = s.Snapshot + 1
		text := fmt.Sprintf("replayed %s of %s: identical", Records(replayed), show.Text(s.App))
		if s.Snapshot > 0 {
			text += fmt.Sprintf(", from the snapshot at seq %d", s.Snapshot)
		}
		return Report(cmd, replayResult{OK: true, Summary: s}, "%s", text)
	}
	return cmd
}

func reportDivergence(cmd *cobra.Command, s datadir.Summary, d *datadir.Divergence) error {
	var text strings.Builder
	lines := bufio.NewWriter(&text)
	fmt.Fprintf(lines, "%v\njournal: ", d)
	err := show.Record(lines, &d.Recorded)
	fmt.Fprint(lines, "replay:  ")
	err = errors.Join(err, show.Record(lines, &d.Replayed), lines.Flush())
	result := replayResult{Summary: s, DivergesAt: d.Recorded.Seq, Difference: d.Difference()}
	if err = errors.Join(err, Report(cmd, result, "%s", strings.TrimSuffix(text.String(), "\n"))); err != nil {
		return err
	}
	return cli.ErrReported
}
