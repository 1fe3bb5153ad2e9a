package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// SetCounts sorts the elements that were acknowledged or seen by their fate.
type SetCounts struct {
	// Stable elements are in every read that began once they were known.
	Stable int `json:"stable"`
	// Lost elements went missing, and no read that began later has them.
	Lost int `json:"lost"`
	// Stale elements went missing, and came back.
	Stale int `json:"stale"`
	// NeverRead elements were acknowledged, but no read began after that.
	NeverRead int `json:"never_read"`
	// Duplicated elements are in some read twice. They also have a fate above.
	Duplicated int `json:"duplicated"`
}

// Set checks a grow-only set. An element is known once its add is acknowledged
// or any read has returned it, and every read that begins later must have it,
// once. End the history with a read: an acknowledged add that no read could
// have seen leaves the verdict Undecided.
func Set(h History[SetOp]) Result {
	if r, ok := wellFormed(h); !ok {
		return r
	}
	s := setChecker{findings: findings[SetOp]{history: h}, byValue: map[int64]int{}}
	for i, op := range h {
		if op.Data.Kind == Read {
			if op.Outcome == OK {
				s.reads = append(s.reads, i)
			}
			continue
		}
		if e, again := s.byValue[op.Data.Element]; again {
			return malformed(h, []int{s.elements[e].add, i}, "Element %d is added twice, so reads cannot be traced to adds.", op.Data.Element)
		}
		e := element{add: i, knownBy: none, lastWith: none, lastWithout: none}
		if op.Outcome == OK {
			e.knownBy = i
		}
		s.byValue[op.Data.Element] = len(s.elements)
		s.elements = append(s.elements, e)
	}
	slices.SortStableFunc(s.reads, func(a, b int) int { return cmp.Compare(h[a].Call, h[b].Call) })
	for r := range s.reads {
		s.scan(r)
	}
	counts := s.judge()
	result := s.result()
	result.Set = &counts
	return result
}

// none stands for a missing index.
const none = -1

type element struct {
	add         int // in the history
	knownBy     int // the operation with the earliest return that vouches for it
	lastWith    int // in reads
	lastWithout int // in reads: the last one before lastWith that lacks it
	duplicated  bool
}

type setChecker struct {
	findings[SetOp]
	elements []element
	byValue  map[int64]int
	reads    []int // by call
}

// scan visits only what a read has. What it lacks shows as a jump in lastWith,
// which keeps the work proportional to the size of the history.
func (s *setChecker) scan(r int) {
	h, read := s.history, s.reads[r]
	for _, value := range h[read].Data.Elements {
		index, added := s.byValue[value]
		if !added {
			s.fault("phantom", []int{read}, "A read has element %d, which nobody added.", value)
			continue
		}
		e := &s.elements[index]
		switch add := h[e.add]; {
		case add.Outcome == Failed:
			s.fault("phantom", []int{e.add, read}, "A read has element %d, whose add failed.", value)
		case add.Call > h[read].Return:
			s.fault("phantom", []int{read, e.add}, "A read has element %d before it was added.", value)
		}
		if e.lastWith == r {
			e.duplicated = true
			s.fault("duplicated", []int{e.add, read}, "Element %d was added once, but a read has it twice.", value)
		} else if e.lastWith != r-1 {
			e.lastWithout = r - 1
		}
		e.lastWith = r
		if e.knownBy == none || h[read].Return < h[e.knownBy].Return {
			e.knownBy = read
		}
	}
}

func (s *setChecker) judge() (counts SetCounts) {
	h, last := s.history, len(s.reads)-1
	beganAfter := func(r int, t time.Duration) bool { return r != none && h[s.reads[r]].Call > t }
	for _, e := range s.elements {
		if e.duplicated {
			counts.Duplicated++
		}
		if e.knownBy == none {
			continue
		}
		switch value, known := h[e.add].Data.Element, h[e.knownBy].Return; {
		case e.lastWith != last && beganAfter(last, known):
			counts.Lost++
			s.fault("lost", []int{e.knownBy, s.reads[last]}, "Element %d was in the set, but the last read lacks it.", value)
		case beganAfter(e.lastWithout, known):
			counts.Stale++
			s.fault("stale", []int{e.knownBy, s.reads[e.lastWithout], s.reads[e.lastWith]},
				"Element %d was in the set, then a read lacked it, and then it was back.", value)
		case e.lastWith == none:
			counts.NeverRead++
			s.obstacle("never-read", []int{e.add}, "No read began after the add of %d was acknowledged, so it may be lost.", value)
		default:
			counts.Stable++
		}
	}
	return counts
}

func (c SetCounts) String() string {
	return fmt.Sprintf("%d stable, %d lost, %d stale, %d never read, %d duplicated", c.Stable, c.Lost, c.Stale, c.NeverRead, c.Duplicated)
}
