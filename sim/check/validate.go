package check

import (
	"fmt"
	"slices"
)

// A validator is an operation with rules of its own.
type validator interface{ validate() error }

func (op *Op[T]) validate() error {
	switch {
	case op.Outcome != OK && op.Outcome != Failed && op.Outcome != Unknown:
		return fmt.Errorf("the outcome is %q, not one of %q", op.Outcome, []Outcome{OK, Failed, Unknown})
	case op.Outcome == OK && op.Return < op.Call:
		return fmt.Errorf("the return, at %v, is before the call, at %v", op.Return, op.Call)
	}
	if v, ok := any(&op.Data).(validator); ok {
		return v.validate()
	}
	return nil
}

// wellFormed reports whether every operation makes sense by itself, and if not
// gives the checker's result.
func wellFormed[T any](h History[T]) (Result, bool) {
	for i := range h {
		if err := h[i].validate(); err != nil {
			return malformed(h, nil, "In op %d, %v.", i, err), false
		}
	}
	return Result{}, true
}

func (k Kind) among(kinds ...Kind) error {
	if slices.Contains(kinds, k) {
		return nil
	}
	return fmt.Errorf("the kind is %q, not one of %q", k, slices.Clone(kinds))
}

func (o RegisterOp) validate() error { return o.Kind.among(Read, Write, Swap) }
func (o SetOp) validate() error      { return o.Kind.among(Add, Read) }
func (o WatchOp) validate() error    { return o.Kind.among(Write, Open, Deliver, Progress) }

func (o BankOp) validate() error {
	if o.Amount < 0 {
		return fmt.Errorf("the amount, %d, is negative", o.Amount)
	}
	return o.Kind.among(Open, Transfer, Read)
}

func (t Txn) validate() error {
	for _, step := range t {
		if err := step.Kind.among(Push, Read); err != nil {
			return err
		}
	}
	return nil
}
