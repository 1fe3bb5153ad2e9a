package env

import "errors"

// A Backlog holds, in order, the messages that a connection's send buffer will not
// take yet. It has no bound of its own: its owner watches Bytes, and decides what
// to do about a peer that does not read. The zero value is empty.
type Backlog struct {
	waiting [][]byte
	bytes   int
}

// Send sends msg on c, or holds it if it must wait. It never returns ErrBufferFull.
func (b *Backlog) Send(c Conn, msg []byte) error {
	if b.Empty() {
		if err := c.Send(msg); !errors.Is(err, ErrBufferFull) {
			return err
		}
	}
	b.Hold(msg)
	return nil
}

// Hold keeps msg for the next Flush. It must be within the size limit.
func (b *Backlog) Hold(msg []byte) {
	b.waiting = append(b.waiting, msg)
	b.bytes += heldSize(msg)
}

// Flush sends what c will take. Call it from Handler.Writable.
func (b *Backlog) Flush(c Conn) {
	for !b.Empty() && c.Send(b.waiting[0]) == nil {
		b.bytes -= heldSize(b.waiting[0])
		b.waiting[0], b.waiting = nil, b.waiting[1:]
	}
}

// Empty reports whether nothing is held.
func (b *Backlog) Empty() bool { return len(b.waiting) == 0 }

// Bytes is about how much memory is held.
func (b *Backlog) Bytes() int { return b.bytes }

// heldSize counts a message's slice header too, so that tiny ones add up.
func heldSize(msg []byte) int { return len(msg) + 24 }
