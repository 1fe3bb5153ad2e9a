package check

import (
	"cmp"
	"slices"
	"sort"
	"strings"
)

// Watch checks that each watch delivers the writes to its keys in commit order,
// with no gap, repeat or phantom. A write counts as committed once it is
// acknowledged or any watch has delivered it. A watch owes everything up to its
// last Deliver or Progress, so end each with a Progress to check its tail.
func Watch(h History[WatchOp]) Result {
	if r, ok := wellFormed(h); !ok {
		return r
	}
	w := watchChecker{findings: findings[WatchOp]{history: h}, writes: map[keyed]int{}, placedBy: map[int]int{}}
	for i, op := range h {
		if op.Data.Kind != Write {
			continue
		}
		id := keyed{op.Data.Key, op.Data.Value}
		if first, again := w.writes[id]; again {
			return malformed(h, []int{first, i}, "The same value is written to %s twice, so deliveries cannot be traced to writes.", keyName(id.key))
		}
		w.writes[id] = i
		if op.Outcome == OK {
			w.place(i, i)
		}
	}
	var watches []*watch
	current := map[int]*watch{}
	for i, op := range h {
		if op.Data.Kind == Write || op.Outcome != OK {
			continue
		}
		if op.Data.Kind == Open {
			current[op.Client] = &watch{open: i, reached: i, delivered: map[int]int{}}
			watches = append(watches, current[op.Client])
			continue
		}
		watch := current[op.Client]
		if watch == nil {
			return malformed(h, []int{i}, "Client %d hears from a watch that it has not opened.", op.Client)
		}
		if op.Data.Kind == Deliver {
			w.deliver(watch, i)
		}
		if watch.reached == watch.open || op.Data.Seq >= h[watch.reached].Data.Seq {
			watch.reached = i
		}
	}
	slices.SortStableFunc(w.commits, func(a, b commit) int { return cmp.Compare(a.seq, b.seq) })
	for _, watch := range watches {
		w.findGap(watch)
	}
	return w.result()
}

// keyed identifies a write by the value that it alone gives to a key.
type keyed struct {
	key   string
	value int64
}

type commit struct {
	seq   uint64
	write int
}

type watch struct {
	open      int
	reached   int         // the Deliver or Progress that is furthest on, or open
	delivered map[int]int // write to delivery
}

type watchChecker struct {
	findings[WatchOp]
	writes   map[keyed]int
	placedBy map[int]int // write to the first operation that told its seq
	commits  []commit
}

func (w *watchChecker) place(write, by int) {
	w.placedBy[write] = by
	w.commits = append(w.commits, commit{w.history[by].Data.Seq, write})
}

func (o WatchOp) covers(key string) bool {
	return key == o.Key || o.Prefix && strings.HasPrefix(key, o.Key)
}

func (w *watchChecker) deliver(watch *watch, i int) {
	h := w.history
	event, open := h[i].Data, h[watch.open].Data
	write, written := w.writes[keyed{event.Key, event.Value}]
	switch {
	case !written:
		w.fault("phantom", []int{i}, "A watch delivered a write that nobody made.")
		return
	case h[write].Outcome == Failed:
		w.fault("phantom", []int{write, i}, "A watch delivered a write that failed.")
	case h[write].Call > h[i].Return:
		w.fault("phantom", []int{i, write}, "A watch delivered a write before it was made.")
	case !open.covers(event.Key) || event.Seq < open.Seq:
		w.fault("phantom", []int{watch.open, i}, "A watch delivered a write that is outside what it asked for.")
	}
	if by, placed := w.placedBy[write]; !placed {
		w.place(write, i)
	} else if seq := h[by].Data.Seq; seq != event.Seq {
		w.fault("moved", []int{by, i}, "One write was reported at seq %d and at seq %d.", seq, event.Seq)
	}
	last := h[watch.reached].Data
	if first, again := watch.delivered[write]; again {
		w.fault("repeat", []int{first, i}, "The watch of client %d delivered the same write twice.", h[i].Client)
	} else if last.Kind == Deliver && event.Seq < last.Seq || last.Kind == Progress && event.Seq <= last.Seq {
		w.fault("out-of-order", []int{watch.reached, i}, "The watch of client %d delivered seq %d after it had reached seq %d.", h[i].Client, event.Seq, last.Seq)
	}
	watch.delivered[write] = i
}

func (w *watchChecker) findGap(watch *watch) {
	h := w.history
	open, last := h[watch.open].Data, h[watch.reached].Data
	start := sort.Search(len(w.commits), func(i int) bool { return w.commits[i].seq >= open.Seq })
	for _, c := range w.commits[start:] {
		// Writes may share a seq, and only a Progress vouches for all of them.
		if c.seq > last.Seq || c.seq == last.Seq && last.Kind != Progress {
			return
		}
		if !open.covers(h[c.write].Data.Key) {
			continue
		}
		if _, delivered := watch.delivered[c.write]; !delivered {
			w.fault("gap", []int{watch.open, w.placedBy[c.write], watch.reached},
				"The watch of client %d reached seq %d without delivering the write at seq %d.", h[watch.open].Client, last.Seq, c.seq)
			return
		}
	}
}
