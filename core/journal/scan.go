package journal

import (
	"bytes"
	"errors"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/flat"
	"github.com/sequencer/sequencer/internal/format"
)

// A segment is a header, which has the seq of its first record, and then frames.
const headerSize = format.Overhead + 8

var segmentFormat = format.Format{Name: "journal", Magic: "SQJL", Version: 1}

func segmentHeader(first uint64) []byte { return segmentFormat.Wrap(flat.AppendWord(nil, first)) }

// checkHeader returns ErrDamaged or the refusal of a newer version.
func checkHeader(first uint64, start []byte) error {
	_, err := segmentFormat.Unwrap(start, ErrDamaged)
	if err == nil && !bytes.HasPrefix(start, segmentHeader(first)) {
		return ErrDamaged
	}
	return err
}

// A query asks for at least one record, and more only within maxBytes.
type query struct {
	from, through uint64
	maxBytes      int
}

// A page is the answer. If it has no frames, the record at end is not there.
type page struct {
	frames record.Frames
	end    mark            // the record after the frames
	last   record.Position // the record before that, if it was passed
	size   int64           // of the file
}

// A scan answers a query by checking each frame from a mark onwards.
type scan struct {
	query
	page
	index  *index
	stride int64
}

func (s *scan) run(f env.File, done func(error)) {
	f.Size(func(size int64, err error) {
		if s.size = size; err != nil {
			done(err)
			return
		}
		s.fetch(f, s.span(), done)
	})
}

func (s *scan) fetch(f env.File, length int, done func(error)) {
	offset := s.end.offset
	if length = int(min(int64(length), s.size-offset)); length <= 0 {
		done(nil)
		return
	}
	f.ReadAt(offset, length, func(data []byte, err error) {
		more := 0
		if err == nil {
			more, err = s.consume(data)
		}
		if more > 0 && len(data) == length && offset+int64(length) < s.size {
			s.fetch(f, more, done)
			return
		}
		done(err)
	})
}

// consume goes through data, which starts at s.end. If it found nothing wrong
// and has no answer yet, it returns how much to read next.
func (s *scan) consume(data []byte) (more int, err error) {
	at := 0
	if s.end.offset == 0 {
		if err := checkHeader(s.end.seq, data); format.IsNewer(err) {
			return 0, err
		} else if err != nil {
			return 0, nil
		}
		at = headerSize
	}
	base, start := s.end.offset, -1
	for s.end.seq <= s.through {
		f, err := record.ParseFrame(data[at:])
		if errors.Is(err, record.ErrShortFrame) && start < 0 {
			return s.shortfall(data[at:]), nil
		}
		if err != nil || f.Seq() != s.end.seq || start >= 0 && at+len(f)-start > s.maxBytes {
			break
		}
		if s.end.seq == s.from {
			start = at
		}
		s.index.note(s.end, s.stride)
		at += len(f)
		s.end, s.last = mark{seq: s.end.seq + 1, offset: base + int64(at)}, f.Position()
	}
	if start >= 0 {
		s.frames, s.index.recent = data[start:at:at], s.end
	}
	return 0, nil
}

// shortfall is how much to read at s.end, where there is the start of a frame.
func (s *scan) shortfall(partial []byte) int {
	length := s.span()
	if len(partial) >= record.FrameHeaderSize {
		length = max(length, headerSize+record.FrameSize(partial))
	}
	return length
}

// span is how much to read at s.end in the hope of answering at once.
func (s *scan) span() int {
	const least, farSkip = 4 << 10, 1 << 20
	length := max(s.maxBytes, least) + headerSize
	switch {
	case s.end.seq == s.from:
		return length
	case s.index.after(s.from) < len(s.index.marks) || s.from < s.index.synced.seq:
		return length + int(s.stride)
	}
	return length + farSkip
}

// SegmentFrames returns the intact frames at the start of a segment file.
func SegmentFrames(file []byte) record.Frames {
	header, _ := segmentFormat.Unwrap(file, ErrDamaged)
	in := flat.NewReader(header)
	first := in.Word()
	s := scan{query: query{first, endless, len(file)}, page: page{end: mark{seq: first}}, index: newIndex(first), stride: maxStride}
	if _, err := s.consume(file); err != nil {
		return nil
	}
	return s.frames
}
