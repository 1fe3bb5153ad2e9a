package sim

import (
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/sequencer/sequencer/core/env"
)

// The invariants that every world checks.
const (
	InvariantPanic = "no-panic"
	InvariantSpin  = "time-advances"
)

// A Failure is a broken invariant. It ends the run.
type Failure struct {
	Invariant string        `json:"invariant"`
	Message   string        `json:"message"` // a plain sentence
	Step      uint64        `json:"step"`
	At        time.Duration `json:"at_ns"`
	Process   string        `json:"process,omitempty"`
	// Site is the function that panicked, and Stack how it got there.
	Site  string `json:"site,omitempty"`
	Stack string `json:"stack,omitempty"`
}

// Where gives the step, the time and the process.
func (f *Failure) Where() string {
	where := fmt.Sprintf("step %d, %v", f.Step, f.At.Round(time.Microsecond))
	if f.Process != "" {
		where += ", " + f.Process
	}
	return where
}

func (f *Failure) Error() string {
	return strings.TrimSpace(fmt.Sprintf("%s at %s: %s\n%s", f.Invariant, f.Where(), f.Message, f.Stack))
}

// Kind is the same for failures that are likely to be one bug.
func (f *Failure) Kind() string {
	if f.Site != "" {
		return f.Invariant + " in " + f.Site
	}
	return f.Invariant
}

// Fail ends the run after the current step. Only the first failure counts.
func (w *World) Fail(invariant, format string, args ...any) {
	if w.failure != nil {
		return
	}
	w.failure = &Failure{Invariant: invariant, Message: fmt.Sprintf(format, args...), Step: w.step, At: w.now}
	if w.current != nil {
		w.failure.Process = w.current.name
	}
	if w.Tracing() {
		w.Note(w.current, KindFailure, invariant+": "+w.failure.Message)
	}
}

// Failure returns what ended the run, or nil.
func (w *World) Failure() *Failure { return w.failure }

// Err is Failure as an error.
func (w *World) Err() error {
	if w.failure == nil {
		return nil
	}
	return w.failure
}

// Guard runs fn between steps, and turns its panic into the world's failure.
func (w *World) Guard(fn func()) {
	defer w.recoverFailure()
	fn()
}

func (w *World) recoverFailure() {
	value := recover()
	if value == nil || w.failure != nil {
		return
	}
	site, stack := panicStack()
	if violation, ok := value.(env.Violation); ok {
		w.Fail(string(violation.Invariant), "an assertion in the code does not hold")
	} else {
		w.Fail(InvariantPanic, "panic: %v", value)
		w.failure.Site = site
	}
	w.failure.Stack = stack
}

// panicStack returns the calls between the event loop and a panic, and the
// innermost function among them that is not just raising the panic.
func panicStack() (site, stack string) {
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		name := frame.Function[strings.LastIndexByte(frame.Function, '/')+1:]
		switch {
		case name == "sim.(*World).advance" || name == "sim.(*World).Guard":
			return site, stack
		case strings.HasPrefix(name, "runtime."):
			continue
		case site == "" && !strings.Contains(name, ".Panic"):
			site = name
		}
		stack += fmt.Sprintf("%s  %s:%d\n", name, frame.File, frame.Line)
	}
	return site, stack
}

// A world spins if it takes spinSteps steps within spinTime.
const (
	spinInterval = 1 << 12
	spinSteps    = 1 << 19
	spinTime     = time.Millisecond
)

type spinDetector struct {
	step uint64
	at   time.Duration
}

func (w *World) checkSpin() {
	for _, pulse := range w.observers.pulses {
		pulse()
	}
	switch {
	case w.now-w.spin.at > spinTime:
		w.spin = spinDetector{w.step, w.now}
	case w.step-w.spin.step >= spinSteps:
		w.Fail(InvariantSpin, "%d steps ran while time stood still", spinSteps)
	}
}
