package dircmd

import (
	"bufio"
	"context"
	"io"
	"iter"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/cmd/internal/show"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/datadir"
	"github.com/sequencer/sequencer/realnet"
)

// Journal yields the raw records in a data directory or a backup.
func Journal(ctx context.Context, dir string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		stopped := false
		each := func(frames record.Frames) error {
			for f := range frames.All() {
				if stopped = !yield(f.Raw(), nil); stopped {
					return io.EOF
				}
			}
			return nil
		}
		_, err := Job(func(e env.Env, done func(datadir.Summary, error)) {
			datadir.Scan(e, realnet.SourceDir, 0, 0, each, done)
		}).between(ctx, dir, "")
		if err != nil && !stopped {
			yield(nil, err)
		}
	}
}

// Dump returns the dump command.
func Dump() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dump",
		Short: "Print the records in a data directory or a backup",
		Long: `Print the records in a data directory or a backup: the seq, time, kind, client,
input and outputs of each, with tabs between. Bytes that are not plain text are
quoted. At a damaged record it stops, and exits with 1.

It changes nothing in --dir, whose node may be running.`,
		Example: `  seqnode dump --dir data/node1
  seqnode dump --dir data/node1 --from 1000 --limit 10 --json`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	dir := flags.String("dir", "", "the data `directory` or backup to read; of a dev cluster, node1 is read")
	from := flags.Uint64("from", 0, "start at this `seq` (default: the oldest that is kept)")
	limit := flags.Uint64("limit", 0, "stop after this many records")
	asJSON := flags.Bool("json", false, "print JSON Lines")
	require(cmd, "dir")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		out := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
		write := record.NewJSONWriter(out).Write
		if !*asJSON {
			var r record.Record
			write = func(raw []byte) error {
				if err := r.Decode(raw); err != nil {
					return err
				}
				return show.Record(out, &r)
			}
		}
		each := func(frames record.Frames) error {
			for f := range frames.All() {
				if err := write(f.Raw()); err != nil {
					return err
				}
			}
			return out.Flush()
		}
		s, err := Job(func(e env.Env, done func(datadir.Summary, error)) {
			datadir.Scan(e, realnet.SourceDir, *from, *limit, each, done)
		}).between(cmd.Context(), *dir, "")
		warnUnfinished(cmd, s)
		return err
	}
	return cmd
}
