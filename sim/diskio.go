package sim

import (
	"io/fs"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim/internal/filesys"
)

// A request is a disk operation in flight, with one callback and its result.
type request struct {
	DiskOp
	parent  uint64
	mode    env.OpenMode
	dir     *filesys.Dir // to be synced
	changes int          // of dir, when the sync was issued
	late    bool         // issued on a closed file
	next    *request

	done   func(error)
	opened func(env.File, error)
	listed func([]string, error)
	read   func([]byte, error)
	sized  func(int64, error)

	handle env.File
	names  []string
	bytes  []byte
}

// A lane runs requests one after another. An open file is a lane, and each
// operation on a path has its own.
type lane struct {
	event
	file             *filesys.File
	writable, closed bool
	first, last      *request
}

// paths implements env.Disk.
type paths struct{ run *run }

// Disk implements env.Env.
func (r *run) Disk() env.Disk { return paths{r} }

func (r *run) newLane() *lane {
	l := new(lane)
	l.event = r.newEvent(l)
	return l
}

func (p paths) Open(name string, mode env.OpenMode, done func(env.File, error)) {
	op := DiskOp{Kind: OpOpen, Path: name}
	if mode == env.Create {
		op.Kind, op.Grows = OpCreate, true
	}
	q := p.run.newLane().issue(op)
	q.mode, q.opened = mode, done
}

func (p paths) List(dir string, done func([]string, error)) {
	p.run.newLane().issue(DiskOp{Kind: OpList, Path: dir}).listed = done
}

func (p paths) MakeDir(dir string, done func(error)) {
	_, err := p.run.proc.disk.root.Dir(dir)
	p.run.newLane().issue(DiskOp{Kind: OpMakeDir, Path: dir, Grows: err != nil}).done = done
}

func (p paths) Rename(from, to string, done func(error)) {
	p.run.newLane().issue(DiskOp{Kind: OpRename, Path: from, To: to}).done = done
}

func (p paths) Remove(name string, done func(error)) {
	p.run.newLane().issue(DiskOp{Kind: OpRemove, Path: name}).done = done
}

func (p paths) SyncDir(dir string, done func(error)) {
	q := p.run.newLane().issue(DiskOp{Kind: OpSyncDir, Path: dir})
	q.done = done
	if q.dir, q.Err = p.run.proc.disk.root.Dir(dir); q.Err == nil {
		q.changes = q.dir.Changes()
	}
}

func (l *lane) ReadAt(offset int64, length int, done func([]byte, error)) {
	l.issue(DiskOp{Kind: OpRead, Offset: offset, Length: length}).read = done
}

func (l *lane) WriteAt(offset int64, data []byte, done func(error)) {
	l.issue(DiskOp{Kind: OpWrite, Offset: offset, Length: len(data), Data: data}).done = done
}

func (l *lane) Size(done func(int64, error)) { l.issue(DiskOp{Kind: OpSize}).sized = done }

func (l *lane) Truncate(size int64, done func(error)) {
	l.issue(DiskOp{Kind: OpTruncate, Offset: size}).done = done
}

func (l *lane) Sync(done func(error)) { l.issue(DiskOp{Kind: OpSync}).done = done }

func (l *lane) Close() { l.closed = true }

func (l *lane) issue(op DiskOp) *request {
	w := l.run.world
	q := w.requests.get()
	*q = request{DiskOp: op, parent: w.step, late: l.closed}
	q.Process = l.proc
	switch {
	case l.run.dead:
	case l.last != nil:
		l.last.next, l.last = q, q
	default:
		l.first, l.last = q, q
		l.run.lanes = append(l.run.lanes, l)
		l.begin()
	}
	return q
}

// begin draws the duration of the first request.
func (l *lane) begin() {
	w, d := l.run.world, l.proc.disk
	mean := w.Config.DiskLatency
	if l.first.isSync() {
		mean = w.Config.SyncLatency
	}
	for _, extra := range d.slowdowns {
		mean += *extra
	}
	if d.luck.below(32) == 0 {
		mean *= 8
	}
	w.queue.arm(&l.event, w.in(d.luck.around(mean)))
}

func (q *request) isSync() bool { return q.Kind == OpSync || q.Kind == OpSyncDir }

func (l *lane) fire() {
	r, w, d := l.run, l.run.world, l.proc.disk
	if d.stalls > 0 {
		d.stalled = append(d.stalled, &l.event)
		return
	}
	q := l.first
	if l.first = q.next; l.first != nil {
		l.begin()
	} else {
		l.last = nil
		i := slices.Index(r.lanes, l)
		r.lanes = slices.Delete(r.lanes, i, i+1)
	}
	kind := KindDisk
	if q.isSync() {
		kind = KindSync
	}
	w.beginStep(l.proc, kind, xxhash.Sum64(q.Data)+xxhash.Sum64String(q.Path)+uint64(q.Offset))
	l.perform(q)
	if q.Err != nil || q.Kind == OpRead {
		w.Record(q.bytes)
	}
	if w.Tracing() {
		w.traceStep(Event{Kind: kind, Parent: q.parent, Text: q.String()})
	}
	d.announce(q)
	if !r.dead {
		q.complete()
	}
	w.requests.put(q)
}

func (l *lane) pending() string { return "disk " + string(l.first.Kind) }

