package wal

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/diskio"
)

// Create makes an empty log, in place of whatever dir holds.
func Create(e env.Env, dir string, o Options, done func(*Log, error)) {
	l, d := newLog(e, dir, o), e.Disk()
	var names []string
	discard := func(done func(error)) {
		// Oldest first, so that a crash cannot leave an earlier state of the log.
		var steps []diskio.Step
		for _, name := range names {
			steps = append(steps, diskio.Remove(d, path.Join(dir, name)), diskio.SyncDir(d, dir))
		}
		diskio.Run(done, steps...)
	}
	diskio.Run(func(err error) {
		if err != nil {
			done(nil, fmt.Errorf("%s: %w", dir, err))
			return
		}
		l.advance()
		l.dirty = true // a log always holds a batch
		l.Sync(func() { done(l, nil) })
	}, diskio.MakeDir(d, dir), diskio.List(d, dir, &names), discard,
		func(done func(error)) { l.supply.make(1, firstSegmentSectors, done) })
}

// Open recovers the log in dir. What it returns is durable. The error is
// ErrDamaged, the refusal of a newer version, or else transient.
func Open(e env.Env, dir string, o Options, done func(*Log, Recovered, error)) {
	r := &recovery{log: newLog(e, dir, o), disk: e.Disk()}
	r.readFrom(dir)
	diskio.Run(func(err error) {
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w: %s", ErrDamaged, err.Error())
		}
		if errors.Is(err, ErrDamaged) {
			probeDamaged.Hit(e)
		}
		if err != nil {
			r.log.Close()
			done(nil, Recovered{}, fmt.Errorf("%s: %w", dir, err))
			return
		}
		if r.log.supply.file == nil {
			r.log.supply.prepare()
		}
		done(r.log, r.contents, nil)
	}, diskio.List(r.disk, dir, &r.names), r.scan, r.settle)
}

// Peek returns what Open would recover, and changes nothing.
func Peek(d env.Disk, dir string, done func(Recovered, error)) {
	r := &recovery{disk: d}
	r.readFrom(dir)
	diskio.Run(func(err error) {
		if err == nil {
			_, err = r.interpret()
		}
		done(r.contents, err)
	}, diskio.List(d, dir, &r.names), r.scan)
}

// recovery is the state of an Open.
type recovery struct {
	log      *Log
	disk     env.Disk
	read     func(number uint32, done func(pieces [][]byte, err error))
	names    []string
	segments []scanned // consecutive
	oldest   uint32    // the first one needed, once a write has told
	contents Recovered
}

func (r *recovery) readFrom(dir string) {
	r.read = func(number uint32, done func([][]byte, error)) {
		var pieces [][]byte
		diskio.ReadAll(r.disk, path.Join(dir, segmentName(number)), &pieces)(func(err error) { done(pieces, err) })
	}
}

// scan reads segments from the newest back to the oldest that is needed. Those
// before it are retired, and may be in any state.
func (r *recovery) scan(done func(error)) {
	var number uint32
	if len(r.segments) > 0 {
		number = r.segments[0].number - 1
	} else {
		for _, name := range r.names {
			if n, ok := segmentNumber(name); ok {
				number = n
			}
		}
	}
	switch {
	case number < r.oldest:
		done(nil)
		return
	case number == 0:
		done(fmt.Errorf("%w: it holds nothing", ErrDamaged))
		return
	}
	r.read(number, func(pieces [][]byte, err error) {
		var s scanned
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w: the file is missing", ErrDamaged)
		} else if err == nil {
			s, err = scanSegment(number, pieces)
		}
		if err != nil {
			done(fmt.Errorf("%s: %w", segmentName(number), err))
			return
		}
		r.segments = slices.Insert(r.segments, 0, s)
		if r.oldest == 0 && len(s.writes) > 0 {
			r.oldest = s.writes[len(s.writes)-1].oldest
		}
		r.scan(done)
	})
}

