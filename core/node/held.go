package node

import (
	"slices"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport/wire"
)

// maxHeldCalls bounds the calls of one connection that wait for something.
const maxHeldCalls = 1024

// heldCalls are calls that are answered when a counter passes a mark, such as the
// journal's last seq, or when their time is up.
type heldCalls []*heldCall

type heldCall struct {
	caller *caller
	after  uint64
	timer  env.Timer
	answer func()
}

func (h *heldCalls) hold(c *caller, id, after uint64, wait time.Duration, answer func()) {
	if c.heldCalls >= maxHeldCalls {
		c.refuse(id, wire.Refuse(wire.CodeOverloaded, "a connection is limited to %d waiting calls", maxHeldCalls))
		return
	}
	c.heldCalls++
	call := &heldCall{caller: c, after: after, answer: answer}
	call.timer = env.After(c.node.env, min(wait, wire.MaxWait), func() {
		*h = slices.DeleteFunc(*h, func(other *heldCall) bool { return other == call })
		call.end()
		answer()
	})
	*h = append(*h, call)
}

func (call *heldCall) end() {
	call.timer.Stop()
	call.caller.heldCalls--
}

// release answers the calls that now has passed.
func (h *heldCalls) release(now uint64) {
	*h = slices.DeleteFunc(*h, func(call *heldCall) bool {
		if now <= call.after {
			return false
		}
		call.end()
		call.answer()
		return true
	})
}

// drop forgets calls that have been refused.
func (h *heldCalls) drop() {
	for _, call := range *h {
		call.end()
	}
	*h = nil
}
