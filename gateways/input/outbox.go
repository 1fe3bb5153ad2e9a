package input

import (
	"errors"

	"github.com/sequencer/sequencer/core/env"
)

// An outbox holds a connection's messages while its send buffer is full, or
// while it has yet to be dialled. All outboxes share one bound.
type outbox struct {
	gateway *Gateway
	conn    env.Conn
	waiting [][]byte
	bytes   int
}

// send is env.Conn.Send, with env.ErrBufferFull only past the bound.
func (o *outbox) send(msg []byte) error {
	g := o.gateway
	if len(msg) > g.env.MaxMessage() {
		return env.ErrTooLarge
	}
	if o.conn != nil && o.empty() {
		if err := o.conn.Send(msg); !errors.Is(err, env.ErrBufferFull) {
			return err
		}
	}
	limit, cost := g.config.Limits.MaxBacklogBytes, costOf(msg)
	if !o.empty() && (o.bytes+cost > limit/4 || g.backlog+cost > limit) {
		return env.ErrBufferFull
	}
	o.waiting = append(o.waiting, msg)
	o.charge(cost)
	return nil
}

// costOf counts a message's bookkeeping too, so that tiny ones are bounded.
func costOf(msg []byte) int { return len(msg) + 64 }

func (o *outbox) charge(bytes int) {
	o.bytes += bytes
	o.gateway.backlog += bytes
}

func (o *outbox) empty() bool { return len(o.waiting) == 0 }

// flush sends what the connection will take.
func (o *outbox) flush() {
	for !o.empty() && o.conn.Send(o.waiting[0]) == nil {
		o.charge(-costOf(o.waiting[0]))
		o.waiting[0], o.waiting = nil, o.waiting[1:]
	}
}

// close ends the connection, and drops what is waiting.
func (o *outbox) close() {
	o.charge(-o.bytes)
	if o.waiting = nil; o.conn != nil {
		o.conn.Close()
	}
}
