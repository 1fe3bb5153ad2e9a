package journal

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/diskio"
	"github.com/sequencer/sequencer/internal/format"
)

// Open opens the journal in dir, or makes an empty one. It reads only what may
// not have been synced, keeps the intact prefix of that, and makes it durable.
// Damage is not an error: it shortens the journal, or is left to Read and to the
// scrub. The error is the refusal of a newer version, or else transient.
func Open(e env.Env, dir string, o Options, done func(*Journal, error)) {
	const marksPerSmallSegment = 4
	o = o.withDefaults()
	d := e.Disk()
	st := &store{disk: d, dir: dir, stride: int64(min(o.SegmentBytes/marksPerSmallSegment+1, maxStride))}
	j := &Journal{env: e, opts: o, store: st}
	var names []string
	adopt := func(done func(error)) {
		marked := st.adopt(names)
		if j.marked = st.first; marked {
			done(nil)
			return
		}
		empty := func(_ env.File, done func(error)) { done(nil) }
		diskio.With(d, st.path(st.first, markerSuffix), env.Create, empty)(done)
	}
	tidy := func(done func(error)) {
		outside := func(seq uint64) bool { return seq < st.first || seq > j.tail.written.Seq }
		diskio.Run(done, append(st.removals(names, outside), diskio.SyncDir(d, dir))...)
	}
	diskio.Run(func(err error) {
		if err != nil {
			if j.tail != nil {
				j.tail.closeFile()
			}
			done(nil, fmt.Errorf("%s: %w", dir, err))
			return
		}
		j.last = j.tail.written
		j.flusher, j.timer, j.scrubber = env.NewFlusher(e, j.work), e.NewTimer(j.work), e.NewTimer(j.scrub)
		// Starting anywhere gets every segment checked, however often we restart.
		j.scrubFrom = st.segments[e.Rand().IntN(len(st.segments))].first
		j.scrubber.Reset(o.ScrubInterval)
		done(j, nil)
	}, diskio.MakeDir(d, dir), diskio.List(d, dir, &names), adopt, diskio.SyncDir(d, dir), j.recoverTail, tidy)
}

// recoverTail finds the newest segment that has a record, and its end.
func (j *Journal) recoverTail(done func(error)) {
	st := j.store
	s := st.newest()
	t := &tail{segment: s, written: record.Position{Seq: s.first - 1}}
	j.tail = t
	load := func(done func(error)) { st.loadIndex(s, func(_ *index, err error) { done(err) }) }
	diskio.Run(func(err error) {
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		if err != nil || t.written.Seq >= s.first {
			done(err)
			return
		}
		t.closeFile()
		if t.size, t.unsynced, s.index = 0, 0, nil; len(st.segments) == 1 {
			done(nil)
			return
		}
		st.segments = st.segments[:len(st.segments)-1]
		j.recoverTail(done)
	}, diskio.Open(st.disk, st.path(s.first, segmentSuffix), env.ReadWrite, &t.file), load, j.restoreHeader, j.rewriteTail)
}

// restoreHeader refuses a newer version. Otherwise it writes the header, whose
// bytes follow from the name, so that damage to it costs no records.
func (j *Journal) restoreHeader(done func(error)) {
	const largestHeader = 4 << 10
	t := j.tail
	t.file.ReadAt(0, largestHeader, func(start []byte, err error) {
		if newer := checkHeader(t.segment.first, start); err == nil && format.IsNewer(newer) {
			err = newer
		}
		if err != nil {
			done(err)
			return
		}
		t.size, t.written = t.segment.index.synced.offset, t.segment.index.syncedPosition()
		t.file.WriteAt(0, segmentHeader(t.segment.first), done)
	})
}

// rewriteTail writes the intact records after the last known sync again. They
// may be in the page cache alone, and if their sync failed, then another sync
// would not write them.
func (j *Journal) rewriteTail(done func(error)) {
	t := j.tail
	j.store.read(t.segment, query{from: t.written.Seq + 1, through: endless, maxBytes: diskio.PaceBytes}, func(p page, err error) {
		if err != nil {
			done(err)
			return
		}
		if _, err := p.frames.Verify(t.written); err != nil || len(p.frames) == 0 {
			j.cutTail(p.size, done)
			return
		}
		t.size, t.written = p.end.offset, p.last
		t.unsynced += int64(len(p.frames))
		t.file.WriteAt(t.size-int64(len(p.frames)), p.frames, func(err error) {
			if err != nil {
				done(err)
				return
			}
			j.rewriteTail(done)
		})
	})
}

// cutTail durably drops what follows the last intact record.
func (j *Journal) cutTail(fileSize int64, done func(error)) {
	t := j.tail
	x := t.segment.index
	if fileSize > t.size {
		probeTornTail.Hit(j.env)
	}
	x.marks, x.recent = x.marks[:max(x.after(t.written.Seq), 1)], x.marks[0]
	diskio.Run(func(err error) {
		if err != nil || t.unsynced == 0 {
			done(err)
			return
		}
		t.unsynced = 0
		j.saveIndex(t.segment, t.end(), func() { done(nil) })
	}, func(done func(error)) { t.file.Truncate(t.size, done) }, t.file.Sync)
}
