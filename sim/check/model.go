package check

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
)

// A Model says what a system would do if it ran one operation at a time. S is
// its state, and T is an operation with its response.
type Model[S, T any] struct {
	// Init returns the first state. If it is nil, that is the zero S.
	Init func() S
	// Step returns the state after op, and whether the response in op is the
	// right one. Unless answered, op has no response to compare. Step must not
	// change the state that it is given.
	Step func(state S, op T, answered bool) (next S, legal bool)
	// Equal compares states. If it is nil, reflect.DeepEqual does.
	Equal func(a, b S) bool
	// Hash, if not nil, is the same for equal states. It pays when many orders
	// of the same operations leave different states.
	Hash func(state S) uint64
	// ReadOnly, if not nil, picks out answered operations that change no state in
	// which they are legal. The search need not try them in every order.
	ReadOnly func(op T) bool
	// Key, if not nil, splits the history into parts that cannot affect each
	// other. Each has a state of its own, and the check is far quicker.
	Key func(op T) string
	// Budget is how many calls of Step and Equal one search may make. A part
	// gets a few such searches, and more in proportion to its length. If it is
	// zero, it is DefaultBudget.
	Budget int

	// anything, if not nil, is a state that allows whatever some state allows.
	// With it, a stretch of the history can be refuted without what came before.
	anything *S
}

// DefaultBudget lets one search run for a fraction of a second.
const DefaultBudget = 2_000_000

// Linearizable checks with Porcupine that the operations can be put in an order
// that the model allows, and in which each takes effect at one moment between
// its call and its return.
func Linearizable[S, T any](m Model[S, T], h History[T]) Result {
	if r, ok := wellFormed(h); !ok {
		return r
	}
	if m.Equal == nil {
		m.Equal = func(a, b S) bool { return reflect.DeepEqual(a, b) }
	}
	if m.Hash == nil {
		m.Hash = func(S) uint64 { return 0 }
	}
	m.Budget = cmp.Or(m.Budget, DefaultBudget)
	f := findings[T]{history: h}
	var shown window[S, T]
	for _, p := range m.split(h) {
		verdict, w, stuck := p.decide()
		if verdict == Valid {
			if len(f.obstacles) == 0 && len(w.ops) > len(shown.ops) {
				shown = w
			}
			continue
		}
		shown = w
		witness, subject := stuck.witness(), "the operations"
		if m.Key != nil {
			subject += " on " + keyName(p.key)
		}
		if verdict == Undecided {
			f.obstacle("over-budget", witness, "The budget ran out before an order of %s was found or ruled out.", subject)
			continue
		}
		f.fault("not-linearizable", witness, "No order of %s explains “%s” by client %d: the longest legal order leaves %s.",
			subject, h.Span(stuck.op).Text, h[stuck.op].Client, describeState(stuck.after.state))
		break
	}
	result := f.result()
	if shown.part != nil {
		result.Picture = shown.picture
	}
	return result
}

// split returns the parts in the order of their first operations.
func (m *Model[S, T]) split(h History[T]) []*part[S, T] {
	var parts []*part[S, T]
	byKey := map[string]*part[S, T]{}
	for i, op := range h {
		if op.Outcome == Failed {
			continue
		}
		key := ""
		if m.Key != nil {
			key = m.Key(op.Data)
		}
		p := byKey[key]
		if p == nil {
			p = &part[S, T]{model: m, history: h, key: key}
			byKey[key] = p
			parts = append(parts, p)
		}
		p.ops = append(p.ops, i)
	}
	for _, p := range parts {
		slices.SortStableFunc(p.ops, func(a, b int) int { return cmp.Compare(h[a].Call, h[b].Call) })
	}
	return parts
}

func describeState(state any) string {
	const longest = 200
	text := []rune(fmt.Sprintf("%+v", state))
	if len(text) > longest {
		return string(text[:longest]) + "…"
	}
	return string(text)
}