// interpret finds the contents, and the segments up to the one being written.
func (r *recovery) interpret() (live []segment, err error) {
	current, err := currentSegment(r.segments)
	if err == nil {
		r.contents, live, err = replay(r.segments[:current+1])
	}
	return live, err
}

// settle sets the log up after its last write, and makes what was read durable.
func (r *recovery) settle(done func(error)) {
	l := r.log
	live, err := r.interpret()
	if err != nil {
		done(err)
		return
	}
	l.live = live
	current := len(live) - 1
	c, at := r.contents, r.segments[current]
	l.pending = batch{state: c.State, base: c.Base, from: c.Base.Index + uint64(len(c.Entries)) + 1}
	l.terms, l.position = terms{c.Base}.replace(c.Base.Index+1, c.Entries), at.end
	if at.torn {
		probeTornTail.Hit(l.env)
	}
	steps := []diskio.Step{r.rewriteLast(current), diskio.SyncDir(r.disk, l.dir), diskio.Open(r.disk, l.path(at.number), env.ReadWrite, &l.file)}
	if current+1 < len(r.segments) {
		l.supply.next = r.segments[current+1].segment
		steps = append(steps, diskio.Open(r.disk, l.path(at.number+1), env.ReadWrite, &l.supply.file))
	}
	for _, name := range r.names {
		if n, ok := segmentNumber(name); ok && n < r.oldest || strings.HasSuffix(name, diskio.TempSuffix) {
			steps = append(steps, diskio.Remove(r.disk, path.Join(l.dir, name)))
		}
	}
	diskio.Run(done, steps...)
}

// rewriteLast repeats the last write. It may be in the page cache alone, and if
// its sync failed, then another sync would not write it.
func (r *recovery) rewriteLast(current int) diskio.Step {
	if len(r.segments[current].writes) == 0 {
		current--
	}
	s := r.segments[current]
	w := s.writes[len(s.writes)-1]
	return diskio.With(r.disk, r.log.path(s.number), env.ReadWrite, func(f env.File, done func(error)) {
		diskio.WriteSync(f, offsetOf(w.start), [][]byte{bytes.Join(w.sectors, nil)}, done)
	})
}

// currentSegment finds the first segment with room. Nothing may follow in it.
func currentSegment(segments []scanned) (int, error) {
	current := slices.IndexFunc(segments, func(s scanned) bool { return s.end < s.sectors })
	if current < 0 {
		return 0, fmt.Errorf("%w: %s is missing", ErrDamaged, segmentName(segments[len(segments)-1].number+1))
	}
	for _, later := range segments[current+1:] {
		if later.torn || len(later.writes) > 0 {
			return 0, fmt.Errorf("%w: %s ends early", ErrDamaged, segmentName(segments[current].number))
		}
	}
	return current, nil
}

// replay applies the whole batches, in order.
func replay(segments []scanned) (Recovered, []segment, error) {
	live := make([]segment, len(segments))
	var all batch
	var payload []byte
	began := -1 // where the unfinished batch did, if there is one
	for i, s := range segments {
		live[i] = s.segment
		for _, w := range s.writes {
			if w.flags&beginsBatch != 0 {
				began, payload = i, make([]byte, 0, w.length)
			}
			if began < 0 {
				continue // its beginning was compacted
			}
			if payload = w.appendPayload(payload); w.flags&endsBatch == 0 {
				continue
			}
			b, err := decodeBatch(payload)
			if err != nil {
				return Recovered{}, nil, err
			}
			noteBatch(live[:began+1], &b)
			all.state, all.base, began = b.state, b.base, -1
			all.replace(b.from, b.entries)
		}
	}
	compacted := all.base.Index + 1 - all.from
	if all.from == 0 || all.from > all.base.Index+1 || compacted > uint64(len(all.entries)) {
		return Recovered{}, nil, fmt.Errorf("%w: the entries after index %d are missing", ErrDamaged, all.base.Index)
	}
	clear(all.entries[:compacted])
	return Recovered{State: all.state, Base: all.base, Entries: all.entries[compacted:]}, live, nil
}
