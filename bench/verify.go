package main

import (
	"context"
	"fmt"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/load"
	"github.com/sequencer/sequencer/realnet"
	"github.com/sequencer/sequencer/transport"
)

// verifyJournals reads each node's own journal up to last, and checks that they
// are the same, with each acknowledged input once and in order.
func verifyJournals(ctx context.Context, addrs []string, last uint64, acked map[string]uint64) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	var first record.Position
	for i, addr := range addrs {
		t := newTally(acked)
		end, err := readJournal(ctx, addr, last, t.add)
		if err == nil {
			err = t.complete()
		}
		if i == 0 {
			first = end
		}
		if err == nil && end != first {
			err = fmt.Errorf("it ends at %+v, and that of %s at %+v", end, addrs[0], first)
		}
		if err != nil {
			return fmt.Errorf("the journal of %s: %w", addr, err)
		}
	}
	return nil
}

// readJournal reads one node, where the SDK would turn to the others.
func readJournal(ctx context.Context, addr string, last uint64, visit func(record.Frames) error) (end record.Position, err error) {
	err = realnet.Run(ctx, realnet.HostConfig{}, realnet.ProcessConfig{}, func(e env.Env) {
		follower := transport.NewFollower(e, transport.Config{Seeds: []env.Addr{env.Addr(addr)}, SeedsOnly: true}, record.Position{})
		var next func(transport.Page, error)
		next = func(page transport.Page, err error) {
			if end = page.End; err == nil {
				err = visit(page.Frames)
			}
			if err != nil || end.Seq >= last {
				e.Stop(err)
				return
			}
			follower.Next(next)
		}
		follower.Next(next)
	})
	return end, err
}

// A tally follows the numbered inputs of some clients through a journal.
type tally struct {
	acked map[string]uint64
	seen  map[string]*uint64
}

func newTally(acked map[string]uint64) tally {
	t := tally{acked, map[string]*uint64{}}
	for name := range acked {
		t.seen[name] = new(uint64)
	}
	return t
}

func (t tally) add(frames record.Frames) error {
	var r record.Record
	for frame := range frames.All() {
		if err := r.Decode(frame.Raw()); err != nil {
			return err
		}
		if seen := t.seen[r.Client]; seen != nil {
			if n, ok := load.StampOf(r.Input); !ok || n != *seen {
				return fmt.Errorf("seq %d has input %d of %s, where %d is due", r.Seq, n, r.Client, *seen)
			}
			*seen++
		}
	}
	return nil
}

func (t tally) complete() error {
	for name, acked := range t.acked {
		if seen := *t.seen[name]; seen != acked {
			return fmt.Errorf("it has %d inputs of %s, and %d were acknowledged", seen, name, acked)
		}
	}
	return nil
}
