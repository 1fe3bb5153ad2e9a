package dircmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/cmd/internal/show"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/journal"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/datadir"
	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/realnet"
)

// Restore returns the restore command, for the program of that name.
func Restore(program string, apps []machine.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore",
		Short: "Seed a new cluster from a backup, or from what is left of a node",
		Long: `Seed a new cluster from a backup, or from a data directory that may be damaged.
Every record is checked, and those after the snapshot are replayed.

Give --dir to the founder with the lowest id, and empty directories to the others.
The new cluster has a new id, so that no client, gateway or signer takes it for the
old one. Client sessions and idempotency keys do not carry over.

A data directory's write-ahead log supplies the newest records that its journal
lacks, which may include inputs that were never acknowledged. One node of several
may not have had the last inputs: restore each, and take the one that goes furthest.`,
		Example: "  " + program + " restore --from backups/monday --dir data/node1 --cluster ledger-2\n  " +
			program + " restore --from broken/node1 --through 41999 --dir data/node1 --cluster ledger-2",
		Args: cobra.NoArgs,
	}
	flags, config := cmd.Flags(), datadir.RestoreConfig{Source: realnet.SourceDir, Progress: Progress(cmd)}
	from := flags.String("from", "", "the backup or data `directory` to read")
	dir := flags.String("dir", "", "the new data `directory`")
	flags.StringVar(&config.Cluster, "cluster", "", "the new cluster's `id`, which must never have been used")
	flags.Uint64Var(&config.Through, "through", 0, "give up the records after this `seq`")
	flags.Uint64Var(&config.After, "after", 0, "give up the records up to this `seq`, as a trim does; the state stays whole")
	flags.Bool("json", false, "print the result as JSON")
	chosenApps := addAppFlag(cmd, apps)
	require(cmd, "from", "dir", "cluster")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if config.Apps, err = chosenApps(); err != nil {
			return err
		}
		if *dir == "" || flags.Changed("through") && config.Through == 0 {
			return cli.Usagef("--dir needs a name, and --through a seq from 1 on")
		}
		s, err := Job(func(e env.Env, done func(datadir.Summary, error)) { datadir.Restore(e, config, done) }).between(cmd.Context(), *from, *dir)
		if err != nil {
			return withWaysOn(explain(cmd, err), s, *dir)
		}
		if s.Salvaged > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "the records from seq %d on come from the write-ahead log\n", s.Last-s.Salvaged+1)
		}
		switch {
		case s.IsBackup || config.Through != 0:
		case s.LogUnused != nil:
			fmt.Fprintf(cmd.ErrOrStderr(), "acknowledged inputs after seq %d may be lost, since the write-ahead log cannot be used: %v\n", s.Last, s.LogUnused)
		default:
			fmt.Fprintf(cmd.ErrOrStderr(), "if the old cluster had other nodes, they may have acknowledged inputs after seq %d\n", s.Last)
		}
		return Report(cmd, s, "restored %s into %s, for the founder with the lowest id of cluster %s", Records(s), *dir, show.Text(s.Cluster))
	}
	return cmd
}

// withWaysOn adds to an error what can be given up to get past it.
func withWaysOn(err error, s datadir.Summary, dir string) error {
	seq := firstLost(err)
	if seq > 0 && seq <= s.Snapshot {
		err = fmt.Errorf("%w\nto keep the state and give up the old records, empty %s and add --after %d", err, dir, s.Snapshot)
	}
	if seq > max(s.First, 1) && (s.First == 1 || seq > s.Snapshot) {
		err = fmt.Errorf("%w\nto give up that record and all after it, empty %s and add --through %d", err, dir, seq-1)
	}
	return err
}

// firstLost is the seq that an error blames, or zero.
func firstLost(err error) uint64 {
	if damage, ok := errors.AsType[*journal.DamageError](err); ok {
		return damage.Seq
	}
	if panicked, ok := errors.AsType[*machine.PanicError](err); ok {
		return panicked.Seq
	}
	if d, ok := errors.AsType[*datadir.Divergence](err); ok {
		return d.Recorded.Seq
	}
	return 0
}
