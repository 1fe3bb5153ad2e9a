package node

import (
	"cmp"
	"errors"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/journal"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/core/snapshot"
	"github.com/sequencer/sequencer/transport/wire"
)

// journalServer serves records and snapshots. Readers pull, so nothing here ever
// waits for one.
type journalServer struct {
	readers heldCalls
}

// maxDiskCalls bounds the reads that one connection has on the disk.
const maxDiskCalls = 16

// serveJournal handles a call of the journal service, and reports whether it is one.
func (c *caller) serveJournal(m wire.Message) bool {
	switch m := m.(type) {
	case *wire.Read:
		m.From = cmp.Or(m.From, c.node.journal.First())
		if m.From > c.node.journal.Last().Seq && m.Wait > 0 {
			c.node.readers.hold(c, m.ID, m.From-1, m.Wait, func() { c.read(m) })
		} else {
			c.read(m)
		}
	case *wire.ReadSnapshot:
		c.readSnapshot(m)
	default:
		return false
	}
	return true
}

func (n *Node) wakeReaders() { n.readers.release(n.journal.Last().Seq) }

func (c *caller) diskTakes(id uint64) bool {
	if c.diskCalls >= maxDiskCalls {
		c.refuse(id, wire.Refuse(wire.CodeOverloaded, "a connection is limited to %d reads at a time", maxDiskCalls))
		return false
	}
	c.diskCalls++
	return true
}

func (c *caller) read(m *wire.Read) {
	n := c.node
	if c.closed || !c.diskTakes(m.ID) {
		return
	}
	answer := func(frames record.Frames, err error) {
		c.diskCalls--
		switch {
		case errors.Is(err, journal.ErrTrimmed):
			c.refuse(m.ID, wire.Refuse(wire.CodeTrimmed, "seq %d has been trimmed; the oldest record is at seq %d", m.From, n.journal.First()))
		case err != nil:
			c.refuse(m.ID, wire.Refuse(wire.CodeUnavailable, "cannot read seq %d: %v", m.From, err))
		default:
			stale := n.replica == nil || !n.replica.Fresh()
			c.send(&wire.Records{ID: m.ID, First: n.journal.First(), Last: n.journal.Last().Seq, Stale: stale, Frames: frames})
		}
	}
	if m.From > n.journal.Last().Seq {
		answer(nil, nil)
		return
	}
	n.journal.Read(m.From, int(min(m.MaxBytes, uint64(n.limits.BatchBytes))), answer)
}

// pinnedSnapshot is an open snapshot file, which outlives its replacement.
type pinnedSnapshot struct {
	file env.File
	size int64
}

func (p *pinnedSnapshot) release() {
	if p.file != nil {
		p.file.Close()
	}
	*p = pinnedSnapshot{}
}

func (c *caller) readSnapshot(m *wire.ReadSnapshot) {
	n := c.node
	if !c.diskTakes(m.ID) {
		return
	}
	answer := func(data []byte, err error) {
		c.diskCalls--
		if err != nil {
			c.refuse(m.ID, wire.Refuse(wire.CodeUnavailable, "cannot read the snapshot: %v", err))
			return
		}
		c.send(&wire.SnapshotChunk{ID: m.ID, Size: uint64(c.pinned.size), Data: data})
	}
	switch {
	case m.Offset == 0:
		n.snapshotFetched()
		snapshot.OpenFile(n.env, SnapshotDir, func(file env.File, size int64, err error) {
			c.pinned.release()
			if err != nil {
				answer(nil, err)
				return
			}
			c.pinned = pinnedSnapshot{file, size}
			file.ReadAt(0, int(min(size, int64(n.limits.BatchBytes))), answer)
			if c.closed {
				c.pinned.release()
			}
		})
	case m.Offset >= uint64(c.pinned.size):
		answer(nil, errors.New("the offset is past the end of the one that this connection has open"))
	default:
		c.pinned.file.ReadAt(int64(m.Offset), int(min(c.pinned.size-int64(m.Offset), int64(n.limits.BatchBytes))), answer)
	}
}
