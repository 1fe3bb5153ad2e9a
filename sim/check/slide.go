package check

import (
	"slices"
	"sort"
	"time"
)

// Porcupine's time and memory grow with the square of a history's length, so a
// long history is given to it in windows. A legal order of one window, less its
// end, is kept, and the next window starts from the state that it leaves. When
// a window has no legal order, earlier choices are taken back.
const (
	windowOps = 128 // new operations in each window
	lookahead = 32  // operations at the end of an order that are not kept
	// recentUnknowns is how many old operations of unknown outcome a window is
	// offered at first. Each one slows the search, and few ever take effect.
	recentUnknowns = 4
	// A part may spend searchesPerPart budgets, and one more for each
	// opsPerBudget operations.
	searchesPerPart = 4
	opsPerBudget    = 1000
)

// A part is the operations that share a state.
type part[S, T any] struct {
	model   *Model[S, T]
	history History[T]
	key     string
	ops     []int // by call
	budget  int
}

// A checkpoint is where the kept order stood after some window.
type checkpoint[S any] struct {
	state   S
	next    int   // in ops: the first that no window has had
	pending []int // earlier operations that are not in the kept order
}

// decide returns the verdict, a window that illustrates it, and where the
// search got stuck unless the verdict is Valid.
func (p *part[S, T]) decide() (Verdict, window[S, T], impasse[S]) {
	p.budget = p.model.Budget * (searchesPerPart + len(p.ops)/opsPerBudget)
	var origin checkpoint[S]
	if p.model.Init != nil {
		origin.state = p.model.Init()
	}
	trail := []checkpoint[S]{origin}
	var first window[S, T]
	for end, undo := min(windowOps, len(p.ops)), 0; ; {
		from := trail[len(trail)-1]
		w := p.window(from, end, undo == 0)
		s := p.search(w)
		if s.found != nil {
			if len(trail) == 1 {
				first = w
			}
			if end == len(p.ops) {
				return Valid, first, impasse[S]{}
			}
			trail = append(trail, p.keep(from, end, s.found))
			end, undo = min(end+windowOps, len(p.ops)), 0
			continue
		}
		stuck := s.impasse()
		if small, refuted := p.refute(stuck.op, len(w.ops), origin.state); refuted {
			return Invalid, small, stuck
		}
		switch {
		case s.exhausted():
			return Undecided, w, stuck
		case len(trail) == 1:
			return Invalid, w, stuck
		}
		undo = 2*undo + 1
		trail = trail[:max(1, len(trail)-undo)]
	}
}

func (p *part[S, T]) search(w window[S, T]) *search[S, T] {
	allowed := min(p.budget, p.model.Budget)
	s := w.search(allowed)
	p.budget -= allowed - s.budget
	return s
}

// window has the operations from a checkpoint up to ops[end].
func (p *part[S, T]) window(from checkpoint[S], end int, hopeful bool) window[S, T] {
	w := window[S, T]{part: p, start: from.state}
	unknowns := 0
	for _, op := range slices.Backward(from.pending) {
		if p.history[op].Outcome == Unknown {
			if unknowns++; hopeful && unknowns > recentUnknowns {
				continue
			}
		}
		w.ops = append(w.ops, op)
	}
	w.ops = append(w.ops, p.ops[from.next:end]...)
	if end < len(p.ops) {
		w.horizon = p.history[p.ops[end]].Call
		return w
	}
	w.horizon = p.history[p.ops[end-1]].Call + 1
	for _, op := range w.ops {
		if p.history[op].Outcome == OK {
			w.horizon = max(w.horizon, p.history[op].Return+1)
		}
	}
	return w
}

func (p *part[S, T]) keep(from checkpoint[S], end int, order *prefix[S]) checkpoint[S] {
	for i := 0; i < lookahead && order.before != nil; i++ {
		order = order.before
	}
	kept := order.sortedOps()
	pending := slices.DeleteFunc(slices.Concat(from.pending, p.ops[from.next:end]), func(op int) bool {
		_, found := slices.BinarySearch(kept, op)
		return found
	})
	return checkpoint[S]{order.state, end, pending}
}

// refute looks for a short stretch that ends with the culprit and has no legal
// order whatever came before it. It goes back by up to reach operations.
func (p *part[S, T]) refute(culprit, reach int, initial S) (window[S, T], bool) {
	h := p.history
	if culprit == none {
		return window[S, T]{}, false
	}
	calledBefore := func(t time.Duration) int {
		return sort.Search(len(p.ops), func(i int) bool { return h[p.ops[i]].Call >= t })
	}
	at, horizon := calledBefore(h[culprit].Call), h[culprit].Return+1
	end := calledBefore(horizon)
	for back := 4; back/2 <= max(reach, 2); back *= 2 {
		w := window[S, T]{part: p, start: initial, horizon: horizon, refuting: true, since: h[p.ops[0]].Call}
		if back < at {
			if p.model.anything == nil {
				continue
			}
			w.start, w.since = *p.model.anything, h[p.ops[at-back]].Call
		}
		for _, op := range p.ops[:end] {
			if h[op].Outcome == Unknown || h[op].Return >= w.since {
				w.ops = append(w.ops, op)
			}
		}
		if s := p.search(w); s.found == nil {
			return w, !s.exhausted()
		}
		if back >= at {
			break
		}
	}
	return window[S, T]{}, false
}
