package load

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"
)

func TestClosedLoopKeepsItsWindowAndCountsEveryAnswer(t *testing.T) {
	var inflight, over atomic.Int64
	r := Run(t.Context(), Plan{Inflight: 4, Duration: 100 * time.Millisecond}, Blocking(func(n uint64) error {
		if inflight.Add(1) > 4 {
			over.Add(1)
		}
		defer inflight.Add(-1)
		if time.Sleep(time.Millisecond); n == 2 {
			return errors.New("the third fails")
		}
		return nil
	}))
	if over.Load() > 0 || r.Errors != 1 || r.FirstError != "the third fails" || r.Acks != r.Sent-1 || r.P50 < 1 {
		t.Errorf("%d over the window, and %+v", over.Load(), r)
	}
}

func TestOpenLoopChargesAStallToTheRequestsThatItHeldUp(t *testing.T) {
	r := Run(t.Context(), Plan{Inflight: 1, Rate: 100, Duration: 400 * time.Millisecond}, Blocking(func(n uint64) error {
		if n == 0 {
			time.Sleep(400 * time.Millisecond)
		}
		return nil
	}))
	if r.Sent > 40 || r.P50 < 190 || r.MaxGap < 400 {
		t.Errorf("%+v", r)
	}
}

func TestInterruptEndsARunThatGetsNoAnswers(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r := Run(ctx, Plan{Inflight: 3, Duration: time.Hour}, func(func(error)) func(uint64) {
		return func(uint64) { cancel() }
	})
	if r.Sent != 3 || r.Acks != 0 {
		t.Errorf("%+v", r)
	}
}

func TestStampRoundTrip(t *testing.T) {
	if n, ok := StampOf(Stamp(Payload(128), 1<<40+7)); !ok || n != 1<<40+7 {
		t.Errorf("got %d, %v", n, ok)
	}
	if _, ok := StampOf(Stamp(Payload(8), 1)); ok {
		t.Error("a short payload has a stamp")
	}
}
