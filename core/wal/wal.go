// Package wal is the write-ahead log: the entries and the votes that a node has
// promised to keep. It knows nothing of raft, and of the public packages it
// imports only core/env.
//
// Segments are filled with zeros ahead of need and then recycled, so a sync
// changes no file's size. Every sector has its own checksum and says where it
// belongs. A power loss leaves each sector either old or new, which is how Open
// tells a torn last write, which nobody was told about, from damage.
package wal

import (
	"errors"
	"time"

	"github.com/sequencer/sequencer/core/env"
)

// ErrDamaged says that something once synced may be lost, or that there is no
// log at all.
var ErrDamaged = errors.New("write-ahead log is damaged")

// Entry is one entry of the log.
type Entry struct {
	Index, Term uint64
	Type        uint8
	Data        []byte
}

// State is what is stored beside the entries.
type State struct{ Term, Vote, Commit uint64 }

// Mark names an entry.
type Mark struct{ Index, Term uint64 }

// Recovered is the contents of a log.
type Recovered struct {
	State   State
	Base    Mark    // the entry before the first
	Entries []Entry // contiguous
}

// Options tune a log. The zero value has the defaults.
type Options struct {
	// SegmentBytes is the size that segments grow to. The default is 32 MiB.
	SegmentBytes int
}

const (
	defaultSegmentBytes = 32 << 20
	// A new log starts with a segment that takes no time to fill with zeros.
	firstSegmentSectors = 256 << 10 / env.SectorSize
	segmentGrowth       = 4
	minSegmentSectors   = 2
	maxSpares           = 16
	fullDiskRetry       = 250 * time.Millisecond
)

func (o Options) segmentSectors() uint32 {
	if o.SegmentBytes <= 0 {
		o.SegmentBytes = defaultSegmentBytes
	}
	return uint32(max(o.SegmentBytes/env.SectorSize, minSegmentSectors))
}

const (
	alwaysContiguous env.Always    = "wal.contiguous"
	probeTornTail    env.Sometimes = "wal.torn-tail"
	probeDamaged     env.Sometimes = "wal.damaged"
	probeRecycled    env.Sometimes = "wal.segment-recycled"
	probeSpans       env.Sometimes = "wal.batch-spans-segments"
	probeFull        env.Sometimes = "wal.disk-full"
)

// Probes lists the package's probes.
func Probes() []env.Probe {
	return []env.Probe{alwaysContiguous, probeTornTail, probeDamaged, probeRecycled, probeSpans, probeFull}
}
