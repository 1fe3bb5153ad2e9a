package node

import (
	"fmt"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/snapshot"
)

// snapshotter saves the state now and then, so that the log can be compacted.
type snapshotter struct {
	saving      bool // a snapshot of our own, or one being installed
	wanted      bool
	savedSeq    uint64
	savedSize   int
	logAtSaving int // consensus's running total of log bytes
	fetches     int // of the snapshot on the disk
}

// adopt takes on the state of a snapshot that is on the disk.
func (n *Node) adopt(s *stored) {
	n.state, n.savedSeq, n.savedSize = s.state, s.state.position.Seq, s.size
	n.verifiedSeq = n.savedSeq
	n.trim()
}

func (n *Node) snapshotSoon() {
	if !n.wanted && !n.saving {
		n.wanted = true
		n.env.AtTurnEnd(n.considerSnapshot)
	}
}

// snapshotFetched replaces a snapshot that peers keep asking for. It may have
// rotted, and an idle cluster would never take another.
func (n *Node) snapshotFetched() {
	const triesEach = 2
	if n.fetches++; n.ledTerm != 0 && n.fetches > triesEach*len(n.members().Members) {
		n.snapshotSoon()
	}
}

// snapshotSpacing grows with the state, so that snapshots never take more of the
// disk's time than the log does.
func (n *Node) snapshotSpacing() int { return max(n.limits.SnapshotBytes, n.savedSize) }

func (n *Node) considerSnapshot() {
	at, logBytes := n.replica.Applied()
	due := n.wanted || n.savedSeq < n.state.trimBefore || logBytes-n.logAtSaving >= n.snapshotSpacing() || buggifyEarlySnapshot.Fires(n.env)
	n.wanted = false
	if !due || at.Index == 0 || n.saving || n.blocked() {
		return
	}
	n.saving, n.logAtSaving = true, logBytes
	seq := n.state.position.Seq
	n.encode(&stored{state: n.state, at: at, members: n.members()}, func(image snapshot.Image) {
		n.save(image, func() {
			probeSnapshotTaken.Hit(n.env)
			n.savedSeq, n.savedSize = seq, int(image.Size())
			n.replica.Compact(at, n.snapshotSpacing()/2)
			n.trim()
		})
	})
}

// save makes a snapshot durable, and before it the records that it stands for:
// once the log is compacted, nothing can derive them again.
func (n *Node) save(image snapshot.Image, saved func()) {
	n.journal.Sync(func() {
		snapshot.Save(n.env, SnapshotDir, image, func(err error) {
			if err != nil {
				n.complain(fmt.Errorf("saving a snapshot: %w", err))
				env.After(n.env, n.limits.ElectionTimeout, func() { n.save(image, saved) })
				return
			}
			saved()
			n.saving, n.fetches = false, 0
			n.finishInstall()
			n.considerSnapshot()
		})
	})
}

// trim keeps every record after the snapshot, so that a replay stays possible.
func (n *Node) trim() {
	if before := min(n.state.trimBefore, n.savedSeq); before > 0 && before > n.journal.First() {
		n.journal.Trim(before)
	}
}
