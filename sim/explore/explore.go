// Package explore runs many plans of a system on all cores, and makes sense of
// those that fail: it groups them, shrinks them, and finds the step after which
// they were certain. No result depends on the number of cores. Of this module
// it imports core/env and the packages of sim up to trial.
//
//sim:real it drives simulations from outside
package explore

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/sim/trial"
)

// A Campaign says which runs to make. Run i, from 0, has the seed Seed+i.
type Campaign struct {
	Seed  uint64      `json:"seed"`
	Runs  int         `json:"runs"`
	Shape trial.Shape `json:"shape"`
}

// A Shard is the runs whose number leaves Index when divided by Count.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// Whole is the shard that has every run.
func Whole() Shard { return Shard{0, 1} }

// An Explorer runs a system's plans. Only System is needed.
type Explorer struct {
	System *trial.System
	Jobs   int // by default, one for each core
	// FailFast ends an exploration with its first failure.
	FailFast bool
	// Progress, if set, sees the summary after each run.
	Progress func(*Summary)
	// Patience is how long one callback may take, in real time, before it counts
	// as an endless loop. The default is 30 s.
	Patience time.Duration
	// ShrinkEffort is about how many steps one Shrink may simulate.
	ShrinkEffort uint64
}

func (x Explorer) jobs() int { return cmp.Or(x.Jobs, runtime.GOMAXPROCS(0)) }

// A task is one run of a campaign, and then its outcome.
type task struct {
	seed   uint64
	plan   *plan.Plan
	result trial.Result
	done   chan struct{}
}

// Explore makes the runs that the summary does not yet cover, and adds them to
// it in order. If ctx ends first, a later call can go on from there.
func (x Explorer) Explore(ctx context.Context, s *Summary) {
	began, cpu, wall := time.Now(), s.CPUSeconds-cpuTime().Seconds(), s.WallSeconds
	tally := func() {
		s.WallSeconds, s.CPUSeconds = wall+time.Since(began).Seconds(), cpu+cpuTime().Seconds()
	}
	defer tally()

	ahead := 64 * x.jobs()
	ctx, cancel := context.WithCancel(ctx)
	todo, inOrder := make(chan *task, ahead), make(chan *task, ahead)
	var workers sync.WaitGroup
	defer func() {
		cancel()
		close(todo)
		workers.Wait()
	}()
	campaign := s.Campaign
	for range x.jobs() {
		workers.Go(func() {
			for t := range todo {
				if ctx.Err() == nil && x.perform(ctx, campaign, t) == nil {
					close(t.done)
				}
			}
		})
	}

	for issued := s.Runs; s.Runs < s.Planned(); {
		for ; issued < s.Planned() && len(inOrder) < ahead; issued++ {
			t := &task{seed: s.Campaign.Seed + uint64(s.Shard.Index+issued*s.Shard.Count), done: make(chan struct{})}
			todo <- t
			inOrder <- t
		}
		t := <-inOrder
		select {
		case <-t.done:
		case <-ctx.Done():
			return
		}
		s.add(t)
		if x.Progress != nil {
			tally()
			x.Progress(s)
		}
		if f := t.result.Failure; f != nil && (x.FailFast || f.Invariant == InvariantHang) {
			return
		}
	}
}

// rerunEvery is the share of seeds that run twice, to check determinism. It is
// prime, so that every shard has some.
const rerunEvery = 61

func (x Explorer) perform(ctx context.Context, c Campaign, t *task) (err error) {
	t.plan = x.System.Generate(t.seed, c.Shape)
	if (t.seed-c.Seed)%rerunEvery == 0 {
		t.result, err = x.ExecuteTwice(ctx, t.plan)
	} else {
		t.result, err = x.Execute(ctx, t.plan)
	}
	return err
}

// each runs fn(0) to fn(n-1) on all jobs.
func (x Explorer) each(n int, fn func(i int)) {
	var workers sync.WaitGroup
	for job := range min(n, x.jobs()) {
		workers.Go(func() {
			for i := job; i < n; i += x.jobs() {
				fn(i)
			}
		})
	}
	workers.Wait()
}
