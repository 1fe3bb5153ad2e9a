package kit

import (
	"fmt"
	"time"
)

// A Step is one message of an exchange. Its parties go by the names given to
// Start and Mock; any other name is an actor outside.
//
// The runner sends what comes from a mock or an actor, and expects what comes
// from a component. An expected value is a Check, or is compared by Equal.
type Step struct {
	kind     stepKind
	from, to string
	name     string
	values   []any
	callback int // among the method's callbacks, from 0
	after    time.Duration
	site     string
}

type stepKind int

const (
	kindCall stepKind = iota
	kindReturn
	kindCallback
	kindAssign
	kindMessage
)

func newStep(kind stepKind, from, to, name string, values []any) Step {
	return Step{kind: kind, from: from, to: to, name: name, values: values, site: site(nil)}
}

// Call is a call of a method. Leave out the arguments that are functions or a
// context.Context: the runner deals with those.
func Call(from, to, method string, args ...any) Step {
	return newStep(kindCall, from, to, method, args)
}

// Return is the return of a Call, with its results. Without it a mock returns
// zero values, and a component's results are not looked at.
func Return(from, to string, results ...any) Step { return newStep(kindReturn, from, to, "", results) }

// Callback is a call of the function that was passed to a method. A mock answers
// the oldest call of the method that is unanswered, or else the latest again.
func Callback(from, to, method string, args ...any) Step {
	return newStep(kindCallback, from, to, method, args)
}

// Assign sets an exported field of a component.
func Assign(from, to, field string, value any) Step {
	return newStep(kindAssign, from, to, field, []any{value})
}

// Message is the sending of a message on the network, as Runner.Watch describes it.
func Message(from, to string, description any) Step {
	return newStep(kindMessage, from, to, "", []any{description})
}

// After puts d between the step before and this one. An expected step must not
// come sooner, give or take a millisecond.
func (s Step) After(d time.Duration) Step {
	s.after = d
	return s
}

// Via picks which of a method's callbacks is called, counting from 0.
func (s Step) Via(callback int) Step {
	s.callback = callback
	return s
}

// At sets the position that failures cite, in place of the caller's.
func (s Step) At(position string) Step {
	s.site = position
	return s
}

func (s Step) isAnswer() bool { return s.kind == kindReturn || s.kind == kindCallback }

func (s Step) label() string {
	values := showAll(s.values...)
	switch {
	case s.kind == kindAssign:
		return s.name + " = " + values
	case s.name == "":
		return values
	case s.callback > 0:
		return fmt.Sprintf("%s(%s) via callback %d", s.name, values, s.callback)
	}
	return s.name + "(" + values + ")"
}

func (s Step) String() string {
	arrow := "->"
	if s.isAnswer() {
		arrow = "-->"
	}
	return fmt.Sprintf("%s %s %s: %s", s.from, arrow, s.to, s.label())
}

// differs says how what happened is not this step, or is empty if it is.
func (s Step) differs(got Step) string {
	if s.kind != got.kind || s.from != got.from || s.to != got.to || s.name != got.name || s.callback != got.callback {
		return "another message came than the one expected"
	}
	if len(s.values) != len(got.values) {
		return fmt.Sprintf("the message has %d values, want %d", len(got.values), len(s.values))
	}
	for i, want := range s.values {
		check, isCheck := want.(Check)
		if !isCheck {
			check = Equal(want)
		}
		if diff := check.Diff(got.values[i]); diff != "" {
			return fmt.Sprintf("value %d: %s", i+1, diff)
		}
	}
	return ""
}