func (d *Disk) announce(q *request) {
	for _, watch := range d.watchers {
		(*watch)(q.DiskOp)
	}
}

func (q *request) complete() {
	err := q.Err
	if err != nil {
		err = &fs.PathError{Op: string(q.Kind), Path: q.Path, Err: err}
	}
	switch {
	case q.opened != nil:
		q.opened(q.handle, err)
	case q.listed != nil:
		q.listed(q.names, err)
	case q.read != nil:
		q.read(q.bytes, err)
	case q.sized != nil:
		q.sized(q.Offset, err)
	default:
		q.done(err)
	}
}

// abandonRequests lets some of the requests of an ended run take effect untold.
func (r *run) abandonRequests(exit Exit) {
	d := r.proc.disk
	clean := exit == Exit{Cause: Stopped}
	for _, l := range r.lanes {
		for q := l.first; q != nil && d.stalls == 0 && (clean || d.luck.below(2) == 0); q = q.next {
			if !clean && q.isSync() {
				break
			}
			if !clean && q.Kind == OpWrite && d.luck.below(2) == 0 {
				q.Data, q.next = d.tear(q.Offset, q.Data), nil
				q.Length = len(q.Data)
			}
			l.perform(q)
			d.announce(q)
		}
	}
	r.lanes = nil
}

// tear returns the part of a write that precedes some sector boundary.
func (d *Disk) tear(offset int64, data []byte) []byte {
	end := (offset + int64(d.luck.below(len(data)))) / env.SectorSize * env.SectorSize
	return data[:max(0, end-offset)]
}

func (l *lane) perform(q *request) {
	d, f := l.proc.disk, l.file
	if q.Kind.Mutates() {
		d.mutations++
	}
	if f != nil {
		l.prepare(q)
	}
	if q.Err != nil {
		return
	}
	switch mishap := d.mishap(q.DiskOp); {
	case mishap == Misdirected:
		d.misdirect(f, q)
	case mishap != NoMishap:
		d.fail(f, q, mishap)
	case f != nil:
		performOnFile(f, q)
	default:
		l.performOnPath(q)
	}
}

// prepare fills in what depends on the file, and refuses what is invalid.
func (l *lane) prepare(q *request) {
	f := l.file
	q.Path = f.Path
	changes := q.Kind == OpWrite || q.Kind == OpTruncate
	q.Grows = changes && q.Offset+int64(q.Length) > f.Size()
	switch {
	case q.late:
		q.Err = fs.ErrClosed
	case q.Offset < 0 || q.Length < 0:
		q.Err = fs.ErrInvalid
	case changes && !l.writable:
		q.Err = fs.ErrPermission
	case q.Kind == OpSync:
		from, to := f.Unsynced()
		q.Offset, q.Length = from, int(to-from)
	}
}

func (d *Disk) mishap(op DiskOp) Mishap {
	for _, decide := range d.injectors {
		switch m := (*decide)(op); {
		case m == IOError, m == NoSpace && op.Grows, m == Misdirected && op.Kind == OpWrite:
			return m
		}
	}
	return NoMishap
}

func (d *Disk) fail(f *filesys.File, q *request, mishap Mishap) {
	q.Err = env.ErrIO
	if mishap == NoSpace {
		q.Err = env.ErrDiskFull
	}
	switch q.Kind {
	case OpWrite:
		f.Write(q.Offset, d.tear(q.Offset, q.Data))
	case OpSync:
		f.FailSync(d.rand)
	}
}

func (d *Disk) misdirect(f *filesys.File, q *request) {
	if q.Grows {
		f.Truncate(q.Offset + int64(q.Length))
	}
	// Any sector but its own. Past the end, the write would be lost without trace.
	sector := int64(d.luck.below(max(int(f.Size()/env.SectorSize)-1, 1)))
	if sector >= q.Offset/env.SectorSize {
		sector++
	}
	f.Overwrite(sector*env.SectorSize+q.Offset%env.SectorSize, q.Data)
}

func performOnFile(f *filesys.File, q *request) {
	switch q.Kind {
	case OpRead:
		q.bytes = f.Read(q.Offset, q.Length)
	case OpWrite:
		f.Write(q.Offset, q.Data)
	case OpSize:
		q.Offset = f.Size()
	case OpTruncate:
		f.Truncate(q.Offset)
	case OpSync:
		f.Sync()
	}
}

func (l *lane) performOnPath(q *request) {
	root := l.proc.disk.root
	var f *filesys.File
	switch q.Kind {
	case OpOpen:
		f, q.Err = root.File(q.Path, false)
	case OpCreate:
		f, q.Err = root.Create(q.Path)
	case OpList:
		if q.dir, q.Err = root.Dir(q.Path); q.Err == nil {
			q.names = q.dir.Names()
		}
	case OpMakeDir:
		q.Err = root.MakeDir(q.Path)
	case OpRename:
		q.Err = root.Rename(q.Path, q.To)
	case OpRemove:
		q.Err = root.Remove(q.Path)
	case OpSyncDir:
		q.dir.Sync(q.changes)
	}
	if f != nil { // the lane that opened a file goes on as its handle
		l.file, l.writable, q.handle = f, q.mode != env.ReadOnly, l
	}
}
