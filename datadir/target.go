package datadir

import (
	"fmt"
	"slices"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/journal"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/core/snapshot"
	"github.com/sequencer/sequencer/internal/diskio"
)

// target is the root of the process's disk, which a job fills.
type target struct {
	env     env.Env
	journal *journal.Journal
}

// claim refuses a directory that has any of our files.
func (t *target) claim(done func(error)) {
	t.env.Disk().List(".", func(names []string, err error) {
		for _, ours := range [...]string{node.IdentityFile, node.JournalDir, node.SnapshotDir, node.WALDir, manifestFile} {
			if err == nil && slices.Contains(names, ours) {
				err = fmt.Errorf("the directory to write is not empty: it has %q", ours)
			}
		}
		done(err)
	})
}

// begin makes a journal that starts at a seq.
func (t *target) begin(first uint64, done func(error)) {
	const never = 1 << 60
	journal.Open(t.env, node.JournalDir, journal.Options{CacheBytes: 1, ScrubInterval: never}, func(j *journal.Journal, err error) {
		if t.journal = j; err != nil {
			done(err)
			return
		}
		t.await(func(finished func()) { j.Restart(first-1, finished) }, done)
	})
}

// append calls done when there is room for more.
func (t *target) append(frames record.Frames, last record.Position, done func(error)) {
	const maxBacklog = 16 << 20
	if t.journal.Append(frames, last); t.journal.Backlog() > maxBacklog {
		t.sync(done)
		return
	}
	done(nil)
}

func (t *target) sync(done func(error)) { t.await(t.journal.Sync, done) }

// await gives up on a full disk, which a journal would wait out.
func (t *target) await(start func(finished func()), done func(error)) {
	const poll = 100 * time.Millisecond
	var watch env.Timer
	failed := false
	watch = env.After(t.env, poll, func() {
		if failed = t.journal.Full(); failed {
			done(env.ErrDiskFull)
			return
		}
		watch.Reset(poll)
	})
	start(func() {
		if watch.Stop(); !failed {
			done(nil)
		}
	})
}

func (t *target) saveSnapshot(image snapshot.Image, done func(error)) {
	save := func(done func(error)) { snapshot.Save(t.env, node.SnapshotDir, image, done) }
	diskio.Run(done, diskio.MakeDir(t.env.Disk(), node.SnapshotDir), save)
}
