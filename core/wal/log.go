package wal

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/diskio"
)

// Log is an open write-ahead log. A failed write or sync stops the process.
type Log struct {
	env     env.Env
	dir     string
	flusher *env.Flusher
	closed  bool

	// What is buffered.
	pending batch
	dirty   bool
	terms   terms
	waiting []func()

	// The batch on its way to the disk.
	writing   bool
	parts     [][]byte // its bytes that are in no write yet
	partsRoom [][]byte
	left      int    // their number
	flags     uint32 // of its next write
	oldest    uint32 // the first segment needed after it
	covered   []func()
	sectors   []byte // the write in flight, if any
	writeFull bool
	written   func(error)

	run      uint32
	live     []segment // the last is being written
	file     env.File
	position uint32
	supply   supply
}

func newLog(e env.Env, dir string, o Options) *Log {
	l := &Log{env: e, dir: dir, run: e.Rand().Uint32(), pending: batch{from: 1}, terms: terms{{}}}
	l.flusher, l.written = env.NewFlusher(e, l.flush), l.onWritten
	l.supply = supply{log: l, fullSize: o.segmentSectors()}
	return l
}

// Append buffers a state and consecutive entries, which take the place of those
// at and after their first index. After a crash the log has both or neither.
// It keeps the entries' Data, which must not change.
func (l *Log) Append(s State, entries []Entry) {
	l.dirty = l.dirty || s != l.pending.state || len(entries) > 0
	l.pending.state = s
	if len(entries) == 0 {
		return
	}
	from := entries[0].Index
	alwaysContiguous.Check(l.env, from > l.pending.base.Index && from <= l.pending.last()+1 &&
		entries[len(entries)-1].Index == from+uint64(len(entries))-1)
	l.pending.replace(from, entries)
	l.terms = l.terms.replace(from, entries)
}

// Reset buffers a state and the dropping of every entry. The next follows base.
func (l *Log) Reset(s State, base Mark) {
	l.pending, l.terms, l.dirty = batch{state: s, base: base, from: base.Index + 1}, terms{base}, true
}

// Compact buffers the dropping of the entries up to an index, which becomes the
// base. The segments that held them are recycled after the next Sync.
func (l *Log) Compact(through uint64) {
	if through = min(through, l.pending.last()); through > l.pending.base.Index {
		l.terms = l.terms.startingAt(through)
		l.pending.base, l.dirty = l.terms[0], true
	}
}

// Sync calls done when all that has been buffered is durable. Calls are
// answered in order, and those that come during a write share the next one.
func (l *Log) Sync(done func()) {
	l.waiting = append(l.waiting, done)
	if !l.writing {
		l.flusher.Request()
	}
}

// Full reports whether the log has run out of disk. It keeps trying, and Syncs
// wait if they must.
func (l *Log) Full() bool { return l.writeFull || l.supply.full }

// Close drops what is buffered. Syncs that are waiting are never answered.
func (l *Log) Close() {
	l.closed = true
	for _, f := range [...]env.File{l.file, l.supply.file} {
		if f != nil {
			f.Close()
		}
	}
	l.file, l.supply.file = nil, nil
}

func (l *Log) flush() {
	if l.writing || l.closed || len(l.waiting) == 0 {
		return
	}
	l.writing, l.covered, l.waiting = true, l.waiting, l.covered
	if !l.dirty {
		l.finishBatch()
		return
	}
	l.beginBatch()
	l.writeNext()
}

func (l *Log) beginBatch() {
	b := &l.pending
	noteBatch(l.live, b)
	needed := slices.IndexFunc(l.live, func(s segment) bool { return s.lastIndex > b.base.Index })
	if needed < 0 {
		needed = len(l.live) - 1
	}
	l.oldest, l.flags, l.dirty = l.live[needed].number, beginsBatch, false
	l.partsRoom, l.left = b.encode(l.partsRoom[:0])
	l.parts = l.partsRoom
	clear(b.entries)
	b.from, b.entries = b.last()+1, b.entries[:0]
}

// writeNext writes as much of the batch as the current segment takes.
func (l *Log) writeNext() {
	current := l.live[len(l.live)-1]
	room := int(current.sectors - l.position)
	if sectorsFor(l.left) >= room && l.supply.file == nil {
		// A full segment promises that another follows: that is how Open
		// notices the loss of the last one. The supply calls again.
		return
	}
	length := min(l.left, room*sectorPayload-writeHeaderSize)
	h := writeHeader{length: uint32(length), oldest: l.live[0].number, flags: l.flags}
	if l.left -= length; l.left == 0 {
		h.oldest, h.flags = l.oldest, h.flags|endsBatch
	}
	l.flags = 0
	l.sectors, l.parts = encodeWrite(stamp{current.number, l.position, l.position, l.run}, h, l.parts)
	l.issue()
}

func (l *Log) issue() {
	if !l.closed {
		diskio.WriteSync(l.file, offsetOf(l.position), [][]byte{l.sectors}, l.written)
	}
}

func (l *Log) onWritten(err error) {
	if !l.succeeded(err, &l.writeFull, l.issue) {
		return
	}
	l.position += uint32(len(l.sectors) / env.SectorSize)
	l.sectors = nil
	if l.position == l.live[len(l.live)-1].sectors {
		l.file.Close()
		l.advance()
	}
	if l.left > 0 {
		probeSpans.Hit(l.env)
		l.writeNext()
		return
	}
	for l.live[0].number < l.oldest {
		l.supply.retire(l.live[0])
		l.live = l.live[1:]
	}
	clear(l.partsRoom)
	l.finishBatch()
}

// advance moves on to the segment that the supply has ready.
func (l *Log) advance() {
	l.live, l.file, l.position = append(l.live, l.supply.next), l.supply.file, 1
	l.supply.file = nil
	l.supply.prepare()
}

// resume goes on with a batch that was waiting for the next segment.
func (l *Log) resume() {
	if l.left > 0 && l.sectors == nil {
		l.writeNext()
	}
}

func (l *Log) finishBatch() {
	for _, done := range l.covered {
		if !l.closed {
			done()
		}
	}
	clear(l.covered)
	l.covered, l.writing = l.covered[:0], false
	if len(l.waiting) > 0 {
		l.flusher.Request()
	}
}

// succeeded reports whether to go on after an operation. If the disk was full,
// it sets *full and has retry called later.
func (l *Log) succeeded(err error, full *bool, retry func()) bool {
	*full = errors.Is(err, env.ErrDiskFull)
	switch {
	case l.closed:
	case *full:
		probeFull.Hit(l.env)
		env.After(l.env, fullDiskRetry, retry)
	case err != nil:
		l.env.Stop(fmt.Errorf("%s: %w", l.dir, err))
	default:
		return true
	}
	return false
}
