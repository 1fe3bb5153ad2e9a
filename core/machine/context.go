package machine

import (
	"bytes"

	"github.com/sequencer/sequencer/core/record"
)

// MaxOutputBytes bounds the outputs of one record. Each counts for its length
// and outputOverhead more.
const (
	MaxOutputBytes = 8 << 20
	outputOverhead = 8
)

// Context is a state machine's view of the record being applied. It is valid
// until Apply returns.
type Context struct {
	record *record.Record
	arena  []byte // holds the outputs' bytes, from one record to the next
	room   int
	timers *timerQueue
}

// Seq is the record's sequence number.
func (c *Context) Seq() uint64 { return c.record.Seq }

// Time is the replicated time, which never goes back.
func (c *Context) Time() record.Time { return c.record.Time }

// Kind says where the input came from.
func (c *Context) Kind() record.Kind { return c.record.Kind }

// Client is who submitted the input. It is empty for a timer.
func (c *Context) Client() string { return c.record.Client }

// Signed reports whether the client signed the input.
func (c *Context) Signed() bool { return len(c.record.Signature) > 0 }

// Emit adds a copy of data to the record's outputs.
func (c *Context) Emit(data []byte) { c.add(false, data) }

// Reply is like Emit, and also puts data into the submitter's receipt.
func (c *Context) Reply(data []byte) { c.add(true, data) }

// Room is the length of the largest output that still fits. A larger one, and
// all after it, are left out, and the record and its receipt say so.
func (c *Context) Room() int { return c.room - outputOverhead }

func (c *Context) add(reply bool, data []byte) {
	if len(data) > c.Room() {
		c.record.Overflow, c.room = true, 0
		return
	}
	c.room -= len(data) + outputOverhead
	start := len(c.arena)
	c.arena = append(c.arena, data...)
	c.record.Outputs = append(c.record.Outputs, record.Output{Reply: reply, Data: c.arena[start:]})
}

// SetTimer has input applied as a record of KindTimer once replicated time
// reaches at. It replaces any timer with the same id. Timers fire in the order
// of their times, and then of their ids. It panics if input is longer than
// MaxTimerInput.
func (c *Context) SetTimer(id uint64, at record.Time, input []byte) {
	if len(input) > MaxTimerInput {
		panic("a timer's input is longer than machine.MaxTimerInput")
	}
	c.timers.set(timer{id: id, at: at, input: bytes.Clone(input)})
}

// CancelTimer removes a timer, if it is set.
func (c *Context) CancelTimer(id uint64) { c.timers.cancel(id) }
