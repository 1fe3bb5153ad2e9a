package explore

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/sim/trial"
)

// The invariants that can only be checked from outside a run.
const (
	// InvariantHang is broken by a callback that never returns. Its goroutine
	// cannot be stopped, so the program should end soon.
	InvariantHang        = "callback-returns"
	InvariantDeterminism = "deterministic"
)

// Runs make much garbage and keep little, so the collector would never rest.
// The ballast is never touched and takes no memory, but makes it wait longer.
var ballast = sync.OnceValue(func() []byte { return make([]byte, min(runtime.GOMAXPROCS(0), 16)*48<<20) })

// Execute is System.Execute under a watchdog. Its error is the context's.
func (x Explorer) Execute(ctx context.Context, p *plan.Plan, prepare ...func(*trial.Run)) (trial.Result, error) {
	ballast()
	var pulses atomic.Uint64
	goroutine, done := make(chan string, 1), make(chan trial.Result, 1)
	go func() {
		goroutine <- goroutineHeader()
		pprof.SetGoroutineLabels(pprof.WithLabels(ctx, pprof.Labels("seed", strconv.FormatUint(p.Seed, 10))))
		result := trial.Result{Failure: &sim.Failure{Invariant: sim.InvariantPanic, Message: "the run called runtime.Goexit, as t.Fatal does; use Run.Fail"}}
		defer func() { done <- result }()
		result = x.System.Execute(p, append([]func(*trial.Run){func(r *trial.Run) {
			r.OnPulse(func() {
				if pulses.Add(1); ctx.Err() != nil {
					r.Fail("interrupted", "the run was cut short")
				}
			})
		}}, prepare...)...)
	}()

	// Counting ticks, and not time, forgives a machine that was suspended.
	patience := cmp.Or(x.Patience, 30*time.Second)
	tick := min(patience/30, time.Second)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var silent time.Duration
	var heap uint64 // when the silence began
	for seen := uint64(0); silent < patience; silent += tick {
		select {
		case result := <-done:
			return result, ctx.Err()
		case <-ticker.C:
		}
		if now := pulses.Load(); now != seen || silent == 0 {
			seen, silent, heap = now, 0, heapBytes()
		} else if ctx.Err() != nil {
			return trial.Result{}, ctx.Err()
		} else if heapBytes() > 2*heap+runawayHeap {
			break
		}
	}
	return trial.Result{Failure: &sim.Failure{
		Invariant: InvariantHang,
		Message:   fmt.Sprintf("a callback has not returned for %v of real time: it loops or blocks", silent),
		Stack:     stackOf(<-goroutine),
	}}, nil
}

// runawayHeap ends the wait for a loop that allocates, while there is still
// memory left to report it.
const runawayHeap = 1 << 30

func heapBytes() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// goroutineHeader returns "goroutine N ", with which this goroutine's stack begins.
func goroutineHeader() string {
	var buf [40]byte
	header, _, _ := strings.Cut(string(buf[:runtime.Stack(buf[:], false)]), "[")
	return header
}

func stackOf(header string) string {
	buf := make([]byte, 1<<20)
	for stack := range strings.SplitSeq(string(buf[:runtime.Stack(buf, true)]), "\n\n") {
		if strings.HasPrefix(stack, header) {
			return stack
		}
	}
	return ""
}

// ExecuteTwice is Execute, and then a second run. If the two differ, the result
// is a failure that names the first step at which they do: the one that both had,
// or else InvariantDeterminism.
func (x Explorer) ExecuteTwice(ctx context.Context, p *plan.Plan, prepare ...func(*trial.Run)) (trial.Result, error) {
	var first, second []uint64
	digests := func(list *[]uint64) func(*trial.Run) {
		return func(r *trial.Run) { r.OnStep(func() { *list = append(*list, r.Digest()) }) }
	}
	result, err := x.Execute(ctx, p, append([]func(*trial.Run){digests(&first)}, prepare...)...)
	if err != nil || hung(result) {
		return result, err
	}
	again, err := x.Execute(ctx, p, digests(&second))
	switch {
	case err != nil || hung(again):
		return again, err
	case again.Digest == result.Digest && kindOf(again) == kindOf(result):
		return result, nil
	}
	same := 0
	for same < min(len(first), len(second)) && first[same] == second[same] {
		same++
	}
	divergence := x.divergence(ctx, p, uint64(same)+1)
	if result.Failure != nil && kindOf(again) == kindOf(result) {
		// The system's own verdict may name the cause, so it stays on top.
		result.Failure.Message += "\n" + divergence.Message
		return result, ctx.Err()
	}
	result.Failure, result.Evidence = divergence, nil
	return result, ctx.Err()
}

func (x Explorer) divergence(ctx context.Context, p *plan.Plan, step uint64) *sim.Failure {
	f := &sim.Failure{Invariant: InvariantDeterminism, Step: step}
	f.Message = fmt.Sprintf("two runs of one plan first differ at step %d; the vet command looks for the cause", step)
	if e, found := x.stepOf(ctx, p, step); found {
		f.At, f.Process = e.At, e.Process
		if cause, found := x.stepOf(ctx, p, e.Parent); found {
			f.Message += "\n" + cause.String()
		}
		f.Message += "\n" + e.String()
	}
	return f
}

// stepOf runs a plan to see what one of its steps is.
func (x Explorer) stepOf(ctx context.Context, p *plan.Plan, step uint64) (sim.Event, bool) {
	var event sim.Event
	result, err := x.Execute(ctx, p, trial.Traced(func(e sim.Event) {
		// A step of the world's own is best described by what it did.
		if e.Step == step && (!e.Note || event.Kind == sim.KindControl) {
			event = e
		}
	}))
	if err != nil || hung(result) {
		return sim.Event{}, false
	}
	return event, event.Step != 0
}

func hung(r trial.Result) bool { return kindOf(r) == InvariantHang }

// kindOf is empty for a run that passed.
func kindOf(r trial.Result) string {
	if r.Failure == nil {
		return ""
	}
	return r.Failure.Kind()
}
