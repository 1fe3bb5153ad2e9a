// Package load drives a system with requests, in a closed or an open loop, and
// measures its answers. "seqctl bench" and the benchmark's peers share it, so
// that all are timed alike. It imports nothing of ours.
package load

import (
	"context"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Plan says how hard to drive, and for how long.
type Plan struct {
	// Inflight is how many requests are kept unanswered, or with Rate, the most.
	Inflight int `json:"inflight"`
	// Rate, unless zero, is how many requests are scheduled per second, however
	// slow the answers. Latency then counts from the scheduled time.
	Rate int `json:"rate"`
	// Size is the bytes in a request.
	Size int `json:"size"`
	// Warmup is driven first, and not measured.
	Warmup   time.Duration `json:"warmup_ns"`
	Duration time.Duration `json:"duration_ns"`
}

// Result is what a run measured.
type Result struct {
	Plan
	// Sent and Errors count the warm-up too. Acks does not.
	Sent          uint64  `json:"sent"`
	Acks          uint64  `json:"acks"`
	Errors        uint64  `json:"errors"`
	FirstError    string  `json:"first_error,omitempty"`
	Seconds       float64 `json:"seconds"`
	AcksPerSecond float64 `json:"acks_per_second"`
	P50           float64 `json:"p50_ms"`
	P99           float64 `json:"p99_ms"`
	P999          float64 `json:"p999_ms"`
	Max           float64 `json:"max_ms"`
	// MaxGap is the longest time without an acknowledgement.
	MaxGap float64 `json:"max_gap_ms"`
}

// A Target makes a lane, which carries one request at a time, so that a request
// needs no closure of its own. Each send(n), with n counting up from zero over all
// lanes, must lead to one call of done, from any goroutine. Sends are never concurrent.
type Target func(done func(error)) (send func(n uint64))

// Blocking adapts a call that waits for its answer, with a goroutine per request.
func Blocking(call func(n uint64) error) Target {
	return func(done func(error)) func(uint64) {
		return func(n uint64) { go func() { done(call(n)) }() }
	}
}

type lane struct {
	send         func(n uint64)
	began, ended time.Duration
	err          error
}

type run struct {
	target  Target
	epoch   time.Time
	result  Result
	latency *hdrhistogram.Histogram // in microseconds
	lastAck time.Duration
	maxGap  time.Duration

	lanes int
	free  []*lane
	spare []*lane
	wake  chan struct{}

	mu       sync.Mutex
	answered []*lane
}

// Run drives the target, and waits for the last answers. If ctx ends first, it
// reports what was answered until then.
func Run(ctx context.Context, p Plan, target Target) Result {
	r := &run{target: target, epoch: time.Now(), result: Result{Plan: p}, lastAck: p.Warmup,
		latency: hdrhistogram.New(1, time.Hour.Microseconds(), 3), wake: make(chan struct{}, 1)}
	end := p.Warmup + p.Duration
	if p.Rate == 0 {
		r.closedLoop(ctx, end)
	} else {
		r.openLoop(ctx, end)
	}
	for r.collect(); len(r.free) < r.lanes && ctx.Err() == nil; r.collect() {
		r.await(ctx)
	}
	return r.summary()
}

func (r *run) now() time.Duration { return time.Since(r.epoch) }

func (r *run) hasRoom() bool { return len(r.free) > 0 || r.lanes < r.result.Inflight }

func (r *run) closedLoop(ctx context.Context, end time.Duration) {
	// Reading the clock is a tenth of a fast client's work. Sends that share a
	// reading overstate their latency, by under half a percent.
	sharing := 1 + r.result.Inflight/256
	for r.now() < end && ctx.Err() == nil {
		for r.collect(); r.hasRoom(); {
			for now, i := r.now(), 0; i < sharing && r.hasRoom(); i++ {
				r.send(now)
			}
		}
		r.await(ctx)
	}
}

// openLoop goes on past the end for what a slow system has held up, since those
// requests have waited the longest, but gives up on them at twice the time.
func (r *run) openLoop(ctx context.Context, end time.Duration) {
	const longestPause = 50 * time.Millisecond // so that an interrupt is noticed
	for now := r.now(); now < 2*end && ctx.Err() == nil; now = r.now() {
		due := time.Duration(float64(r.result.Sent) / float64(r.result.Rate) * float64(time.Second))
		if len(r.free) == 0 {
			r.collect()
		}
		switch {
		case min(due, end) > now:
			pause(min(min(due, end)-now, longestPause))
		case due >= end:
			return
		case r.hasRoom():
			r.send(due)
		default:
			r.await(ctx)
		}
	}
}

func (r *run) send(began time.Duration) {
	if len(r.free) == 0 {
		r.free = append(r.free, r.newLane())
	}
	l := r.free[len(r.free)-1]
	r.free, l.began = r.free[:len(r.free)-1], began
	r.result.Sent++
	l.send(r.result.Sent - 1)
}

func (r *run) newLane() *lane {
	l := new(lane)
	r.lanes++
	l.send = r.target(func(err error) {
		l.ended, l.err = r.now(), err
		r.mu.Lock()
		r.answered = append(r.answered, l)
		first := len(r.answered) == 1
		r.mu.Unlock()
		if first {
			select {
			case r.wake <- struct{}{}:
			default:
			}
		}
	})
	return l
}

func (r *run) await(ctx context.Context) {
	select {
	case <-r.wake:
	case <-ctx.Done():
	}
}

// collect records the answers that have come, and frees their lanes.
func (r *run) collect() {
	r.mu.Lock()
	answered := r.answered
	r.answered = r.spare[:0]
	r.mu.Unlock()
	r.free, r.spare = append(r.free, answered...), answered
	for _, l := range answered {
		switch {
		case l.err != nil:
			if r.result.Errors++; r.result.Errors == 1 {
				r.result.FirstError = l.err.Error()
			}
		case l.ended >= r.result.Warmup:
			r.result.Acks++
			r.maxGap, r.lastAck = max(r.maxGap, l.ended-r.lastAck), max(r.lastAck, l.ended)
			_ = r.latency.RecordValue(min(l.ended-l.began, time.Hour).Microseconds()) // it is in range
		}
	}
}

func (r *run) summary() Result {
	result, now := r.result, r.now()
	if result.Seconds = max(0, now-result.Warmup).Seconds(); result.Seconds > 0 {
		result.AcksPerSecond = float64(result.Acks) / result.Seconds
	}
	percentile := func(p float64) float64 { return float64(r.latency.ValueAtPercentile(p)) / 1000 }
	result.P50, result.P99, result.P999, result.Max = percentile(50), percentile(99), percentile(99.9), percentile(100)
	result.MaxGap = float64(max(r.maxGap, now-r.lastAck).Microseconds()) / 1000
	return result
}
