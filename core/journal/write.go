package journal

import (
	"errors"
	"fmt"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/diskio"
)

const (
	// A write is followed by a pause, so that a busy journal makes few and large
	// ones. The pause ends early when a large one is ready.
	writePause    = 2 * time.Millisecond
	largeWrite    = 1 << 20
	fullDiskRetry = 250 * time.Millisecond
)

// tail is the end of the journal that is being written. Restart puts a new one
// in its place, so a write that is in flight then changes nothing that counts.
type tail struct {
	backlog      []record.Frames
	backlogBytes int

	segment  *segment
	file     env.File // nil until the segment has one
	size     int64
	written  record.Position
	unsynced int64
}

func (j *Journal) wake() {
	if !j.busy {
		j.flusher.Request()
	}
}

// work starts the most urgent change to the files.
func (j *Journal) work() {
	t := j.tail
	syncDue := len(j.syncs) > 0 && j.syncs[0].through <= t.written.Seq
	switch {
	case j.busy:
	case len(j.chores) > 0:
		chore := j.chores[0]
		j.busy, j.chores = true, j.chores[1:]
		chore(j.idle)
	case t.unsynced > 0 && (syncDue || t.unsynced >= diskio.PaceBytes || j.segmentEnded()):
		j.sync(t)
	case syncDue:
		done := j.syncs[0].done
		j.syncs = j.syncs[1:]
		j.wake()
		done()
	case len(t.backlog) == 0:
	case j.env.Now() < j.quiet && (j.full || len(j.syncs) == 0 && t.backlogBytes < largeWrite):
		j.timer.Reset(j.quiet - j.env.Now())
	case t.file == nil || j.segmentEnded():
		j.roll(t)
	default:
		j.write(t)
	}
}

func (j *Journal) idle() {
	j.busy = false
	j.work()
}

func (j *Journal) segmentEnded() bool { return j.tail.size >= int64(j.opts.SegmentBytes) }

// finish ends a change to the tail. If the disk was full, it is tried again.
func (j *Journal) finish(err error) {
	j.full = errors.Is(err, env.ErrDiskFull)
	if j.full {
		probeFull.Hit(j.env)
		j.quiet = j.env.Now() + fullDiskRetry
	} else if err != nil {
		j.stop(err)
		return
	}
	j.idle()
}

func (j *Journal) stop(err error) { j.env.Stop(fmt.Errorf("%s: %w", j.store.dir, err)) }

// roll starts a segment. The one before it has been synced, so only the newest
// can have a torn tail.
func (j *Journal) roll(t *tail) {
	j.busy = true
	st, first := j.store, t.written.Seq+1
	var file env.File
	diskio.Run(func(err error) {
		if err != nil && file != nil {
			file.Close()
		} else if err == nil {
			t.closeFile()
			t.file, t.size = file, 0
		}
		if err == nil && t == j.tail {
			if t.segment.first != first {
				st.segments = append(st.segments, &segment{first: first})
				st.remember(t.segment)
			}
			t.segment = st.newest()
			t.segment.index = newIndex(first)
		}
		j.finish(err)
	}, diskio.Open(st.disk, st.path(first, segmentSuffix), env.Create, &file), diskio.SyncDir(st.disk, st.dir))
}

func (t *tail) end() page {
	return page{end: mark{seq: t.written.Seq + 1, offset: t.size}, last: t.written}
}

func (t *tail) closeFile() {
	if t.file != nil {
		t.file.Close()
		t.file = nil
	}
}

func (j *Journal) write(t *tail) {
	j.busy, j.quiet = true, j.env.Now()+writePause
	var header []byte
	if t.size == 0 {
		header = segmentHeader(t.segment.first)
	}
	size, last := t.measure(int64(len(header)), min(int64(j.opts.SegmentBytes), t.size+largeWrite), j.store.stride)
	data := t.gather(header, size)
	t.file.WriteAt(t.size, data, func(err error) {
		if err == nil {
			t.discard(size)
			t.size, t.unsynced, t.written = t.size+int64(len(data)), t.unsynced+int64(len(data)), last
			j.cache.evict(j.opts.CacheBytes, j.tail.written.Seq)
		}
		j.finish(err)
	})
}

// measure picks the frames of the next write, up to the one that takes the
// segment to limit, and marks them in the index.
func (t *tail) measure(header, limit, stride int64) (size int, last record.Position) {
	offset := t.size + header
	for _, frames := range t.backlog {
		for f := range frames.All() {
			last = f.Position()
			t.segment.index.note(mark{seq: last.Seq, offset: offset}, stride)
			size += len(f)
			if offset += int64(len(f)); offset >= limit {
				return size, last
			}
		}
	}
	return size, last
}

// gather returns header and the first size bytes of the backlog, in one piece.
func (t *tail) gather(header []byte, size int) []byte {
	if len(header) == 0 && size <= len(t.backlog[0]) {
		return t.backlog[0][:size]
	}
	data := append(make([]byte, 0, len(header)+size), header...)
	for i := 0; size > 0; i++ {
		n := min(size, len(t.backlog[i]))
		data, size = append(data, t.backlog[i][:n]...), size-n
	}
	return data
}

func (t *tail) discard(size int) {
	t.backlogBytes -= size
	whole := 0
	for ; whole < len(t.backlog) && size >= len(t.backlog[whole]); whole++ {
		size -= len(t.backlog[whole])
	}
	left := copy(t.backlog, t.backlog[whole:])
	clear(t.backlog[left:])
	if t.backlog = t.backlog[:left]; size > 0 {
		t.backlog[0] = t.backlog[0][size:]
	}
}

func (j *Journal) sync(t *tail) {
	j.busy = true
	t.file.Sync(func(err error) {
		if err != nil {
			j.stop(fmt.Errorf("%w: %w", diskio.ErrSync, err))
			return
		}
		t.unsynced = 0
		j.saveIndex(t.segment, t.end(), j.idle)
	})
}

// saveIndex records that a segment is durable up to the end of p. It writes in
// place, so that being killed meanwhile does not lose the index. A failure costs
// only time.
func (j *Journal) saveIndex(s *segment, p page, done func()) {
	if s.dropped || s.index == nil {
		done()
		return
	}
	x, d, name := s.index, j.store.disk, j.store.path(s.first, indexSuffix)
	mode := env.ReadWrite
	if !x.stored {
		mode = env.Create
	}
	x.synced, x.syncedHash = p.end, p.last.Hash
	contents := x.encode()
	diskio.With(d, name, mode, func(f env.File, done func(error)) { f.WriteAt(0, contents, done) })(func(err error) {
		x.stored = err == nil
		done()
	})
}
