package journal

import (
	"errors"
	"path"
	"slices"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/diskio"
)

// Trim removes the segments that have only records before a seq. First moves at
// once. A crash before a later Sync is done may bring them back.
func (j *Journal) Trim(before uint64) {
	st := j.store
	n := st.count(min(before, j.tail.written.Seq)) - 1
	if n <= 0 {
		return
	}
	probeTrimmed.Hit(j.env)
	st.drop(n)
	first := st.segments[0].first
	st.first = first
	j.addChore(func() {}, j.moveMarker(first), j.removeFiles(func(seq uint64) bool { return seq < first }))
}

// Restart discards every record. The next one is after+1, and Last has no hash
// until then. Done is called when that is durable; a crash before may leave any
// part of the old records.
func (j *Journal) Restart(after uint64, done func()) {
	st, old := j.store, j.tail
	st.drop(len(st.segments))
	st.first, j.last, j.cache = after+1, record.Position{Seq: after}, cache{}
	st.segments = append(st.segments, &segment{first: st.first})
	j.tail = &tail{segment: st.newest(), written: j.last}
	for i := range j.syncs {
		j.syncs[i].through = 0
	}
	closeOld := func(done func(error)) {
		old.closeFile()
		done(nil)
	}
	j.addChore(done, closeOld, j.removeFiles(func(uint64) bool { return true }), diskio.SyncDir(st.disk, st.dir), j.moveMarker(st.first))
}

// addChore queues steps that can be repeated, as they are while the disk is full.
func (j *Journal) addChore(done func(), steps ...diskio.Step) {
	var chore func(idle func())
	chore = func(idle func()) {
		diskio.Run(func(err error) {
			switch j.full = errors.Is(err, env.ErrDiskFull); {
			case j.full:
				env.After(j.env, fullDiskRetry, func() { chore(idle) })
			case err != nil:
				j.stop(err)
			default:
				done()
				idle()
			}
		}, steps...)
	}
	j.chores = append(j.chores, chore)
	j.wake()
}

func (j *Journal) moveMarker(first uint64) diskio.Step {
	st := j.store
	return func(done func(error)) {
		if first == j.marked {
			done(nil)
			return
		}
		st.disk.Rename(st.path(j.marked, markerSuffix), st.path(first, markerSuffix), func(err error) {
			if err != nil {
				done(err)
				return
			}
			j.marked = first
			diskio.SyncDir(st.disk, st.dir)(done)
		})
	}
}

// removeFiles removes the segments and indexes that are named after some seqs.
func (j *Journal) removeFiles(unwanted func(seq uint64) bool) diskio.Step {
	st := j.store
	return func(done func(error)) {
		st.disk.List(st.dir, func(names []string, err error) {
			if err != nil {
				done(err)
				return
			}
			diskio.Run(done, st.removals(names, unwanted)...)
		})
	}
}

// removals go in an order that shows Readers a shrinking journal, not a damaged one.
func (st *store) removals(names []string, unwanted func(seq uint64) bool) (steps []diskio.Step) {
	for _, kind := range [...]string{indexSuffix, segmentSuffix} {
		for _, name := range slices.Backward(names) {
			if seq, suffix := parseName(name); suffix == kind && unwanted(seq) {
				steps = append(steps, diskio.Remove(st.disk, path.Join(st.dir, name)))
			}
		}
	}
	return steps
}
