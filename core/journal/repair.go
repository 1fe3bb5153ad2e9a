package journal

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/diskio"
)

const scrubBytes = 1 << 20

// Repair durably writes a peer's copy of some records over ours. They start at
// the seq that Damaged was told, and are used as far as its segment goes. After
// done, Damaged is told again if the records that follow are bad too.
func (j *Journal) Repair(frames record.Frames, done func(error)) {
	first, err := record.ParseFrame(frames)
	if err != nil {
		done(err)
		return
	}
	j.chores = append(j.chores, func(idle func()) {
		j.repair(first.Seq(), frames, func(next uint64, err error) {
			if errors.Is(err, diskio.ErrSync) {
				j.stop(err)
				return
			}
			done(err)
			if err == nil && next >= j.First() && next <= j.tail.written.Seq {
				j.readDisk(next, scrubBytes, j.checkEnd)
			}
			idle()
		})
	})
	j.wake()
}

func (j *Journal) repair(from uint64, frames record.Frames, done func(next uint64, err error)) {
	if from < j.First() || from > j.tail.written.Seq {
		done(0, nil) // trimmed or discarded meanwhile
		return
	}
	s, through := j.store.find(from, j.tail.written.Seq)
	if from == s.first {
		j.overwrite(s, page{end: mark{seq: from}, last: record.Position{Seq: from - 1}}, through, frames, done)
		return
	}
	// The record before says where the frames go, and which hash they continue.
	j.readDisk(from-1, 1, func(before page, err error) {
		if err != nil {
			done(0, err)
			return
		}
		j.overwrite(s, before, through, frames, done)
	})
}

func (j *Journal) overwrite(s *segment, before page, through uint64, frames record.Frames, done func(uint64, error)) {
	if _, err := frames.Verify(before.last); err != nil {
		done(0, fmt.Errorf("the copy for repair: %w", err))
		return
	}
	size, next := 0, before.end.seq
	for ; size < len(frames) && next <= through; next++ {
		size += record.FrameSize(frames[size:])
	}
	pieces := [][]byte{frames[:size]}
	if before.end.offset == 0 {
		pieces = [][]byte{segmentHeader(s.first), frames[:size]}
	}
	d, name := j.store.disk, j.store.path(s.first, segmentSuffix)
	write := func(f env.File, done func(error)) { diskio.WriteSync(f, before.end.offset, pieces, done) }
	probeRepaired.Hit(j.env)
	diskio.With(d, name, env.ReadWrite, write)(func(err error) {
		if !errors.Is(err, fs.ErrNotExist) {
			done(next, err)
			return
		}
		diskio.Run(func(err error) { done(next, err) }, diskio.With(d, name, env.Create, write), diskio.SyncDir(d, j.store.dir))
	})
}

// checkEnd reads the record after a page, in case the page ended at damage.
func (j *Journal) checkEnd(p page, err error) {
	if err == nil && p.end.seq >= j.First() && p.end.seq <= j.tail.written.Seq {
		j.readDisk(p.end.seq, 1, func(page, error) {})
	}
}

// scrub checks the next piece of the journal, and goes round for ever.
func (j *Journal) scrub() {
	if j.scrubFrom < j.First() || j.scrubFrom > j.tail.written.Seq {
		j.scrubFrom = j.First()
	}
	if j.scrubFrom > j.tail.written.Seq {
		j.scrubber.Reset(j.opts.ScrubInterval)
		return
	}
	s, through := j.store.find(j.scrubFrom, j.tail.written.Seq)
	j.readDisk(j.scrubFrom, scrubBytes, func(p page, err error) {
		j.scrubber.Reset(j.opts.ScrubInterval)
		if err != nil {
			j.scrubFrom = through + 1 // damage that stays must not hide the rest
			return
		}
		j.scrubFrom = p.end.seq
		sealed := !s.dropped && s != j.tail.segment
		if _, end := j.store.find(max(s.first, j.First()), endless); sealed && p.end.seq > end && s.index != nil && s.index.synced != p.end {
			probeReindexed.Hit(j.env)
			j.chores = append(j.chores, func(idle func()) { j.saveIndex(s, p, idle) })
			j.wake()
		}
	})
}
