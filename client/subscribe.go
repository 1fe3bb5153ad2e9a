package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"
	"unicode/utf8"

	"github.com/sequencer/sequencer/transport"
)

// Types of a subscription.
type (
	// Cursor is a place in a subscription, at any gateway. It can be stored as JSON.
	Cursor = transport.Cursor
	// Message is one message of a topic, and the consumer's to keep.
	Message = transport.Message
	// Delivery is the next messages, or a progress mark.
	Delivery = transport.Delivery
)

// inboxBytes is how far a subscription reads ahead of its consumer. There it hangs
// up, and it resumes when the consumer has caught up.
const inboxBytes = 16 << 20

// Subscribe yields a topic's public messages and those for this client, in order
// and with no gap or repeat, until ctx ends. A topic that ends in * stands for all
// that start with the rest. To resume, pass the Next of the last message that was
// dealt with; Cursor{Seq: 1} is the beginning, and the zero Cursor is now.
//
// Once a gateway has answered, it rides out outages of any length. An *api.Error
// ends it: with CODE_TRIMMED, the records are gone.
func (c *Client) Subscribe(ctx context.Context, topic string, from Cursor) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		for d, err := range c.Deliveries(ctx, topic, from) {
			if err != nil {
				yield(Message{}, err)
				return
			}
			for _, m := range d.Messages {
				if !yield(m, nil) {
					return
				}
			}
		}
	}
}

// Deliveries is Subscribe in batches, with progress marks while the topic is
// quiet. The first is a mark, and says that the subscription is in place.
func (c *Client) Deliveries(ctx context.Context, topic string, from Cursor) iter.Seq2[Delivery, error] {
	return func(yield func(Delivery, error) bool) {
		if !utf8.ValidString(topic) {
			yield(Delivery{}, fmt.Errorf("the topic %q is not UTF-8", topic))
			return
		}
		in := new(inbox)
		if err := c.run(func() { in.subscription = transport.Subscribe(c.env, c.outputs, topic, from, in.put) }); err != nil {
			yield(Delivery{}, err)
			return
		}
		defer c.post(func() { in.subscription.Stop() })
		bounded, cancel := c.bound(ctx)
		d, err := awaitWithoutTimeout(bounded, c, in.take)
		if cancel(); errors.Is(err, context.DeadlineExceeded) {
			trouble, _ := await(context.Background(), c, func(_ time.Duration, done func(error, error)) { done(in.subscription.Trouble(), nil) })
			if trouble != nil {
				err = timeoutError{fmt.Errorf("no output gateway answers; last error: %s", trouble.Error())}
			}
		}
		for yield(d, err) && err == nil {
			d, err = awaitWithoutTimeout(ctx, c, in.take)
		}
	}
}

// An inbox holds deliveries for a consumer on another goroutine. It belongs to the loop.
type inbox struct {
	subscription *transport.Subscription
	queue        []result[Delivery]
	bytes        int
	full, ended  bool
	consumer     func(Delivery, error)
}

func sizeOf(d Delivery) int {
	const overhead = 128
	size := overhead
	for i := range d.Messages {
		size += overhead + len(d.Messages[i].Topic) + len(d.Messages[i].Body)
	}
	return size
}

func (in *inbox) put(d Delivery, err error) {
	in.queue, in.bytes, in.ended = append(in.queue, result[Delivery]{d, err}), in.bytes+sizeOf(d), err != nil
	if in.bytes > inboxBytes {
		in.full = true
		in.subscription.Stop()
	}
	if in.consumer != nil {
		in.take(in.consumer)
	}
}

func (in *inbox) take(done func(Delivery, error)) {
	if in.consumer = done; len(in.queue) == 0 {
		return
	}
	next := in.queue[0]
	in.queue[0], in.queue, in.consumer = result[Delivery]{}, in.queue[1:], nil
	if in.bytes -= sizeOf(next.value); in.full && !in.ended && in.bytes < inboxBytes/4 {
		in.full = false
		in.subscription.Resume()
	}
	done(next.value, next.err)
}
