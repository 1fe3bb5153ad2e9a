package main

import (
	"context"
	"sync"
)

// A pipeline matches the lanes of a load to a stream that answers in order.
type pipeline struct {
	mu      sync.Mutex
	waiting []func(error)
	unsent  int
	failed  error
	wake    chan struct{}
}

func newPipeline() *pipeline { return &pipeline{wake: make(chan struct{}, 1)} }

func (p *pipeline) target(done func(error)) func(uint64) {
	return func(uint64) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.failed != nil {
			done(p.failed)
			return
		}
		p.waiting = append(p.waiting, done)
		if p.unsent++; p.unsent == 1 {
			p.wake <- struct{}{}
		}
	}
}

// sendAll sends what has gathered, at most limit requests at a time. It leaves a
// stream's failure to its reader.
func (p *pipeline) sendAll(ctx context.Context, limit int, send func(requests int) error) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		}
		p.mu.Lock()
		n := p.unsent
		p.unsent = 0
		p.mu.Unlock()
		for ; n > 0; n -= limit {
			if send(min(n, limit)) != nil {
				return
			}
		}
	}
}

func (p *pipeline) answer(n int, outcome func(i int) error) {
	p.mu.Lock()
	answered := p.waiting[:n]
	p.waiting = p.waiting[n:]
	p.mu.Unlock()
	for i, done := range answered {
		done(outcome(i))
	}
}

func (p *pipeline) fail(err error) {
	p.mu.Lock()
	p.failed = err
	n := len(p.waiting)
	p.mu.Unlock()
	p.answer(n, func(int) error { return err })
}
