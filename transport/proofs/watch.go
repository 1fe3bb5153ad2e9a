package proofs

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/api"
)

// Errors of a Watch. Test for them with errors.Is.
var (
	// ErrOverdue says that no signer gave a proof within the bound.
	ErrOverdue = errors.New("the proof is overdue")
	// ErrBacklog says that inputs are added faster than they can be proven.
	ErrBacklog = errors.New("too many inputs are waiting for their proofs")
)

const (
	maxProving      = 32
	maxWaiting      = 1 << 16
	maxWaitingBytes = 128 << 20
	// retries is how often a signer that denies having a record is asked within the bound.
	retries = 10
)

// A Verdict is the end of one input's wait. With Err set it is an alarm.
type Verdict struct {
	evidence.Retained
	// Proven is set without Err, and beside ErrOtherInput and ErrNoRecord of
	// package evidence.
	Proven Proven
	Err    error
}

// A Watch proves each input that it is given, or raises the alarm.
type Watch struct {
	env     env.Env
	client  *Client
	bound   time.Duration
	report  func(Verdict)
	waiting []*watched
	bytes   int // of waiting
	proving []*watched
}

type watched struct {
	evidence.Retained
	deadline time.Duration
	cancel   func()
}

// NewWatch returns a Watch that calls report once for each input, no later than
// bound after it was added.
func NewWatch(e env.Env, c *Client, bound time.Duration, report func(Verdict)) *Watch {
	return &Watch{env: e, client: c, bound: bound, report: report}
}

// Add starts the clock for an input that was acknowledged. Past a bound on
// those that wait, it reports ErrBacklog at once.
func (w *Watch) Add(input evidence.Retained) {
	if len(w.waiting) >= maxWaiting || w.bytes >= maxWaitingBytes {
		w.report(Verdict{Retained: input, Err: ErrBacklog})
		return
	}
	w.bytes += len(input.Input)
	w.waiting = append(w.waiting, &watched{Retained: input, deadline: w.env.Now() + w.bound})
	w.dispatch()
}

// Close drops the inputs that have no verdict yet.
func (w *Watch) Close() {
	for _, in := range w.proving {
		in.cancel()
	}
	w.waiting, w.bytes, w.proving = nil, 0, nil
}

func (w *Watch) dispatch() {
	for len(w.waiting) > 0 && len(w.proving) < maxProving {
		in := w.waiting[0]
		w.waiting[0], w.waiting = nil, w.waiting[1:]
		w.proving, w.bytes = append(w.proving, in), w.bytes-len(in.Input)
		w.prove(in)
	}
}

func (w *Watch) prove(in *watched) {
	in.cancel = w.client.Prove(in.Retained, max(1, in.deadline-w.env.Now()), func(p Proven, err error) {
		failure, _ := errors.AsType[*api.Error](err)
		missing, pause := failure.GetCode() == api.Code_CODE_NOT_FOUND, w.bound/retries
		if missing && w.env.Now() < in.deadline {
			in.cancel = env.After(w.env, min(pause, in.deadline-w.env.Now()), func() { w.prove(in) }).Stop
			return
		}
		if missing || errors.Is(err, transport.ErrTimeout) {
			err = fmt.Errorf("%w: seq %d is not proven after %v: %w", ErrOverdue, in.Seq, w.bound, err)
		}
		w.proving = slices.DeleteFunc(w.proving, func(other *watched) bool { return other == in })
		w.dispatch()
		w.report(Verdict{Retained: in.Retained, Proven: p, Err: err})
	})
}
