package journal

import (
	"cmp"
	"fmt"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
)

// A Reader reads a journal that another process may be writing, trimming or
// recovering. It changes nothing and keeps no file open. Reads may overlap.
type Reader struct{ store *store }

// NewReader returns a Reader of the journal in dir.
func NewReader(d env.Disk, dir string) *Reader {
	return &Reader{store: &store{disk: d, dir: dir, stride: maxStride}}
}

// Read returns intact frames, starting at from: at least one, and more only
// within maxBytes. It returns none if that record has not been written yet. The
// error is ErrTrimmed, ErrDamaged, the refusal of a newer version, fs.ErrNotExist
// for a missing directory, or transient.
func (r *Reader) Read(from uint64, maxBytes int, done func(record.Frames, error)) {
	r.read(from, maxBytes, func(p page, err error) { done(p.frames, err) })
}

// Extent is what a journal's files hold.
type Extent struct {
	First, Last uint64
	// Unfinished counts the bytes after the last record. They are a write that
	// is under way or was torn, or else damage to what was never known to be synced.
	Unfinished int64
}

// Extent finds the journal's ends. It reads little more than the unsynced tail.
func (r *Reader) Extent(done func(Extent, error)) {
	st := r.store
	var walk func(from uint64)
	walk = func(from uint64) {
		r.read(from, scrubBytes, func(p page, err error) {
			if len(p.frames) > 0 {
				walk(p.end.seq)
				return
			}
			done(Extent{First: st.first, Last: from - 1, Unfinished: max(p.size-p.end.offset, 0)}, err)
		})
	}
	r.list(func(err error) {
		if err != nil {
			done(Extent{}, err)
			return
		}
		st.newest().index = nil
		st.loadIndex(st.newest(), func(x *index, err error) {
			if err != nil {
				done(Extent{}, err)
				return
			}
			walk(x.synced.seq)
		})
	})
}

func (r *Reader) list(done func(error)) {
	r.store.disk.List(r.store.dir, func(names []string, err error) {
		if err != nil {
			done(fmt.Errorf("%s: %w", r.store.dir, err))
			return
		}
		r.store.adopt(names)
		done(nil)
	})
}

// read trusts what it knows of the files as long as that yields records.
func (r *Reader) read(from uint64, maxBytes int, done func(page, error)) {
	st := r.store
	if len(st.segments) == 0 || from < st.first {
		r.reread(from, maxBytes, done)
		return
	}
	s, through := st.find(from, endless)
	st.read(s, query{from, through, maxBytes}, func(p page, err error) {
		switch {
		case err != nil || len(p.frames) > 0:
			done(p, err)
		case through == endless && p.end.seq == from && p.end.offset == p.size && p.size > 0:
			r.readIfMoved(s, p, maxBytes, done)
		default:
			r.reread(from, maxBytes, done)
		}
	})
}

// readIfMoved follows a read that came to the clean end of the newest segment.
func (r *Reader) readIfMoved(s *segment, end page, maxBytes int, done func(page, error)) {
	r.list(func(err error) {
		if err != nil || r.store.newest() == s && (s.index == nil || end.end.seq >= s.index.synced.seq) {
			done(end, err)
			return
		}
		r.reread(end.end.seq, maxBytes, done)
	})
}

// reread starts afresh. It calls something damage only if the files promised the
// record before the read, and still have the same names after it.
func (r *Reader) reread(from uint64, maxBytes int, done func(page, error)) {
	st := r.store
	r.list(func(err error) {
		if err == nil && from < st.first {
			err = st.trimmed(from)
		}
		if err != nil {
			done(page{}, err)
			return
		}
		s, through := st.find(from, endless)
		s.index = nil
		st.read(s, query{from, through, maxBytes}, func(p page, err error) {
			promised := through != endless || s.index != nil && p.end.seq < s.index.synced.seq
			if err != nil || len(p.frames) > 0 || !promised {
				done(p, err)
				return
			}
			r.list(func(err error) {
				if err == nil && !st.stillHas(s, from, through) {
					r.reread(from, maxBytes, done)
					return
				}
				done(page{}, cmp.Or(err, st.damage(s, p.end.seq)))
			})
		})
	})
}

func (st *store) stillHas(s *segment, from, through uint64) bool {
	if from < st.first {
		return false
	}
	now, end := st.find(from, endless)
	return now == s && end == through
}
