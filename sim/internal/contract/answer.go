package contract

import (
	"errors"
	"go/types"
	"slices"
)

// A call is one that later arrows may answer.
type call struct {
	from, to     string
	method       *types.Func
	step         int
	precondition bool
	returned     bool
	answered     bool // through a callback
}

func (c *call) callbacks() []*types.Var {
	return slices.DeleteFunc(slices.Collect(c.method.Signature().Params().Variables()), func(v *types.Var) bool { return !isCallback(v) })
}

// returnsValues is false for a method that answers through a callback, and
// returns at most a way to cancel.
func (c *call) returnsValues() bool {
	results := slices.Collect(c.method.Signature().Results().Variables())
	return len(c.callbacks()) == 0 || slices.ContainsFunc(results, func(v *types.Var) bool { return !isCallback(v) })
}

// callsTo returns the calls that an arrow could answer, likeliest first: those
// that are unanswered, and among them those that follow the trigger.
func (b *binding) callsTo(a arrow) []*call {
	calls := slices.DeleteFunc(slices.Clone(b.calls), func(c *call) bool { return c.from != a.to || c.to != a.from })
	slices.SortStableFunc(calls, func(x, y *call) int { return x.rank() - y.rank() })
	return calls
}

func (c *call) rank() (rank int) {
	if c.answered {
		rank += 2
	}
	if c.precondition {
		rank++
	}
	return rank
}

// namedCall finds the callback that a label names, by its parameter or its method.
func namedCall(head string, calls []*call) (*call, int) {
	for _, c := range calls {
		names := namesOf(c.callbacks())
		if i := match(head, append(names, c.method.Name())); i >= 0 && len(names) > 0 && head != "" {
			return c, i % len(names)
		}
	}
	return nil, 0
}

func (b *binding) answer(a arrow, calls []*call) error {
	if c, callback := namedCall(a.head, calls); c != nil {
		if !a.parens {
			a.args = "..."
		}
		return b.callBack(a, c, callback, a.args)
	}
	latest := slices.MaxFunc(calls, func(x, y *call) int { return x.step - y.step })
	// A mock returns before the component can do anything else.
	if inTime := !a.inbound || latest.step == len(b.steps)-1 && a.Delay == 0; inTime && !latest.returned && latest.returnsValues() {
		latest.returned = true
		s := slots{what: "the return of " + latest.method.Name(), vars: slices.Collect(latest.method.Signature().Results().Variables())}
		return b.step(a, "Return", "", a.Text, s, 0)
	}
	calls = slices.DeleteFunc(calls, func(c *call) bool { return len(c.callbacks()) == 0 })
	if len(calls) == 0 {
		if b.drifted[a.peer] {
			return nil
		}
		return driftf("%s takes no callback, so its one answer must follow the call at once", latest.method.Name())
	}
	first := calls[0]
	rival := slices.ContainsFunc(calls, func(c *call) bool { return c.rank() == first.rank() && c.method != first.method })
	if rival || len(first.callbacks()) > 1 {
		return errors.New("the answer could go to several callbacks; name its parameter or its method, as in " + first.method.Name() + "(" + a.Text + ")")
	}
	return b.callBack(a, first, 0, a.Text)
}

func (b *binding) callBack(a arrow, c *call, callback int, text string) error {
	c.answered = true
	signature := c.callbacks()[callback].Type().Underlying().(*types.Signature)
	return b.step(a, "Callback", c.method.Name(), text, slotsOf("the callback of "+c.method.Name(), signature), callback)
}
