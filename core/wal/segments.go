package wal

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/diskio"
)

const segmentSuffix = ".wal"

type segment struct {
	number  uint32 // from 1
	sectors uint32
	// lastIndex bounds the entries in force from the batches that begin here.
	lastIndex uint64
}

func segmentName(number uint32) string { return fmt.Sprintf("%010d%s", number, segmentSuffix) }

func segmentNumber(name string) (uint32, bool) {
	n, err := strconv.ParseUint(strings.TrimSuffix(name, segmentSuffix), 10, 32)
	return uint32(n), err == nil && n > 0 && name == segmentName(uint32(n))
}

func (l *Log) path(number uint32) string { return path.Join(l.dir, segmentName(number)) }

// noteBatch accounts for a batch that begins in the last of the segments.
func noteBatch(segments []segment, b *batch) {
	for i := range segments {
		segments[i].lastIndex = min(segments[i].lastIndex, b.from-1)
	}
	if len(b.entries) > 0 {
		segments[len(segments)-1].lastIndex = b.last()
	}
}

// supply keeps the segment after the current one ready.
type supply struct {
	log      *Log
	fullSize uint32
	spares   []uint32 // retired segments of that size
	next     segment
	file     env.File // of next, once that is durable
	full     bool
}

// retire takes a segment that the log no longer needs.
func (s *supply) retire(old segment) {
	if old.sectors == s.fullSize && len(s.spares) < maxSpares {
		s.spares = append(s.spares, old.number)
		return
	}
	s.log.env.Disk().Remove(s.log.path(old.number), func(error) {}) // else the next Open does
}

func (s *supply) prepare() {
	l := s.log
	if l.closed {
		return
	}
	current := l.live[len(l.live)-1]
	s.make(current.number+1, min(current.sectors, s.fullSize/segmentGrowth+1)*segmentGrowth, func(err error) {
		if l.closed {
			l.Close() // the file that was just opened
		}
		if l.succeeded(err, &s.full, s.prepare) {
			l.resume()
		}
	})
}

// make makes a segment durable under its name, and opens it.
func (s *supply) make(number, sectors uint32, done func(error)) {
	l, d := s.log, s.log.env.Disk()
	s.next = segment{number: number, sectors: min(sectors, s.fullSize)}
	var place diskio.Step
	if n := len(s.spares); n > 0 {
		// Its sectors are stamped with a lower number, which is as good as zeros.
		probeRecycled.Hit(l.env)
		place = diskio.Rename(d, l.path(s.spares[n-1]), l.path(number))
		s.spares, s.next.sectors = s.spares[:n-1], s.fullSize
	} else {
		place = diskio.Replace(d, l.path(number), emptySegment(s.next.sectors)...)
	}
	diskio.Run(done, place, diskio.SyncDir(d, l.dir), diskio.Open(d, l.path(number), env.ReadWrite, &s.file))
}

func emptySegment(sectors uint32) [][]byte {
	const zerosAtOnce = 256 << 10
	pieces, left := [][]byte{segmentHeader(sectors)}, offsetOf(sectors-1)
	zeros := make([]byte, min(left, zerosAtOnce))
	for ; left > 0; left -= zerosAtOnce {
		pieces = append(pieces, zeros[:min(left, zerosAtOnce)])
	}
	return pieces
}
