package check

import (
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

// A window is a stretch of a part, for Porcupine to put in order. Only the
// operations that returned before the horizon have to be in that order.
type window[S, T any] struct {
	part    *part[S, T]
	start   S
	ops     []int
	horizon time.Duration
	// When refuting, operations that were called before since are optional too:
	// they may have had their effect already.
	refuting bool
	since    time.Duration
}

// A prefix is a legal order of some operations, and is Porcupine's state.
type prefix[S any] struct {
	state    S
	hash     uint64
	before   *prefix[S] // nil for the empty order
	op       int        // the last one, or none at either end of the window
	required int        // how many required operations it has
	spare    bool       // op is only worth having if the next one needs it
	complete bool
	// settled says that a read-only operation could come next. If no legal order
	// goes on with that one, none goes on with another.
	settled bool
}

// A search is one run of Porcupine. That is on a goroutine of its own, but
// there is one at a time and no timeout, so the outcome is repeatable.
type search[S, T any] struct {
	window[S, T]
	moves    []move
	budget   int
	cost     int // of one step: Porcupine copies a bit for each operation
	empty    *prefix[S]
	longest  *prefix[S]
	found    *prefix[S]
	panicked any
	// replaying is set while a picture goes over the orders that were found.
	replaying bool
}

// A move is Porcupine's input: an operation, or the end of the window.
type move struct {
	op              int
	required, spare bool
}

func (w window[S, T]) prepare(budget int) (*search[S, T], []porcupine.Operation) {
	s := &search[S, T]{window: w, budget: budget, cost: 1 + len(w.ops)/1024, empty: &prefix[S]{state: w.start, op: none}}
	s.longest = s.empty
	s.moves = make([]move, len(w.ops)+1)
	operations := make([]porcupine.Operation, len(s.moves))
	for i, index := range w.ops {
		op := &w.part.history[index]
		required := op.Outcome == OK && op.Return < w.horizon && (!w.refuting || op.Call >= w.since)
		s.moves[i] = move{index, required, op.Outcome == Unknown || w.refuting && !required}
		operations[i] = porcupine.Operation{Input: &s.moves[i], Call: int64(op.Call), Return: int64(w.horizon)}
		if required {
			operations[i].Return = int64(op.Return)
		}
	}
	last := len(w.ops)
	s.moves[last] = move{op: none}
	operations[last] = porcupine.Operation{Input: &s.moves[last], Call: int64(w.horizon), Return: int64(w.horizon)}
	return s, operations
}

func (w window[S, T]) search(budget int) *search[S, T] {
	s, operations := w.prepare(budget)
	porcupine.CheckOperations(s.porcupineModel(), operations)
	if s.panicked != nil {
		panic(s.panicked)
	}
	return s
}

func (s *search[S, T]) exhausted() bool { return s.budget <= 0 }

func (s *search[S, T]) porcupineModel() porcupine.Model {
	return porcupine.Model{
		Init: func() any { return s.empty },
		Step: func(from, m, _ any) (bool, any) {
			next := s.extend(from.(*prefix[S]), m.(*move))
			return next != nil, next
		},
		Equal: func(a, b any) bool { return s.same(a.(*prefix[S]), b.(*prefix[S])) },
		Hash:  func(p any) uint64 { return p.(*prefix[S]).hash },
	}
}

// contain ends the search if the model panics, so that the panic can be raised
// again on the caller's goroutine.
func (s *search[S, T]) contain() {
	if p := recover(); p != nil {
		s.panicked, s.budget = p, 0
	}
}

// extend returns the order with the move added, or nil. Once the budget is
// spent it refuses everything, which makes Porcupine give up.
func (s *search[S, T]) extend(from *prefix[S], m *move) *prefix[S] {
	switch {
	case from.complete:
		return from
	case m.op == none:
		s.found = from
		return &prefix[S]{state: from.state, op: none, complete: true}
	case s.exhausted() || from.settled && !s.replaying:
		return nil
	}
	defer s.contain()
	s.budget -= s.cost
	state, legal := s.apply(from.state, m.op)
	if !legal || m.spare && s.part.model.Equal(state, from.state) || from.spare && s.needless(from, m, state) {
		return nil
	}
	from.settled = !m.spare && s.readOnly(from.state, m.op)
	next := &prefix[S]{state: state, hash: s.part.model.Hash(state), before: from, op: m.op, required: from.required, spare: m.spare}
	if m.required {
		next.required++
	}
	if next.required > s.longest.required {
		s.longest = next
	}
	return next
}

func (s *search[S, T]) apply(state S, index int) (S, bool) {
	op := &s.part.history[index]
	return s.part.model.Step(state, op.Data, op.Outcome == OK)
}

func (s *search[S, T]) readOnly(state S, index int) bool {
	m := s.part.model
	return m.ReadOnly != nil && m.ReadOnly(s.part.history[index].Data) && (m.anything == nil || !m.Equal(state, *m.anything))
}

// needless reports whether the spare operation that ends from could be left
// out, or put after m, with the same result. Such orders are skipped, since the
// search also meets the simpler one. Otherwise it would try every subset of the
// operations whose outcome is unknown.
func (s *search[S, T]) needless(from *prefix[S], m *move, result S) bool {
	without, legal := s.apply(from.before.state, m.op)
	if !legal {
		return false
	}
	if s.part.model.Equal(without, result) {
		return true
	}
	if m.spare {
		return false
	}
	swapped, legal := s.apply(without, from.op)
	return legal && s.part.model.Equal(swapped, result)
}

// same reports whether two orders of the same operations have the same future.
func (s *search[S, T]) same(a, b *prefix[S]) bool {
	defer s.contain()
	s.budget--
	equal := s.part.model.Equal
	return a.spare == b.spare && equal(a.state, b.state) &&
		(!a.spare || a.op == b.op && equal(a.before.state, b.before.state))
}

func (p *prefix[S]) sortedOps() []int {
	var ops []int
	for ; p.before != nil; p = p.before {
		ops = append(ops, p.op)
	}
	slices.Sort(ops)
	return ops
}

// An impasse is the longest legal order, and the operation that was due next.
type impasse[S any] struct {
	after *prefix[S]
	op    int
}

func (s *search[S, T]) impasse() impasse[S] {
	h, placed, due := s.part.history, s.longest.sortedOps(), none
	for _, m := range s.moves {
		if _, found := slices.BinarySearch(placed, m.op); m.required && !found && (due == none || h[m.op].Return < h[due].Return) {
			due = m.op
		}
	}
	return impasse[S]{s.longest, due}
}

// witness is the end of the order, and then the operation that does not fit.
func (i impasse[S]) witness() []int {
	const context = 4
	if i.op == none {
		return nil
	}
	ops := []int{i.op}
	for p := i.after; p.before != nil && len(ops) <= context; p = p.before {
		ops = append(ops, p.op)
	}
	slices.Reverse(ops)
	return ops
}
