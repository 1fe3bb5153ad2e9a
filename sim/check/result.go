package check

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Verdict is a checker's answer.
type Verdict string

// The verdicts. Only Valid is a pass.
const (
	Valid   Verdict = "valid"
	Invalid Verdict = "invalid"
	// Undecided says that the history is malformed, holds too little evidence,
	// or would take more than the checker's budget.
	Undecided Verdict = "unknown"
)

// Result is what a checker found.
type Result struct {
	Verdict Verdict `json:"verdict"`
	// Anomalies has the first example of each kind, and is empty only if the
	// verdict is Valid. Those that make the history Invalid come first.
	Anomalies []Anomaly `json:"anomalies,omitempty"`
	// Set counts the elements by their fate. Only the Set checker fills it in.
	Set *SetCounts `json:"set,omitempty"`
	// Picture, if not nil, writes Porcupine's view of the history as an HTML
	// page: of the stretch that is at fault, or else the start of the busiest key.
	Picture func(w io.Writer) error `json:"-"`
}

// An Anomaly is a reason why a history is not Valid.
type Anomaly struct {
	// Name is the kind of anomaly, such as "lost" or "G-single".
	Name     string `json:"name"`
	Sentence string `json:"sentence"`
	// Witness is the few operations that show it.
	Witness []Span `json:"witness,omitempty"`
	// Cycle, for a dependency cycle, says why each witness must come before the
	// next, and the last before the first.
	Cycle []Dependency `json:"cycle,omitempty"`
}

// A Dependency is an edge of a cycle.
type Dependency struct {
	Kind   string `json:"kind"` // "ww", "wr", "rw" or "real-time"
	Reason string `json:"reason"`
}

// Err is nil for a Valid history, and otherwise tells of its first anomaly.
func (r Result) Err() error {
	switch {
	case r.Verdict == Valid:
		return nil
	case len(r.Anomalies) == 0:
		return errors.New("the history was not checked")
	}
	return r.Anomalies[0]
}

// Error gives the sentence, and then the witness line by line.
func (a Anomaly) Error() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s", a.Name, a.Sentence)
	for i, op := range a.Witness {
		fmt.Fprintf(&b, "\n  %v", op)
		if i < len(a.Cycle) {
			fmt.Fprintf(&b, "\n    ↓ %s: %s", a.Cycle[i].Kind, a.Cycle[i].Reason)
		}
	}
	return b.String()
}

// findings collects a checker's anomalies, one of each name.
type findings[T any] struct {
	history   History[T]
	faults    []Anomaly
	obstacles []Anomaly
}

func (f *findings[T]) has(name string) bool { return named(f.faults, name) }

// fault notes proof that the system misbehaved.
func (f *findings[T]) fault(name string, witness []int, format string, args ...any) {
	if !f.has(name) {
		f.faults = append(f.faults, f.anomaly(name, witness, format, args))
	}
}

// obstacle notes why the checker cannot vouch for the history.
func (f *findings[T]) obstacle(name string, witness []int, format string, args ...any) {
	if !named(f.obstacles, name) {
		f.obstacles = append(f.obstacles, f.anomaly(name, witness, format, args))
	}
}

func (f *findings[T]) anomaly(name string, witness []int, format string, args []any) Anomaly {
	a := Anomaly{Name: name, Sentence: fmt.Sprintf(format, args...)}
	for _, index := range witness {
		a.Witness = append(a.Witness, f.history.Span(index))
	}
	return a
}

func (f *findings[T]) result() Result {
	r := Result{Verdict: Valid, Anomalies: append(f.faults, f.obstacles...)}
	if len(f.faults) > 0 {
		r.Verdict = Invalid
	} else if len(f.obstacles) > 0 {
		r.Verdict = Undecided
	}
	return r
}

// malformed is the result for a history that breaks its workload's rules.
func malformed[T any](h History[T], witness []int, format string, args ...any) Result {
	f := findings[T]{history: h}
	f.obstacle("malformed", witness, format, args...)
	return f.result()
}

func named(anomalies []Anomaly, name string) bool {
	return slices.ContainsFunc(anomalies, func(a Anomaly) bool { return a.Name == name })
}
