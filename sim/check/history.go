// Package check judges what clients saw of a system: a History of operations,
// each with the time of its call, the time of its return, and its outcome. The
// history may come from the simulator, from real processes, or from a file.
//
// There is a checker for each of six workloads (Register, Bank, Set, Append,
// Watch and Membership), and Linearizable takes a Model of your own. Each is a
// pure function of its history, and gives up after a fixed amount of work
// rather than of time, so a verdict is the same on every machine.
//
// The package imports no other package of this module.
package check

import (
	"fmt"
	"time"
)

// Outcome is what a client learned about the effect of an operation.
type Outcome string

// The outcomes. An operation that was never ended is Unknown.
const (
	// OK says that it took effect once, between its call and its return.
	OK Outcome = "ok"
	// Failed says that it certainly had no effect, and never will.
	Failed Outcome = "failed"
	// Unknown says that it may take effect at any time after its call, even
	// after the client gave up, or never.
	Unknown Outcome = "unknown"
)

// An Op is one operation of one client. Times are from any one clock. An
// operation precedes another only if it returned strictly before the other's
// call.
type Op[T any] struct {
	Client  int           `json:"client"`
	Call    time.Duration `json:"call"`
	Return  time.Duration `json:"return"`
	Outcome Outcome       `json:"outcome"`
	// Data is the request and, if the outcome is OK, what came back.
	Data T `json:"op"`
}

// A History is a list of operations. Only the Watch and Membership checkers
// depend on its order: they read each client's operations as a stream.
type History[T any] []Op[T]

// Begin records a call, and returns its index for End.
func (h *History[T]) Begin(client int, now time.Duration, request T) int {
	*h = append(*h, Op[T]{Client: client, Call: now, Outcome: Unknown, Data: request})
	return len(*h) - 1
}

// End records the return of the call at index. Data replaces the request, so
// it holds both the request and the response.
func (h History[T]) End(index int, now time.Duration, outcome Outcome, data T) {
	op := &h[index]
	op.Return, op.Outcome, op.Data = now, outcome, data
}

// Observe records something that a client was told without asking.
func (h *History[T]) Observe(client int, now time.Duration, data T) {
	*h = append(*h, Op[T]{Client: client, Call: now, Return: now, Outcome: OK, Data: data})
}

// A Span is an operation of any workload, with its data put into words.
type Span struct {
	Index   int           `json:"index"` // in its history
	Client  int           `json:"client"`
	Call    time.Duration `json:"call"`
	Return  time.Duration `json:"return"`
	Outcome Outcome       `json:"outcome"`
	Text    string        `json:"text"`
}

// Span describes the operation at index.
func (h History[T]) Span(index int) Span {
	op := h[index]
	text := fmt.Sprintf("%+v", op.Data)
	if d, ok := any(op.Data).(describer); ok {
		text = d.describe(op.Outcome == OK)
	}
	return Span{index, op.Client, op.Call, op.Return, op.Outcome, text}
}

// Spans describes every operation.
func (h History[T]) Spans() []Span {
	spans := make([]Span, len(h))
	for i := range h {
		spans[i] = h.Span(i)
	}
	return spans
}

func (s Span) String() string {
	when := fmt.Sprintf("%v to %v", s.Call, s.Return)
	switch {
	case s.Outcome == Unknown:
		when = fmt.Sprintf("from %v, outcome unknown", s.Call)
	case s.Outcome == Failed:
		when += ", failed"
	case s.Call == s.Return:
		when = fmt.Sprintf("at %v", s.Call)
	}
	return fmt.Sprintf("op %d, client %d: %s (%s)", s.Index, s.Client, s.Text, when)
}

// A describer is an operation that reads better than its fields do.
type describer interface{ describe(answered bool) string }
