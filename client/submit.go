package client

import (
	"context"
	"time"

	"github.com/sequencer/sequencer/transport/wire"
)

// Request is one input, or several that take consecutive seqs, all or none.
type Request struct {
	Inputs []Input
	// Key is an idempotency key. While the cluster remembers it, a request of the
	// same client with the same key and inputs gets the first receipts again,
	// from any process. With other inputs it is refused with wire.CodeKeyReused.
	Key string
	// ExpectSeq, unless zero, is the seq that the first input must get. Otherwise
	// the request is refused with wire.CodeSeqConflict.
	ExpectSeq uint64
}

// Submit journals one input, and returns once it is durable on a quorum. It rides
// out failovers without applying the input twice. An error either is
// ErrOutcomeUnknown, or says that the input was not journaled and never will be.
func (c *Client) Submit(ctx context.Context, payload []byte) (Receipt, error) {
	receipts, err := c.SubmitRequest(ctx, Request{Inputs: []Input{{Payload: payload}}})
	if err != nil {
		return Receipt{}, err
	}
	return receipts[0], nil
}

// SubmitRequest is Submit for a Request. It returns a receipt for each input.
func (c *Client) SubmitRequest(ctx context.Context, r Request) ([]Receipt, error) {
	return wait(ctx, c, true, func(timeout time.Duration, done func([]Receipt, error)) error {
		return c.enqueue(ctx, &r, timeout, done)
	})
}

// SubmitAsync copies and queues an input, and returns. Inputs are journaled in
// the order of the calls, and each has Options.Timeout for its answer.
//
// Unless SubmitAsync returns an error, done is called once, with the input's one
// receipt or an error as from Submit. All callbacks run in turn on the Client's
// own goroutine, so they must not block, nor call a method that waits.
//
// SubmitAsync itself waits, for as long as ctx allows, only while 131,072
// requests or 120 MiB are unanswered.
func (c *Client) SubmitAsync(ctx context.Context, payload []byte, done func([]Receipt, error)) error {
	return c.enqueue(ctx, &Request{Inputs: []Input{{Payload: payload}}}, c.timeout, done)
}

// SubmitRequestAsync is SubmitAsync for a Request.
func (c *Client) SubmitRequestAsync(ctx context.Context, r Request, done func([]Receipt, error)) error {
	return c.enqueue(ctx, &r, c.timeout, done)
}

// Flush waits until no request is unanswered.
func (c *Client) Flush(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.waitUntil(ctx, func() bool {
		requests, _ := c.unanswered()
		return requests == 0
	})
}

// enqueue is the hot path: it encodes straight into the open batch, and wakes
// the loop only for the first request there.
func (c *Client) enqueue(ctx context.Context, r *Request, timeout time.Duration, done func([]Receipt, error)) error {
	q := wire.Request{Inputs: r.Inputs, Key: r.Key, ExpectSeq: r.ExpectSeq}
	if c.signer != nil {
		var err error
		if q.Inputs, err = c.signAll(ctx, r.Inputs); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.hasRoom() {
		if err := c.waitUntil(ctx, c.hasRoom); err != nil {
			return err
		}
	}
	if c.closed {
		return ErrClosed
	}
	if err := c.open.Add(&q, timeout, done); err != nil {
		return err
	}
	if requests, _ := c.open.Size(); requests == 1 {
		c.post(c.handOver)
	}
	return nil
}

// unanswered counts the requests in the open batch and beyond. It needs c.mu.
func (c *Client) unanswered() (requests, bytes int) {
	requests, bytes = c.open.Size()
	return requests + c.queuedRequests, bytes + c.queuedBytes
}

func (c *Client) hasRoom() bool {
	const largestRequest = 8 << 20 // with its signatures, and to spare
	requests, bytes := c.unanswered()
	return requests < c.config.QueueRequests && bytes < c.config.QueueBytes-largestRequest
}

// waitUntil releases c.mu while it waits for requests to be answered.
func (c *Client) waitUntil(ctx context.Context, holds func() bool) error {
	ctx, cancel := c.bound(ctx)
	defer cancel()
	for !holds() {
		if c.closed {
			return ErrClosed
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if c.changed == nil {
			c.changed = make(chan struct{})
		}
		changed := c.changed
		c.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		case <-c.process.Done():
		}
		c.mu.Lock()
	}
	return nil
}

// takeBatch runs on the loop, and gives the open batch to the session.
func (c *Client) takeBatch() {
	c.mu.Lock()
	c.queuedRequests, c.queuedBytes = c.unanswered()
	c.open, c.taken = c.taken, c.open
	c.mu.Unlock()
	c.transport.SubmitBatch(&c.taken)
}

// noteBacklog runs on the loop when the session's queue may have shrunk.
func (c *Client) noteBacklog(requests, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queuedRequests, c.queuedBytes = requests, bytes
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}
