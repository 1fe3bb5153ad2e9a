package datadir

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/core/snapshot"
	"github.com/sequencer/sequencer/internal/diskio"
	"github.com/sequencer/sequencer/transport/wire"
)

// RestoreConfig says what to restore.
type RestoreConfig struct {
	// Source is a backup, or a data directory, which may be damaged.
	Source string
	// Apps is as in ReplayConfig.
	Apps []machine.App
	// Cluster is the id of the new cluster. It must not be the old one's: the two
	// will give the same seqs to different inputs.
	Cluster string
	// Through, unless it is zero, gives up the records after this seq.
	Through uint64
	// After gives up the records up to this seq, as a trim does. The state then
	// comes from the snapshot.
	After uint64
	// Progress, if set, is told how far the job is.
	Progress func(seq, last uint64)
}

// Restore makes the data directory for the lowest founder of a new cluster. It
// checks every record, and replays those after the snapshot. What a node's journal
// lacks at its end, it derives from the WAL. Client sessions and idempotency keys
// are left behind. A node refuses the directory unless Restore has finished.
// A *journal.DamageError says what Through or After must leave out.
func Restore(e env.Env, c RestoreConfig, done func(Summary, error)) {
	r := newReplay(e, c.Source, c.Apps, c.Progress)
	r.target = &target{env: e}
	openLog := func(done func(error)) { r.openLog(e, c.Through, done) }
	check := func(done func(error)) { done(r.bound(c)) }
	mark := func(done func(error)) { node.MarkRestored(e, c.Cluster, r.App, done) }
	seed := func(done func(error)) {
		noSessions := func(io.Writer) error { return nil }
		image, err := snapshot.Encode(snapshot.Meta{Journal: r.replayer.at}, noSessions, r.replayer.runner.Snapshot())
		if err != nil {
			done(err)
			return
		}
		r.target.saveSnapshot(image, done)
	}
	diskio.Run(func(err error) {
		r.Cluster = c.Cluster
		done(r.Summary, err)
	}, r.open, r.loadSnapshot, r.measure, openLog, check, r.prepare, r.target.claim, mark, r.run, seed)
}

// bound settles the last record to restore, or says why nothing should be.
func (r *replay) bound(c RestoreConfig) error {
	r.First = max(r.First, min(c.After, r.Last)+1)
	switch {
	case c.Cluster == "" || len(c.Cluster) > wire.MaxNameBytes:
		return fmt.Errorf("the new cluster id must have from 1 to %d bytes", wire.MaxNameBytes)
	case c.Cluster == r.Cluster:
		return fmt.Errorf("the source is of cluster %q: the restored cluster needs another id", r.Cluster)
	case !r.IsBackup && r.Cluster == "" && !slices.Contains(r.names, node.WALDir):
		return errors.New("the source is a backup that was never finished")
	case c.After > r.snapshot.Meta.Journal.Seq:
		return fmt.Errorf("the records after seq %d are needed to rebuild the state", r.snapshot.Meta.Journal.Seq)
	case c.Through > r.Last && r.salvage == nil || c.Through != 0 && c.Through < r.First:
		return notInJournal(c.Through, r.First, r.Last)
	case c.Through == 0 && (r.snapshot.Meta.Journal.Seq > r.Last || r.Unfinished > 0 && r.salvage == nil):
		return damageAt(r.Last + 1)
	case c.Through != 0 && c.Through < r.Last:
		r.Last, r.Hash, r.Unfinished = c.Through, 0, 0
	}
	return nil
}

func notInJournal(seq, first, last uint64) error {
	return fmt.Errorf("seq %d is not in the journal, which goes from %d to %d", seq, first, last)
}
