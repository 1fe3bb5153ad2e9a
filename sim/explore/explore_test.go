package explore_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/explore"
	"github.com/sequencer/sequencer/sim/internal/toy"
	"github.com/sequencer/sequencer/sim/trial"
)

func run(t *testing.T, x explore.Explorer, c explore.Campaign, shard explore.Shard) *explore.Summary {
	s := explore.NewSummary(x.System, c, shard)
	x.Explore(t.Context(), s)
	return s
}

func assertSame(t *testing.T, want, got *explore.Summary) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(explore.Summary{}, "WallSeconds", "CPUSeconds")); diff != "" {
		t.Error(diff)
	}
}

func careless(jobs int) explore.Explorer {
	return explore.Explorer{System: toy.System(true), Jobs: jobs}
}

var campaign = explore.Campaign{Seed: 1, Runs: 400}

func TestSoundSystemPasses(t *testing.T) {
	s := run(t, explore.Explorer{System: toy.System(false)}, campaign, explore.Whole())
	if s.Runs != campaign.Runs || s.Failed > 0 || s.OpsAcked == 0 || !slices.Equal(s.Probes.Never(), []string{string(toy.Unreachable)}) {
		t.Errorf("%+v", s)
	}
}

func TestJobsDoNotMatter(t *testing.T) {
	var summaries []*explore.Summary
	for _, jobs := range []int{1, 5} {
		s := run(t, careless(jobs), campaign, explore.Whole())
		if len(s.Failures) != 1 || s.Failures[0].Count != s.Failed || s.Failed < 2 {
			t.Fatalf("%d runs failed in %d ways", s.Failed, len(s.Failures))
		}
		if err := careless(jobs).ShrinkFailure(t.Context(), s.Failures[0]); err != nil {
			t.Fatal(err)
		}
		summaries = append(summaries, s)
	}
	assertSame(t, summaries[0], summaries[1])
}

func TestShardsAddUpToTheWhole(t *testing.T) {
	var shards []*explore.Summary
	for _, i := range []int{2, 0, 1} {
		shards = append(shards, run(t, careless(2), campaign, explore.Shard{Index: i, Count: 3}))
	}
	merged, err := explore.Merge(shards)
	if err != nil {
		t.Fatal(err)
	}
	whole := run(t, careless(2), campaign, explore.Whole())
	assertSame(t, whole, merged)
	for want, bad := range map[string][]*explore.Summary{
		"1/3 is missing": shards[:2], "twice": {shards[0], shards[0]}, "differ": {shards[0], whole},
	} {
		if _, err := explore.Merge(bad); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestInterruptedExplorationGoesOn(t *testing.T) {
	x := careless(3)
	s := explore.NewSummary(x.System, campaign, explore.Whole())
	ctx, cancel := context.WithCancel(t.Context())
	x.Progress = func(s *explore.Summary) {
		if s.Runs == 50 {
			cancel()
		}
	}
	if x.Explore(ctx, s); s.Runs == campaign.Runs {
		t.Fatal("it ran to the end")
	}
	x.Explore(t.Context(), s)
	assertSame(t, run(t, careless(1), campaign, explore.Whole()), s)
}

func TestShrinkAndPointOfNoReturn(t *testing.T) {
	x := careless(2)
	x.FailFast = true
	s := run(t, x, campaign, explore.Whole())
	if uint64(s.Runs) != s.Failures[0].Seed {
		t.Errorf("it made %d runs, and seed %d failed", s.Runs, s.Failures[0].Seed)
	}
	small, result, err := x.Shrink(t.Context(), x.System.Generate(s.Failures[0].Seed, trial.Shape{}))
	if err != nil {
		t.Fatal(err)
	}
	if len(small.Faults) != 1 || len(small.Ops) != 1 || small.Duration > time.Second || result.Failure.Invariant != toy.Durable {
		t.Fatalf("%v\n%v", small, result.Failure)
	}
	point, err := x.PointOfNoReturn(t.Context(), small, result.Failure)
	if err != nil || point.Event.Kind != sim.KindFault {
		t.Errorf("the point of no return is not the power loss: %v, %v", point, err)
	}
	small.Faults = nil
	if _, _, err := x.Shrink(t.Context(), small); !errors.Is(err, explore.ErrPasses) {
		t.Errorf("without its fault: %v", err)
	}
}

func firstFailure(t *testing.T, x explore.Explorer) *explore.Failure {
	s := run(t, x, explore.Campaign{Seed: 7, Runs: 1}, explore.Whole())
	if len(s.Failures) != 1 || s.Failures[0].Seed != 7 {
		t.Fatalf("failures: %v", s.Failures)
	}
	return s.Failures[0]
}

func TestNondeterminismIsPinnedToAStep(t *testing.T) {
	var leak atomic.Int32
	f := firstFailure(t, explore.Explorer{System: toy.Boot(func(e env.Env) {
		e.ListenDatagrams(func(env.Addr, []byte) {})
		env.After(e, time.Second, func() { _ = e.SendDatagram(e.Addr(), []byte{byte(leak.Add(1))}) })
	})})
	if f.Invariant != explore.InvariantDeterminism || f.Step != 3 || !strings.Contains(f.Message, "datagram") {
		t.Error(f)
	}
}

func TestEndlessCallbackIsReported(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	f := firstFailure(t, explore.Explorer{System: toy.Boot(func(env.Env) { <-release }), Patience: 100 * time.Millisecond})
	if f.Invariant != explore.InvariantHang || !strings.Contains(f.Stack, "TestEndlessCallbackIsReported") {
		t.Error(f)
	}
}

func TestChatterIsReported(t *testing.T) {
	f := firstFailure(t, explore.Explorer{System: toy.Boot(func(e env.Env) {
		var again env.Timer
		again = env.After(e, 0, func() { again.Reset(time.Microsecond) })
	})})
	if f.Invariant != trial.InvariantStorm {
		t.Error(f)
	}
}

func TestPanicsAreGroupedBySite(t *testing.T) {
	system := toy.Boot(func(e env.Env) {
		var none []int
		if n := e.Rand().IntN(100); n < 50 {
			env.After(e, 0, func() { none[n]++ })
		} else {
			env.After(e, 0, func() { panic(n) })
		}
	})
	if s := run(t, explore.Explorer{System: system}, explore.Campaign{Runs: 20}, explore.Whole()); s.Failed != 20 || len(s.Failures) != 2 {
		t.Errorf("%d runs failed in these ways: %v", s.Failed, s.Failures)
	}
}
