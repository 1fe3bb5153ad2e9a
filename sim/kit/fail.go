package kit

import (
	"fmt"
	"iter"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/sequencer/sequencer/sim"
)

// The invariants under which a test's failures are reported.
const (
	invariantCheck    = "check"
	invariantStall    = "progress"
	invariantExchange = "exchange"
)

// abort unwinds a run whose world has failed. The world recovers it.
type abort struct{}

func (t *Runner) record(invariant, site, message string) {
	if t.Failed() {
		return
	}
	if site != "" {
		message = site + ": " + message
	}
	t.World.Fail(invariant, "%s%s", strings.TrimSpace(message), t.script.listing())
	t.World.Failure().Site = site // so that shrinking stays with this line
}

func (t *Runner) failAt(invariant, site, format string, args ...any) {
	t.record(invariant, site, fmt.Sprintf(format, args...))
	panic(abort{})
}

func callers() iter.Seq[runtime.Frame] {
	var counters [48]uintptr
	frames := runtime.CallersFrames(counters[:runtime.Callers(3, counters[:])])
	return func(yield func(runtime.Frame) bool) {
		for more := true; more; {
			var frame runtime.Frame
			if frame, more = frames.Next(); !yield(frame) {
				return
			}
		}
	}
}

const simPath = "github.com/sequencer/sequencer/sim"

// site is the innermost line of the user's that led here, or empty if there is none.
func site(helpers map[string]bool) string {
	for frame := range callers() {
		switch name := frame.Function; {
		case strings.HasPrefix(name, simPath+"."):
			return ""
		case helpers[name], strings.HasPrefix(name, simPath+"/kit."), strings.HasPrefix(name, "go.uber.org/mock/"), strings.HasPrefix(name, "reflect."):
		default:
			return fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line)
		}
	}
	return ""
}

func (t *Runner) site() string { return site(t.helpers) }

// Helper keeps the calling function out of the positions in messages.
func (t *Runner) Helper() {
	for frame := range callers() {
		t.helpers[frame.Function] = true
		return
	}
}

// Failed reports whether this run has failed.
func (t *Runner) Failed() bool { return t.run.Failed() }

// Errorf fails the run, which ends at its next wait. Only the first failure is kept.
func (t *Runner) Errorf(format string, args ...any) {
	t.record(invariantCheck, t.site(), fmt.Sprintf(format, args...))
}

// Fatalf fails the run and ends it. It may be called on the loop too.
func (t *Runner) Fatalf(format string, args ...any) {
	t.failAt(invariantCheck, t.site(), format, args...)
}

// Logf adds a note to the run's trace and report.
func (t *Runner) Logf(format string, args ...any) {
	if t.World.Tracing() {
		t.World.Note(t.World.Current(), sim.KindNote, strings.TrimSpace(fmt.Sprintf(format, args...)))
	}
}

// Error implements testing.TB.
func (t *Runner) Error(args ...any) { t.Errorf("%s", fmt.Sprintln(args...)) }

// Fatal implements testing.TB.
func (t *Runner) Fatal(args ...any) { t.Fatalf("%s", fmt.Sprintln(args...)) }

// Log implements testing.TB.
func (t *Runner) Log(args ...any) { t.Logf("%s", fmt.Sprintln(args...)) }

// Fail implements testing.TB.
func (t *Runner) Fail() { t.Error("the test failed") }

// FailNow implements testing.TB.
func (t *Runner) FailNow() { t.Fatal("the test failed") }

// SkipNow fails, since one run cannot skip the test that all runs share.
func (t *Runner) SkipNow() { t.Fatal("skip a test before kit.Run, not inside it") }

// Skip is SkipNow.
func (t *Runner) Skip(...any) { t.SkipNow() }

// Skipf is SkipNow.
func (t *Runner) Skipf(string, ...any) { t.SkipNow() }
