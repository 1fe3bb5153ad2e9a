package journal

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"slices"
	"sort"
	"strconv"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/diskio"
)

// A file is named after a seq, with a suffix for its kind.
const (
	segmentSuffix = ".seg"
	indexSuffix   = ".idx"
	// The marker is an empty file. It tells a trimmed segment from a lost one.
	markerSuffix = ".first"
	nameDigits   = 20

	endless    = math.MaxUint64 - 1
	maxIndexes = 64
)

func fileName(seq uint64, suffix string) string {
	return fmt.Sprintf("%0*d%s", nameDigits, seq, suffix)
}

// parseName returns no suffix for a name that is not ours.
func parseName(name string) (seq uint64, suffix string) {
	if len(name) > nameDigits {
		if seq, err := strconv.ParseUint(name[:nameDigits], 10, 63); err == nil && seq > 0 {
			return seq, name[nameDigits:]
		}
	}
	return 0, ""
}

// A segment answers for the records up to the next one, whatever its file has.
type segment struct {
	first   uint64
	index   *index // nil until it is needed
	dropped bool
}

// store finds and reads records on disk. It opens a file for each read, so it
// holds nothing that a writer could make stale.
type store struct {
	disk     env.Disk
	dir      string
	stride   int64
	first    uint64
	segments []*segment
	indexed  []*segment // whose index was loaded, oldest first
}

func (st *store) path(seq uint64, suffix string) string {
	return path.Join(st.dir, fileName(seq, suffix))
}

func (st *store) trimmed(seq uint64) error {
	return fmt.Errorf("seq %d: %w, which starts at %d", seq, ErrTrimmed, st.first)
}

func (st *store) damage(s *segment, seq uint64) error {
	return &DamageError{Seq: seq, File: st.path(s.first, segmentSuffix)}
}

// adopt takes the segments from a listing, and reports whether it has a marker.
func (st *store) adopt(names []string) (marked bool) {
	st.first = 1
	for _, name := range names {
		if seq, suffix := parseName(name); suffix == markerSuffix {
			st.first, marked = seq, true
		}
	}
	// The marker, or an index, tells of a segment even if its file is lost.
	firsts := []uint64{st.first}
	for _, name := range names {
		if seq, suffix := parseName(name); (suffix == segmentSuffix || suffix == indexSuffix) && seq > firsts[len(firsts)-1] {
			firsts = append(firsts, seq)
		}
	}
	known := st.segments
	st.segments = make([]*segment, len(firsts))
	for i, first := range firsts {
		for len(known) > 0 && known[0].first < first {
			known = known[1:]
		}
		if st.segments[i] = (&segment{first: first}); len(known) > 0 && known[0].first == first {
			st.segments[i] = known[0]
		}
	}
	return marked
}

// count is the number of segments that start at or before seq.
func (st *store) count(seq uint64) int {
	return sort.Search(len(st.segments), func(i int) bool { return st.segments[i].first > seq })
}

// find returns the segment of seq and its last seq, which for the newest is end.
func (st *store) find(seq, end uint64) (s *segment, through uint64) {
	n := st.count(seq)
	if n < len(st.segments) {
		end = st.segments[n].first - 1
	}
	return st.segments[n-1], end
}

func (st *store) newest() *segment { return st.segments[len(st.segments)-1] }

// drop forgets the first n segments.
func (st *store) drop(n int) {
	for _, s := range st.segments[:n] {
		s.dropped = true
	}
	st.segments = slices.Delete(st.segments, 0, n)
}

func (st *store) loadIndex(s *segment, done func(*index, error)) {
	if s.index != nil {
		done(s.index, nil)
		return
	}
	var pieces [][]byte
	diskio.ReadAll(st.disk, st.path(s.first, indexSuffix), &pieces)(func(err error) {
		var x *index
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			x, err = decodeIndex(s.first, bytes.Join(pieces, nil))
		}
		if err == nil && s.index == nil {
			s.index = x
			st.remember(s)
		}
		done(s.index, err)
	})
}

// remember bounds the number of indexes in memory.
func (st *store) remember(s *segment) {
	st.indexed = append(slices.DeleteFunc(st.indexed, func(other *segment) bool { return other == s }), s)
	if len(st.indexed) > maxIndexes {
		if oldest := st.indexed[0]; oldest != st.newest() {
			oldest.index = nil
		}
		st.indexed = st.indexed[1:]
	}
}

// read answers a query from one segment. A missing file is an empty one.
func (st *store) read(s *segment, q query, done func(page, error)) {
	const maxPage = 64 << 20
	q.maxBytes = min(q.maxBytes, maxPage)
	name := st.path(s.first, segmentSuffix)
	finish := func(p page, err error) {
		if err != nil {
			err = fmt.Errorf("%s: %w", name, err)
		}
		done(p, err)
	}
	st.loadIndex(s, func(x *index, err error) {
		if err != nil {
			finish(page{}, err)
			return
		}
		sc := &scan{query: q, page: page{end: x.nearest(q.from)}, index: x, stride: st.stride}
		diskio.With(st.disk, name, env.ReadOnly, sc.run)(func(err error) {
			if errors.Is(err, fs.ErrNotExist) {
				sc.end, err = mark{seq: s.first}, nil
			}
			finish(sc.page, err)
		})
	})
}
