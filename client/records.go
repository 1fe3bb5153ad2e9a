package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/transport"
)

// Record is a record of the journal. It is the consumer's to keep.
type Record struct {
	record.Record
	// Raw is the bytes that replicas agree on, and that proofs are about.
	Raw []byte
}

// Page is a run of records that are not yet decoded, or a progress mark.
type Page = transport.Page

// Records yields the records from a seq, or with zero from the oldest that is
// kept, up to the journal's present end. It reads from nodes or relays, which
// takes the journal right, and changes source with no gap or repeat. An error
// ends it: with wire.CodeTrimmed, no source has the records any more.
func (c *Client) Records(ctx context.Context, from uint64) iter.Seq2[Record, error] {
	return decode(c.pages(ctx, from, false))
}

// Follow is Records that goes on with each new record, through outages of any
// length, until ctx ends.
func (c *Client) Follow(ctx context.Context, from uint64) iter.Seq2[Record, error] {
	return decode(c.Pages(ctx, from))
}

// Pages is Follow without the decoding, and with progress marks while the journal
// is quiet.
func (c *Client) Pages(ctx context.Context, from uint64) iter.Seq2[Page, error] {
	return c.pages(ctx, from, true)
}

// Bounds returns the oldest and the newest seq of the first source to answer. An
// empty journal has a last of zero.
func (c *Client) Bounds(ctx context.Context) (first, last uint64, err error) {
	for page, err := range c.Pages(ctx, math.MaxInt64) {
		return page.First, page.Last, err
	}
	return 0, 0, ErrClosed
}

func (c *Client) pages(ctx context.Context, from uint64, follow bool) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		var follower *transport.Follower // belongs to the loop
		if err := c.run(func() { follower = c.newFollower(from) }); err != nil {
			yield(Page{}, err)
			return
		}
		defer c.post(func() { follower.Close() })
		next := func(ctx context.Context) (Page, error) {
			return awaitWithoutTimeout(ctx, c, func(done func(Page, error)) { follower.Next(done) })
		}
		// nextUseful waits out the marks of stale sources, but not for ever.
		nextUseful := func() (Page, error) {
			bounded, cancel := c.bound(ctx)
			defer cancel()
			for {
				page, err := next(bounded)
				if errors.Is(err, context.DeadlineExceeded) {
					trouble, _ := await(context.Background(), c, func(_ time.Duration, done func(error, error)) { done(follower.Trouble(), nil) })
					if trouble != nil {
						err = timeoutError{fmt.Errorf("timed out reading the journal; last error: %s", trouble.Error())}
					}
				}
				if err != nil || follow || !page.Stale || len(page.Frames) > 0 {
					return page, err
				}
			}
		}
		end := uint64(math.MaxUint64)
		page, err := nextUseful()
		for yield(page, err) && err == nil {
			if follow {
				page, err = next(ctx)
				continue
			}
			if !page.Stale {
				end = min(end, page.Last)
			}
			if page.End.Seq >= end {
				return
			}
			page, err = nextUseful()
		}
	}
}

func (c *Client) newFollower(from uint64) *transport.Follower {
	// The node that gave this Client its receipts is sure to have their records.
	config := c.config
	config.Seeds = append([]env.Addr{c.transport.Addr()}, config.Seeds...)
	if from == 0 {
		return transport.NewFollowerFromOldest(c.env, config)
	}
	return transport.NewFollower(c.env, config, record.Position{Seq: from - 1})
}

func decode(pages iter.Seq2[Page, error]) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		var r Record
		for page, err := range pages {
			if err != nil {
				yield(Record{}, err)
				return
			}
			for frame := range page.Frames.All() {
				r.Raw, r.Outputs = frame.Raw(), nil
				if err := r.Decode(r.Raw); !yield(r, err) || err != nil {
					return
				}
			}
		}
	}
}
