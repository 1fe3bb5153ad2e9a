package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sequencer/sequencer/bench/peer"
	"github.com/sequencer/sequencer/internal/load"
)

// variantFast publishes in a fast batch, without message IDs.
const variantFast = "fast"

type client struct {
	conn *nats.Conn
	js   jetstream.JetStream
	ids  uint64 // message IDs used so far
}

func connect(config peer.Config) (peer.Process, error) {
	conn, err := nats.Connect(config.ClientAddrs[config.Node])
	if err != nil {
		return peer.Process{}, err
	}
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(1<<20), jetstream.WithPublishAsyncTimeout(30*time.Second))
	c := &client{conn: conn, js: js}
	p := peer.Process{Target: c.deduplicated, Write: c.write, CatchUp: c.catchUp}
	if config.Variant == variantFast {
		p.Target = c.fastBatch
	}
	return p, err
}

func (c *client) deduplicated(ctx context.Context, p load.Plan) (load.Target, error) {
	return peer.InOrder(ctx, p, func(payload []byte) (jetstream.PubAckFuture, error) {
		c.ids++
		return c.js.PublishAsync(name, payload, jetstream.WithMsgID(strconv.FormatUint(c.ids, 36)))
	}, func(future jetstream.PubAckFuture) error {
		select {
		case <-future.Ok():
			return nil
		case err := <-future.Err():
			return err
		}
	}), nil
}

func (c *client) write(ctx context.Context, n uint64, payload []byte) error {
	_, err := c.js.Publish(ctx, name, payload, jetstream.WithMsgID(fmt.Sprint("retried", n)), jetstream.WithRetryAttempts(0))
	return err
}

func (c *client) catchUp(ctx context.Context) (uint64, error) {
	stream, err := c.js.Stream(ctx, name)
	if err != nil {
		return 0, err
	}
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{})
	if err != nil {
		return 0, err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(8192))
	if err != nil {
		return 0, err
	}
	defer messages.Stop()
	total := stream.CachedInfo().State.Msgs
	for range total {
		if _, err := messages.Next(); err != nil {
			return 0, err
		}
	}
	return total, nil
}

// A batch is one fast batch, which the server acknowledges every flow messages.
// Its state travels in each message's reply subject.
type batch struct {
	conn    *nats.Conn
	prefix  string
	payload []byte

	mu          sync.Mutex
	sent, acked uint64
	waiting     []func(error) // for the messages after acked
}

func (c *client) fastBatch(ctx context.Context, p load.Plan) (load.Target, error) {
	// The server slows a batch down while it knows of another, so each run ends its own.
	const opEnd = 3
	inbox, flow := c.conn.NewInbox(), min(max(1, p.Inflight/2), 500)
	c.ids++
	b := &batch{conn: c.conn, prefix: fmt.Sprintf("%s.batch%d.%d.fail.", inbox, c.ids, flow), payload: load.Payload(p.Size)}
	if _, err := c.conn.Subscribe(inbox+".>", b.acknowledge); err != nil {
		return nil, err
	}
	go func() {
		// Only more messages make the server acknowledge the last few.
		for wait := p.Warmup + p.Duration; ; wait = 20 * time.Millisecond {
			select {
			case <-ctx.Done():
				b.publish(opEnd, func(error) {})
				return
			case <-time.After(wait):
				for range flow {
					b.add(func(error) {})
				}
			}
		}
	}()
	return func(done func(error)) func(uint64) { return func(uint64) { b.add(done) } }, nil
}

func (b *batch) add(done func(error)) {
	const opAppend = 1
	b.publish(opAppend, done)
}

func (b *batch) publish(op int, done func(error)) {
	const opStart = 0
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sent == 0 {
		op = opStart
	}
	reply := b.prefix + strconv.FormatUint(b.sent+1, 10) + "." + strconv.Itoa(op) + ".$FI"
	if err := b.conn.PublishRequest(name, reply, b.payload); err != nil {
		done(err)
		return
	}
	b.sent, b.waiting = b.sent+1, append(b.waiting, done)
}

func (b *batch) acknowledge(m *nats.Msg) {
	var ack struct {
		Type string
		Seq  uint64
	}
	err := json.Unmarshal(m.Data, &ack)
	b.mu.Lock()
	defer b.mu.Unlock()
	if err != nil || ack.Type != "ack" {
		err, ack.Seq = fmt.Errorf("the batch ended with %q", m.Data), b.sent
	}
	for ; b.acked < ack.Seq; b.acked++ {
		b.waiting[0](err)
		b.waiting = b.waiting[1:]
	}
}
