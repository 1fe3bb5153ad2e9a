package client

import (
	"context"
	"errors"
	"time"

	"github.com/sequencer/sequencer/evidence"
)

// lagGrace is how long a source has to come up with a record that should exist.
const lagGrace = 2 * time.Second

// Journal is Records as package evidence takes them. If the journal ends before
// expect, it waits a moment for a source that is behind.
func (c *Client) Journal(ctx context.Context, from, expect uint64) evidence.Journal {
	return func(yield func([]byte, error) bool) {
		next := from
		drain := func(ctx context.Context, follow bool) (stopped bool, err error) {
			for page, err := range c.pages(ctx, next, follow) {
				if err != nil {
					return false, err
				}
				for f := range page.Frames.All() {
					if next = f.Seq() + 1; !yield(f.Raw(), nil) {
						return true, nil
					}
				}
				if follow && next > expect {
					break
				}
			}
			return false, nil
		}
		stopped, err := drain(ctx, false)
		if !stopped && err == nil && max(next, 1) <= expect {
			grace, cancel := context.WithTimeout(ctx, lagGrace)
			defer cancel()
			if _, err = drain(grace, true); errors.Is(err, context.DeadlineExceeded) {
				err = ctx.Err()
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// Reconcile compares this client's receipts with the journal, from the oldest of
// them to its end. That takes the journal right.
func (c *Client) Reconcile(ctx context.Context, receipts []Retained) (evidence.Reconciliation, error) {
	if len(receipts) == 0 {
		return evidence.Reconciliation{}, nil
	}
	name := c.config.Client
	if name == "" {
		info, err := c.Info(ctx)
		if err != nil {
			return evidence.Reconciliation{}, err
		}
		name = info.Name
	}
	first, last := receipts[0].Seq, receipts[0].Seq
	for _, r := range receipts {
		first, last = min(first, r.Seq), max(last, r.Seq)
	}
	return evidence.Reconcile(name, receipts, c.Journal(ctx, first, last))
}
