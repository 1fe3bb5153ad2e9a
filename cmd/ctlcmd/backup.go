package ctlcmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/cmd/internal/dircmd"
	"github.com/sequencer/sequencer/cmd/internal/show"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/datadir"
	"github.com/sequencer/sequencer/internal/cli"
)

func (s *settings) backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup DIR",
		Short: "Copy a running cluster's journal and snapshot into a new directory",
		Long: `Copy a running cluster's journal and snapshot into a new directory, with every
input that was acknowledged before the command began. It reads from the nodes,
checks what it copies, and takes the journal right.

"restore" turns a backup into a new cluster, and "seqnode replay" checks one.`,
		Example: `  seqctl backup backups/monday`,
		Args:    cobra.ExactArgs(1),
	}
	cmd.RunE = s.withClient(func(ctx context.Context, c *client.Client, _ *printer, args []string) error {
		dir := args[0]
		if dir == "" {
			return cli.Usagef("the directory has no name")
		}
		config := datadir.BackupConfig{Cluster: c.Transport(), Patience: s.options.Timeout, Progress: dircmd.Progress(cmd)}
		job := dircmd.Job(func(e env.Env, done func(datadir.Summary, error)) { datadir.Backup(e, config, done) })
		summary, err := job.Run(func(main func(env.Env)) error { return c.Run(ctx, dir, main) })
		if err != nil {
			return err
		}
		return dircmd.Report(cmd, summary, "backed up %s of cluster %s into %s", dircmd.Records(summary), show.Text(summary.Cluster), dir)
	})
	return cmd
}
