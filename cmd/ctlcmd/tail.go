package ctlcmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/cmd/internal/show"
	"github.com/sequencer/sequencer/core/record"
)

type tail struct {
	from, last, limit uint64
	follow, fromGiven bool
}

func (s *settings) tailCommand() *cobra.Command {
	var t tail
	cmd := &cobra.Command{
		Use:   "tail",
		Short: "Print the journal's records",
		Long: `Print the journal's last records, or those from a seq on: the seq, time, kind,
client, input and outputs of each, with tabs between. Bytes that are not plain text
are quoted. It reads from nodes or relays, and takes the journal right.`,
		Example: `  seqctl tail
  seqctl tail --follow
  seqctl tail --from 1 --json > journal.jsonl`,
		Args: cobra.NoArgs,
		RunE: s.withClient(t.run),
	}
	flags := cmd.Flags()
	flags.Uint64Var(&t.from, "from", 0, "start at this `seq`, or with 0 at the oldest that is kept")
	flags.Uint64VarP(&t.last, "last", "n", 10, "start this many records before the end")
	flags.Uint64Var(&t.limit, "limit", 0, "stop after this many records")
	flags.BoolVarP(&t.follow, "follow", "f", false, "wait for new records, until interrupted")
	cmd.MarkFlagsMutuallyExclusive("from", "last")
	cmd.PreRun = func(cmd *cobra.Command, _ []string) { t.fromGiven = cmd.Flags().Changed("from") }
	return cmd
}

func (t *tail) run(ctx context.Context, c *client.Client, out *printer, _ []string) error {
	if !t.fromGiven {
		first, last, err := c.Bounds(ctx)
		if err != nil {
			return err
		}
		t.from = max(first, last+1-min(last, t.last))
	}
	records := c.Records
	if t.follow {
		records = c.Follow
	}
	printed, lines := uint64(0), record.NewJSONWriter(out)
	for r, err := range records(ctx, t.from) {
		if t.follow && ctx.Err() != nil {
			return nil
		}
		if err == nil && out.json != nil {
			err = lines.Write(r.Raw)
		} else if err == nil {
			err = show.Record(out.Writer, &r.Record)
		}
		if err == nil && t.follow {
			err = out.Flush()
		}
		if printed++; err != nil || printed == t.limit {
			return err
		}
	}
	return nil
}
