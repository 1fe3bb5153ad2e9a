package client

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// verdictGrace is how long past its deadline a call waits for the loop to say
// whether it was ever sent, and what held it up.
const verdictGrace = 250 * time.Millisecond

type result[T any] struct {
	value T
	err   error
}

// bound gives a context without a deadline the Client's timeout.
func (c *Client) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, ok := ctx.Deadline(); ok {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, c.timeout)
}

// wait makes a blocking call of one that takes a timeout and a callback. If the
// call changes the cluster, giving up on it leaves its outcome unknown.
func wait[T any](ctx context.Context, c *Client, changes bool, start func(timeout time.Duration, done func(T, error)) error) (T, error) {
	var none T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = time.Now().Add(c.timeout)
	}
	results := make(chan result[T], 1)
	if err := start(max(time.Until(deadline), 1), func(value T, err error) { results <- result[T]{value, err} }); err != nil {
		return none, err
	}
	r, answered := receive(ctx, c, results)
	if !answered && errors.Is(r.err, context.DeadlineExceeded) {
		grace, cancel := context.WithTimeout(context.Background(), verdictGrace)
		defer cancel()
		r, answered = receive(grace, c, results)
	}
	switch {
	case !answered && changes:
		return none, fmt.Errorf("%w: %w", ErrOutcomeUnknown, r.err)
	case answered && r.err != nil && !time.Now().Before(deadline):
		return none, timeoutError{r.err}
	}
	return r.value, r.err
}

// receive returns a call's result, or why it stopped waiting for one.
func receive[T any](ctx context.Context, c *Client, results <-chan result[T]) (r result[T], answered bool) {
	select {
	case r = <-results:
		return r, true
	case <-ctx.Done():
		r.err = ctx.Err()
	case <-c.process.Done():
		r.err = ErrClosed
	}
	select {
	case r = <-results:
		return r, true
	default:
		return r, false
	}
}

// await runs start on the loop, and waits for it to call done.
func await[T any](ctx context.Context, c *Client, start func(timeout time.Duration, done func(T, error))) (T, error) {
	return wait(ctx, c, false, func(timeout time.Duration, done func(T, error)) error {
		return c.run(func() { start(timeout, done) })
	})
}

// awaitWithoutTimeout is await for a call that only ctx ends.
func awaitWithoutTimeout[T any](ctx context.Context, c *Client, start func(done func(T, error))) (T, error) {
	var none T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	results := make(chan result[T], 1)
	if err := c.run(func() { start(func(value T, err error) { results <- result[T]{value, err} }) }); err != nil {
		return none, err
	}
	r, _ := receive(ctx, c, results)
	return r.value, r.err
}

// timeoutError is an error that also is context.DeadlineExceeded.
type timeoutError struct{ error }

func (e timeoutError) Unwrap() []error { return []error{e.error, context.DeadlineExceeded} }
