package datadir

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"path"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/journal"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/core/wal"
)

// A salvage goes on from where a node's journal ends or is damaged. A node syncs
// only its WAL before it acknowledges, so that may be all that has the last inputs.
type salvage struct {
	*node.Salvage
	through uint64
}

// openLog prepares the salvage, or notes why there can be none.
func (r *replay) openLog(e env.Env, through uint64, done func(error)) {
	app, err := r.app(r.apps)
	if err != nil || r.IsBackup {
		done(err)
		return
	}
	if r.unusable != nil {
		r.LogUnused = r.unusable
		done(nil)
		return
	}
	wal.Peek(r.disk, path.Join(r.dir, node.WALDir), func(log wal.Recovered, err error) {
		var from *node.Salvage
		if err == nil {
			from, err = node.NewSalvage(e, app, r.image, log)
		}
		if err == nil {
			r.salvage = &salvage{from, cmp.Or(through, math.MaxUint64)}
		} else if errors.Is(err, wal.ErrDamaged) || errors.Is(err, fs.ErrNotExist) {
			r.LogUnused, err = err, nil
		}
		done(err)
	})
}

// extend follows the replay of the journal, which ended with journalErr.
func (r *replay) extend(journalErr error, done func(error)) {
	if r.salvage == nil || journalErr != nil && !errors.Is(journalErr, journal.ErrDamaged) {
		done(journalErr)
		return
	}
	intact := r.replayer.at.Seq
	r.replayLog(func(err error) {
		switch last := r.replayer.at.Seq; {
		case err != nil:
		case last == intact && journalErr != nil:
			err = journalErr
		case last < r.Last || last == intact && r.Unfinished > 0 && last < r.salvage.through:
			err = damageAt(last + 1)
		case last < r.salvage.through && r.salvage.through != math.MaxUint64:
			err = notInJournal(r.salvage.through, r.First, last)
		default:
			r.Last, r.Salvaged, r.Unfinished = last, last-intact, 0
		}
		done(err)
	})
}

// replayLog replays the WAL's records after those replayed so far. It leaves
// them if they are not of this journal, as those of a deposed leader may not be.
func (r *replay) replayLog(done func(error)) {
	for r.replayer.at.Seq < r.salvage.through {
		frames, failed := r.salvage.Next()
		_, fresh, _ := frames.Cut(r.replayer.at.Seq)
		fresh, _, _ = fresh.Cut(r.salvage.through)
		if _, err := fresh.Verify(r.replayer.at); err != nil {
			break
		}
		if len(fresh) > 0 {
			// Through the loop, or the stack would grow with the log.
			r.page(fresh, func(err error) {
				if err != nil {
					done(err)
					return
				}
				env.After(r.target.env, 0, func() { r.replayLog(done) })
			})
			return
		}
		if failed != nil || len(frames) == 0 {
			done(failed)
			return
		}
	}
	done(nil)
}
