package main

import (
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/realnet/harness"
)

// load adds 1 to a new counter, over and over. Any error fails the test.
type load struct {
	t       *testing.T
	workers sync.WaitGroup
	stopped atomic.Bool
	acked   atomic.Uint64

	mu   sync.Mutex
	seqs map[uint64]bool
}

// An adder adds 1, and returns the counter's reply.
type adder func() ([]byte, error)

func bySDK(t *testing.T, addrs string) adder {
	c := connect(t, addrs, client.Options{})
	return func() ([]byte, error) {
		receipt, err := c.Submit(t.Context(), counter.Input(1))
		if err != nil {
			return nil, err
		}
		return receipt.Replies[0], nil
	}
}

func startLoad(t *testing.T, adders ...adder) *load {
	const inFlightEach = 4
	l := &load{t: t, seqs: map[uint64]bool{}}
	for _, add := range adders {
		for range inFlightEach {
			l.workers.Go(func() {
				for !l.stopped.Load() {
					if err := l.note(add()); err != nil && !l.stopped.Swap(true) && t.Context().Err() == nil {
						t.Error(err)
					}
				}
			})
		}
	}
	t.Cleanup(l.stop)
	return l
}

func (l *load) note(reply []byte, err error) error {
	var answer counter.Answer
	if err == nil {
		err = json.Unmarshal(reply, &answer)
	}
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.seqs[answer.Seq] || uint64(answer.Total) != answer.Seq {
		return fmt.Errorf("the reply %s repeats a seq, or has the wrong total", reply)
	}
	l.seqs[answer.Seq] = true
	l.acked.Add(1)
	return nil
}

// advance waits for more acknowledgements.
func (l *load) advance(more uint64) {
	l.t.Helper()
	goal := l.acked.Load() + more
	eventually(l.t, func() error {
		if acked := l.acked.Load(); acked < goal && !l.stopped.Load() {
			return fmt.Errorf("the load is stuck at %d acknowledgements", acked)
		}
		return nil
	})
	if l.t.Failed() {
		l.t.FailNow()
	}
}

func (l *load) stop() {
	l.stopped.Store(true)
	l.workers.Wait()
}

// audit ends the load. Each acknowledged input must then be in every node's
// journal, once, and nothing else.
func (l *load) audit(c *harness.Cluster, nodes []*harness.Server) {
	l.t.Helper()
	l.stop()
	answer, err := connect(l.t, c.Addrs(), client.Options{}).Query(soon(l.t), nil)
	must.Succeed(l.t, err)
	var state counter.Answer
	must.Succeed(l.t, json.Unmarshal(answer.Body, &state))
	if acked := l.acked.Load(); uint64(state.Total) != acked {
		l.t.Fatalf("the total is %d after %d acknowledgements", state.Total, acked)
	}
	expectSameJournals(l.t, nodes, l.acked.Load())
}
