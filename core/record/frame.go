package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"

	"github.com/cespare/xxhash/v2"
)

// A frame is a header and then a record's raw bytes. The header has, in little
// endian, a CRC-32C of the rest of the frame (4 bytes), the record's length (4)
// and the journal's running hash up to and including this record (8).
const (
	FrameHeaderSize = 16
	// MaxSize bounds a record's raw bytes.
	MaxSize = 12 << 20
	minSize = 20
)

// Errors of ParseFrame and Frames.Verify.
var (
	ErrShortFrame = errors.New("frame is cut short")
	ErrBadFrame   = errors.New("frame is damaged")
	ErrNotNext    = errors.New("frame does not continue this journal")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Position names a prefix of a journal: its last seq, and a running hash of its
// records. The zero value is the empty journal. The hash detects accidents; for
// what a forger cannot fake, see package evidence.
type Position struct {
	Seq  uint64
	Hash uint64
}

// Next is the position after the record in raw.
func (p Position) Next(raw []byte) Position {
	const oddMultiplier = 0x9e3779b97f4a7c15
	h := (p.Hash ^ xxhash.Sum64(raw)) * oddMultiplier
	return Position{Seq: p.Seq + 1, Hash: h ^ h>>32}
}

// Frame is one whole frame.
type Frame []byte

// Raw is the record's bytes.
func (f Frame) Raw() []byte { return f[FrameHeaderSize:] }

// Seq is the record's seq.
func (f Frame) Seq() uint64 { return binary.LittleEndian.Uint64(f.Raw()) }

// Position is the journal's position after this record.
func (f Frame) Position() Position {
	return Position{Seq: f.Seq(), Hash: binary.LittleEndian.Uint64(f[8:])}
}

// ParseFrame checks and returns the frame at the start of b.
func ParseFrame(b []byte) (Frame, error) {
	if len(b) < FrameHeaderSize {
		return nil, ErrShortFrame
	}
	size := FrameSize(b)
	switch {
	case size < FrameHeaderSize+minSize || size > FrameHeaderSize+MaxSize:
		return nil, ErrBadFrame
	case size > len(b):
		return nil, ErrShortFrame
	case crc32.Checksum(b[4:size], castagnoli) != binary.LittleEndian.Uint32(b):
		return nil, ErrBadFrame
	}
	return Frame(b[:size:size]), nil
}

// FrameSize is the size of the whole frame, as claimed by its header.
func FrameSize(header []byte) int {
	return FrameHeaderSize + int(binary.LittleEndian.Uint32(header[4:]))
}

// Frames is the frames of consecutive records, back to back. Verify those that
// come from outside the process before iterating over them.
type Frames []byte

// Append appends the frame of r, which follows prev, and returns r's position.
func (fs Frames) Append(prev Position, r *Record) (Frames, Position) {
	start := len(fs)
	fs = r.Append(append(fs, make([]byte, FrameHeaderSize)...))
	f := Frame(fs[start:])
	next := prev.Next(f.Raw())
	binary.LittleEndian.PutUint32(f[4:], uint32(len(f.Raw())))
	binary.LittleEndian.PutUint64(f[8:], next.Hash)
	binary.LittleEndian.PutUint32(f, crc32.Checksum(f[4:], castagnoli))
	return fs, next
}

// All iterates over the frames.
func (fs Frames) All() iter.Seq[Frame] {
	return func(yield func(Frame) bool) {
		for rest := fs; len(rest) > 0; {
			size := FrameSize(rest)
			if !yield(Frame(rest[:size:size])) {
				return
			}
			rest = rest[size:]
		}
	}
}

// Cut splits the frames after the one at seq, and returns the position at the
// end of the head.
func (fs Frames) Cut(seq uint64) (head, tail Frames, at Position) {
	size := 0
	for f := range fs.All() {
		if f.Seq() > seq {
			break
		}
		size, at = size+len(f), f.Position()
	}
	return fs[:size:size], fs[size:], at
}

// Verify checks that the frames are intact and continue the journal at prev,
// and returns the position after them. A reader that starts in the middle of a
// journal leaves prev.Hash zero, and the first hash is taken on trust.
func (fs Frames) Verify(prev Position) (Position, error) {
	for len(fs) > 0 {
		f, err := ParseFrame(fs)
		if err != nil {
			return prev, fmt.Errorf("seq %d: %w", prev.Seq+1, err)
		}
		hashKnown := prev.Seq == 0 || prev.Hash != 0
		if f.Seq() != prev.Seq+1 || hashKnown && f.Position() != prev.Next(f.Raw()) {
			return prev, fmt.Errorf("seq %d: %w", prev.Seq+1, ErrNotNext)
		}
		prev, fs = f.Position(), fs[len(f):]
	}
	return prev, nil
}
