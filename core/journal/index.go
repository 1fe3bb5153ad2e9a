package journal

import (
	"sort"

	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/flat"
	"github.com/sequencer/sequencer/internal/format"
)

var indexFormat = format.Format{Name: "journal index", Magic: "SQJX", Version: 1}

// maxStride is the most that a read skips to reach its first record, give or
// take one record.
const maxStride = 32 << 10

// A mark says where in its segment a record's frame is, or would go. The first
// record is marked at offset zero, so whoever starts there meets the header.
type mark struct {
	seq    uint64
	offset int64
}

// An index has some of the marks of a segment. Its file is never synced: without
// it, reads start further back and note the marks that they pass.
type index struct {
	marks  []mark
	recent mark // where the last read ended, for the next in sequence
	// The segment was durable up to here, and the journal had this hash.
	synced     mark
	syncedHash uint64
	stored     bool // it has a file
}

func newIndex(first uint64) *index {
	start := mark{seq: first}
	return &index{marks: []mark{start}, recent: start, synced: start}
}

func (x *index) syncedPosition() record.Position {
	return record.Position{Seq: x.synced.seq - 1, Hash: x.syncedHash}
}

// note keeps m if it is far enough past the last mark.
func (x *index) note(m mark, stride int64) {
	if last := x.marks[len(x.marks)-1]; m.offset >= last.offset+stride && m.seq > last.seq {
		x.marks = append(x.marks, m)
	}
}

// after is the number of marks up to seq.
func (x *index) after(seq uint64) int {
	return sort.Search(len(x.marks), func(i int) bool { return x.marks[i].seq > seq })
}

// nearest is the best place to start on the way to seq.
func (x *index) nearest(seq uint64) mark {
	best := x.marks[x.after(seq)-1]
	for _, m := range [...]mark{x.recent, x.synced} {
		if m.seq > best.seq && m.seq <= seq {
			best = m
		}
	}
	return best
}

func (x *index) encode() []byte {
	b := flat.AppendWord(make([]byte, 0, 32+16*len(x.marks)), x.syncedHash)
	for _, marks := range [...][]mark{{x.synced}, x.marks} {
		for _, m := range marks {
			b = flat.AppendWord(flat.AppendWord(b, m.seq), uint64(m.offset))
		}
	}
	return indexFormat.Wrap(b)
}

// decodeIndex returns an empty index in place of a damaged one. Its only error
// is the refusal of a newer version.
func decodeIndex(first uint64, file []byte) (*index, error) {
	payload, err := indexFormat.Unwrap(file, ErrDamaged)
	if format.IsNewer(err) {
		return nil, err
	}
	in, x := flat.NewReader(payload), newIndex(first)
	next := func() mark { return mark{seq: in.Word(), offset: int64(in.Word())} }
	x.syncedHash, x.synced = in.Word(), next()
	ours := next() == x.marks[0]
	for in.Len() > 0 {
		x.note(next(), 1)
	}
	if in.Err() != nil || !ours || x.synced.seq <= first || x.synced.offset <= 0 {
		return newIndex(first), nil
	}
	x.stored = true
	return x, nil
}
