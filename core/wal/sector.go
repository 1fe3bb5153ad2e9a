package wal

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/format"
)

// A segment is a header sector and then writes. A write is a run of sectors
// that were synced together, and carries a batch or a part of one. Each sector
// opens with its checksum and a stamp, and each write's payload with a
// writeHeader. All fields are little-endian and take four bytes.
const (
	stampEnd        = 20
	sectorPayload   = env.SectorSize - stampEnd
	writeHeaderSize = 12
)

var segmentFormat = format.Format{Name: "write-ahead log", Magic: "SQWL", Version: 1}

// A stamp says where a sector belongs.
type stamp struct {
	segment  uint32 // lower in what a recycled segment held before
	position uint32
	start    uint32 // the position of its write's first sector
	// run differs after each Open. It keeps the remains of a torn write from
	// completing another torn write at the same place.
	run uint32
}

type writeHeader struct {
	length uint32
	oldest uint32 // the first segment that the log needs once this write is whole
	flags  uint32
}

const (
	beginsBatch = 1 << iota
	endsBatch
)

func sectorsFor(length int) int {
	return (writeHeaderSize + length + sectorPayload - 1) / sectorPayload
}

func offsetOf(position uint32) int64 { return int64(position) * env.SectorSize }

func segmentHeader(sectors uint32) []byte {
	sector := make([]byte, env.SectorSize)
	copy(sector, segmentFormat.Wrap(binary.LittleEndian.AppendUint32(nil, sectors)))
	return sector
}

// encodeWrite lays out the next h.length bytes of parts, and returns the rest.
func encodeWrite(s stamp, h writeHeader, parts [][]byte) (sectors []byte, rest [][]byte) {
	le := binary.LittleEndian
	sectors = make([]byte, sectorsFor(int(h.length))*env.SectorSize)
	le.PutUint32(sectors[stampEnd:], h.length)
	le.PutUint32(sectors[stampEnd+4:], h.oldest)
	le.PutUint32(sectors[stampEnd+8:], h.flags)
	used := stampEnd + writeHeaderSize
	for todo := sectors; len(todo) > 0; todo, used = todo[env.SectorSize:], stampEnd {
		sector := todo[:env.SectorSize]
		for used < len(sector) && len(parts) > 0 {
			n := copy(sector[used:], parts[0])
			used += n
			if parts[0] = parts[0][n:]; len(parts[0]) == 0 {
				parts = parts[1:]
			}
		}
		le.PutUint32(sector[4:], s.segment)
		le.PutUint32(sector[8:], s.position)
		le.PutUint32(sector[12:], s.start)
		le.PutUint32(sector[16:], s.run)
		le.PutUint32(sector, format.Checksum(0, sector[4:]))
		s.position++
	}
	return sectors, parts
}

// decodeStamp returns the zero stamp for a sector of zeros.
func decodeStamp(sector []byte) (s stamp, intact bool) {
	le := binary.LittleEndian
	s = stamp{le.Uint32(sector[4:]), le.Uint32(sector[8:]), le.Uint32(sector[12:]), le.Uint32(sector[16:])}
	if s.segment == 0 {
		return s, bytes.Count(sector, []byte{0}) == len(sector)
	}
	return s, le.Uint32(sector) == format.Checksum(0, sector[4:])
}

// A write is a whole one that was found on disk.
type write struct {
	writeHeader
	start   uint32
	sectors [][]byte
}

func (w write) appendPayload(b []byte) []byte {
	end, skip := len(b)+int(w.length), stampEnd+writeHeaderSize
	for _, sector := range w.sectors {
		b, skip = append(b, sector[skip:min(len(sector), skip+end-len(b))]...), stampEnd
	}
	return b
}

// scanned is what a segment holds.
type scanned struct {
	segment
	writes []write
	end    uint32 // the position after the whole writes
	torn   bool   // there are sectors of an unfinished write
}

// scanSegment checks every sector of a file, given in pieces of whole sectors.
func scanSegment(number uint32, pieces [][]byte) (scanned, error) {
	sectors, err := splitSegment(pieces)
	if err != nil {
		return scanned{}, err
	}
	stamps := make([]stamp, len(sectors))
	for i := 1; i < len(sectors); i++ {
		s, intact := decodeStamp(sectors[i])
		switch {
		case !intact:
			return scanned{}, fmt.Errorf("%w: sector %d fails its checksum", ErrDamaged, i)
		case s.segment > number || s.segment == number && s.position != uint32(i):
			return scanned{}, fmt.Errorf("%w: sector %d belongs elsewhere", ErrDamaged, i)
		}
		stamps[i] = s
	}
	found := scanned{segment: segment{number: number, sectors: uint32(len(sectors))}, end: 1}
	for found.end < found.sectors {
		w, whole := wholeWrite(number, found.end, stamps[found.end:], sectors[found.end:])
		if !whole {
			break
		}
		found.writes = append(found.writes, w)
		found.end += uint32(len(w.sectors))
	}
	// A write is issued only when the one before it is durable.
	for _, s := range stamps[found.end:] {
		if s.segment == number && s.start > found.end {
			return scanned{}, fmt.Errorf("%w: the write at sector %d is incomplete, and is not the last", ErrDamaged, found.end)
		}
		found.torn = found.torn || s.segment == number
	}
	return found, nil
}

func splitSegment(pieces [][]byte) (sectors [][]byte, err error) {
	var first []byte
	if len(pieces) > 0 {
		first = pieces[0]
	}
	header, err := segmentFormat.Unwrap(first, ErrDamaged)
	if err != nil {
		return nil, err
	}
	var size int64
	for _, p := range pieces {
		size, sectors = size+int64(len(p)), slices.Grow(sectors, len(p)/env.SectorSize)
		for ; len(p) >= env.SectorSize; p = p[env.SectorSize:] {
			sectors = append(sectors, p[:env.SectorSize])
		}
	}
	if len(header) != 4 || size != offsetOf(binary.LittleEndian.Uint32(header)) || len(sectors) < minSegmentSectors {
		return nil, fmt.Errorf("%w: %d bytes is not the size that it was made with", ErrDamaged, size)
	}
	return sectors, nil
}

func wholeWrite(number, start uint32, stamps []stamp, sectors [][]byte) (write, bool) {
	le, first := binary.LittleEndian, sectors[0][stampEnd:]
	h := writeHeader{length: le.Uint32(first), oldest: le.Uint32(first[4:]), flags: le.Uint32(first[8:])}
	count := sectorsFor(int(h.length))
	if count > len(sectors) {
		return write{}, false
	}
	for _, s := range stamps[:count] {
		if s.segment != number || s.start != start || s.run != stamps[0].run {
			return write{}, false
		}
	}
	return write{writeHeader: h, start: start, sectors: sectors[:count]}, true
}
