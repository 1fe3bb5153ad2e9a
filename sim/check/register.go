package check

import "fmt"

// Register checks that reads, writes and compare-and-swaps of independent keys
// are linearizable. It is quickest if no value is written to a key twice.
func Register(h History[RegisterOp]) Result {
	plain := Model[register, RegisterOp]{
		Step:     register.step,
		Equal:    func(a, b register) bool { return a == b },
		ReadOnly: func(op RegisterOp) bool { return !op.stores(true) },
		Key:      func(op RegisterOp) string { return op.Key },
		anything: &register{open: true},
	}
	// The plain model explains a failure best. Looking ahead copes with far more
	// concurrency, but blames the write that a stale read ignores, not the read.
	brief, farsighted := plain, plain
	brief.Budget = DefaultBudget / 100
	result := Linearizable(brief, h)
	if result.Verdict == Undecided {
		farsighted.Step, farsighted.anything = observersOf(h).step, nil
		result = Linearizable(farsighted, h)
	}
	if result.Verdict == Undecided {
		result = Linearizable(plain, h)
	}
	return result
}

type register struct {
	value int64
	open  bool // it may hold any value
	// observed counts the operations that have seen the value, if it is unique.
	observed int
}

func (o RegisterOp) stores(answered bool) bool {
	return o.Kind == Write || o.Kind == Swap && (o.Swapped || !answered)
}

func (r register) step(op RegisterOp, answered bool) (register, bool) {
	switch {
	case op.Kind == Write:
		return register{value: op.Value}, true
	case op.Kind == Read && !answered:
		return r, true
	case op.Kind == Read:
		return register{value: op.Value}, r.open || r.value == op.Value
	case answered && !op.Swapped:
		return r, r.open || r.value != op.Expect
	case r.open || r.value == op.Expect:
		return register{value: op.Value}, true
	}
	return r, !answered
}

func (r register) String() string {
	if r.open {
		return "any value"
	}
	return fmt.Sprint("the value ", r.value)
}

// observers counts, for each value that a key can get only once, the operations
// that saw it there.
type observers map[keyed]int

// sees returns the value that an answered operation found, if it tells.
func (o RegisterOp) sees() (keyed, bool) {
	if o.Kind == Read {
		return keyed{o.Key, o.Value}, true
	}
	return keyed{o.Key, o.Expect}, o.Kind == Swap && o.Swapped
}

func observersOf(h History[RegisterOp]) observers {
	counts := observers{}
	for _, op := range h {
		if value, tells := op.Data.sees(); tells && op.Outcome == OK {
			counts[value]++
		}
	}
	stored := map[keyed]bool{}
	for _, op := range h {
		if value := (keyed{op.Data.Key, op.Data.Value}); counts[value] > 0 && op.Outcome != Failed && op.Data.stores(op.Outcome == OK) {
			if stored[value] || value.value == 0 {
				delete(counts, value)
			}
			stored[value] = true
		}
	}
	return counts
}

// step is register.step, but will not replace a value before all who saw it
// have. No such order could be completed, and among many concurrent operations
// the search would take exponentially long to learn that.
func (o observers) step(r register, op RegisterOp, answered bool) (register, bool) {
	next, legal := r.step(op, answered)
	if !legal {
		return next, false
	}
	expected := o[keyed{op.Key, r.value}]
	if _, tells := op.sees(); tells && answered && expected > 0 {
		r.observed++
	}
	if next.value == r.value {
		return r, true
	}
	return next, r.observed >= expected
}
