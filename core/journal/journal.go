// Package journal stores the records of a node, in segments of record.Frames
// with direct access by seq. A Journal is the one writer; any number of Readers
// may follow it from other processes. Of the public packages it imports core/env
// and core/record.
//
// The journal is derived from the write-ahead log and is the same on every
// replica. So it is synced lazily, and damage is repaired by writing a peer's
// copy of the same bytes over it.
package journal

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
)

// Errors of a read.
var (
	ErrTrimmed = errors.New("record has been trimmed from the journal")
	ErrDamaged = errors.New("journal is damaged")
)

// DamageError is an ErrDamaged that says where.
type DamageError struct {
	Seq  uint64 // the first record that cannot be read
	File string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%v: seq %d cannot be read from %s", ErrDamaged, e.Seq, e.File)
}

// Unwrap returns ErrDamaged.
func (e *DamageError) Unwrap() error { return ErrDamaged }

// Options tune a journal. The zero value has the defaults.
type Options struct {
	// SegmentBytes is the size at which a segment ends. The default is 64 MiB.
	SegmentBytes int
	// CacheBytes is how much of the tail stays in memory. The default is 16 MiB.
	CacheBytes int
	// ScrubInterval is the pause between background checks of up to a mebibyte.
	// The default is a second.
	ScrubInterval time.Duration
	// Damaged is told of a record that a read or the scrub could not get, each
	// time that happens.
	Damaged func(seq uint64)
}

func (o Options) withDefaults() Options {
	o.SegmentBytes = cmp.Or(o.SegmentBytes, 64<<20)
	o.CacheBytes = cmp.Or(o.CacheBytes, 16<<20)
	o.ScrubInterval = cmp.Or(o.ScrubInterval, time.Second)
	return o
}

const (
	alwaysContiguous env.Always    = "journal.contiguous"
	probeTornTail    env.Sometimes = "journal.torn-tail"
	probeDiskRead    env.Sometimes = "journal.disk-read"
	probeDamaged     env.Sometimes = "journal.damaged"
	probeRepaired    env.Sometimes = "journal.repaired"
	probeReindexed   env.Sometimes = "journal.index-rebuilt"
	probeTrimmed     env.Sometimes = "journal.trimmed"
	probeFull        env.Sometimes = "journal.disk-full"
)

// Probes lists the package's probes.
func Probes() []env.Probe {
	return []env.Probe{
		alwaysContiguous, probeTornTail, probeDiskRead, probeDamaged, probeRepaired, probeReindexed, probeTrimmed, probeFull,
	}
}

// Journal is an open journal. A failed write or sync stops the process.
type Journal struct {
	env   env.Env
	opts  Options
	store *store
	last  record.Position
	cache cache
	tail  *tail

	// One change to the files is under way at a time.
	busy    bool
	chores  []func(done func()) // they go before the backlog
	syncs   []pendingSync
	flusher *env.Flusher
	timer   env.Timer     // ends a pause in writing
	quiet   time.Duration // when that is
	full    bool

	marked    uint64 // the seq in the name of the marker file
	scrubber  env.Timer
	scrubFrom uint64
}

type pendingSync struct {
	through uint64
	done    func()
}

// First is the seq of the oldest record, or of the next if there is none.
func (j *Journal) First() uint64 { return j.store.first }

// Last is the position after the newest record.
func (j *Journal) Last() record.Position { return j.last }

// Full reports whether the journal has run out of disk. It keeps trying.
func (j *Journal) Full() bool { return j.full }

// Backlog is the number of bytes not yet written. The caller bounds it.
func (j *Journal) Backlog() int { return j.tail.backlogBytes }

// Append takes over the frames that follow Last and end at last. They can be
// read at once, are written soon, and are durable after a Sync.
func (j *Journal) Append(frames record.Frames, last record.Position) {
	if len(frames) == 0 {
		return
	}
	alwaysContiguous.Check(j.env, record.Frame(frames).Seq() == j.last.Seq+1)
	j.last = last
	j.cache.add(frames, last.Seq)
	j.tail.backlog = append(j.tail.backlog, frames)
	j.tail.backlogBytes += len(frames)
	j.wake()
}

// Sync calls done when the records so far are durable. Calls are answered in order.
func (j *Journal) Sync(done func()) {
	j.syncs = append(j.syncs, pendingSync{through: j.last.Seq, done: done})
	j.wake()
}

// Read returns intact frames, starting at a seq up to Last: at least one, and
// more only within maxBytes. They must not be changed. Done may run at once. The
// error is ErrTrimmed, ErrDamaged, the refusal of a newer version, or transient.
func (j *Journal) Read(from uint64, maxBytes int, done func(record.Frames, error)) {
	switch {
	case from < j.First():
		done(nil, j.store.trimmed(from))
	case from > j.last.Seq:
		done(nil, fmt.Errorf("seq %d is past the end of the journal, at %d", from, j.last.Seq))
	case j.cache.has(from):
		done(j.cache.read(from, maxBytes), nil)
	default:
		probeDiskRead.Hit(j.env)
		j.readDisk(from, maxBytes, func(p page, err error) { done(p.frames, err) })
	}
}

// readDisk reads records that have been written, and reports damage.
func (j *Journal) readDisk(from uint64, maxBytes int, done func(page, error)) {
	s, through := j.store.find(from, j.tail.written.Seq)
	j.store.read(s, query{from: from, through: through, maxBytes: maxBytes}, func(p page, err error) {
		switch {
		case len(p.frames) > 0:
		case s.dropped:
			err = j.store.trimmed(from)
		case err == nil:
			probeDamaged.Hit(j.env)
			err = j.store.damage(s, p.end.seq)
			if j.opts.Damaged != nil {
				j.opts.Damaged(p.end.seq)
			}
		}
		done(p, err)
	})
}
