package node

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sequencer/sequencer/core/consensus"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/journal"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/transport/wire"
)

// mender gets from peers the records that the journal lacks: those before a
// snapshot, and those that have rotted. Each chunk is kept as it arrives, so
// the work resumes where it stopped, from any peer.
type mender struct {
	rotten []uint64 // seqs, in order
	// repairing goes round them, so that each gets its turn with every peer.
	repairing uint64
	mending   bool
	supplier  *source
	failures  int
}

func (n *Node) recordDamaged(seq uint64) {
	const maxRotten = 64 // the scrub finds the others again
	if i, known := slices.BinarySearch(n.rotten, seq); !known && i < maxRotten {
		n.env.Log().Warn("a record in the journal is damaged", "seq", seq)
		n.rotten = slices.Insert(n.rotten[:min(len(n.rotten), maxRotten-1)], i, seq)
		n.mend()
	}
}

func (n *Node) mendProblem() string {
	if len(n.rotten) == 0 {
		return ""
	}
	return fmt.Sprintf("the record at seq %d is damaged, and no peer has supplied it yet", n.rotten[0])
}

// suppliers lists where to ask, the leader that offered a snapshot first.
func (n *Node) suppliers() (addrs []env.Addr) {
	members := n.members()
	if n.installGoal() != 0 {
		addrs, members = append(addrs, n.install.offer.Source), n.install.stored.members
	}
	for _, m := range members.Members {
		if m.ID != n.config.ID {
			addrs = append(addrs, m.Addr)
		}
	}
	return addrs
}

// mend takes the next step, unless one is under way.
func (n *Node) mend() {
	if n.mending || n.replica == nil {
		return
	}
	n.rotten = slices.DeleteFunc(n.rotten, func(seq uint64) bool { return seq < n.journal.First() })
	behind := n.journal.Last().Seq < max(n.state.position.Seq, n.installGoal())
	if !behind && len(n.rotten) == 0 {
		n.dropSupplier()
		n.failures = 0
		return
	}
	n.mending = true
	if n.supplier == nil {
		addrs := n.suppliers()
		if len(addrs) == 0 {
			n.mendFailed()
			return
		}
		n.supplier = n.dial(addrs[n.failures%len(addrs)])
	}
	if behind {
		n.backfill(n.journal.Last())
	} else {
		i, _ := slices.BinarySearch(n.rotten, n.repairing)
		n.repairing = n.rotten[i%len(n.rotten)]
		n.repair(n.repairing)
	}
}

func (n *Node) dropSupplier() {
	if n.supplier != nil {
		n.supplier.close()
		n.supplier = nil
	}
}

func (n *Node) mendNext() {
	n.mending = false
	n.wakeReaders()
	n.replica.Resume()
	n.finishInstall()
	n.mend()
}

// mendFailed tries another peer, a little later each time.
func (n *Node) mendFailed() {
	n.dropSupplier()
	n.failures++
	if round := len(n.suppliers()); round > 0 && n.failures%round == 0 {
		n.repairing++
	}
	env.After(n.env, min(n.limits.Heartbeat<<min(n.failures/4, 8), n.limits.ElectionTimeout), n.mendNext)
}

func (n *Node) fetchRecords(from uint64, answer func(wire.Message)) {
	n.supplier.call(&wire.Read{ID: 1, From: from, MaxBytes: uint64(n.limits.BatchBytes)}, answer)
}

func (n *Node) backfill(prev record.Position) {
	n.fetchRecords(prev.Seq+1, func(answer wire.Message) {
		if refusal, ok := answer.(*wire.Refusal); ok && refusal.Code == wire.CodeTrimmed {
			n.skipTrimmed()
			return
		}
		frames, last, err := verified(answer, prev)
		if err == nil && n.install != nil {
			n.install.fedAt = n.env.Now()
		}
		switch {
		case errors.Is(err, record.ErrNotNext) && last == prev:
			n.fail(&consensus.DivergedError{First: min(n.verifiedSeq+1, prev.Seq), Last: prev.Seq, From: "a peer's journal"})
		case err != nil:
			n.mendFailed()
		case !n.extendJournal(prev, frames, last, "a peer's journal"):
		case n.journal.Backlog() > n.limits.WindowBytes:
			n.journal.Sync(n.mendNext)
		default:
			probeBackfilled.Hit(n.env)
			n.mendNext()
		}
	})
}

// skipTrimmed starts the journal again at the oldest record that a peer keeps.
func (n *Node) skipTrimmed() {
	n.fetchRecords(0, func(answer wire.Message) {
		records, ok := answer.(*wire.Records)
		if !ok || records.First <= n.journal.Last().Seq+1 {
			n.mendFailed()
			return
		}
		probeSkippedTrimmed.Hit(n.env)
		n.restarting = true
		n.journal.Restart(records.First-1, func() {
			n.restarting = false
			n.mendNext()
		})
	})
}

func (n *Node) repair(seq uint64) {
	n.fetchRecords(seq, func(answer wire.Message) {
		frames, _, err := verified(answer, record.Position{Seq: seq - 1})
		if err != nil {
			n.mendFailed()
			return
		}
		frames, _, _ = frames.Cut(n.journal.Last().Seq)
		n.rotten = slices.DeleteFunc(n.rotten, func(s uint64) bool { return s == seq })
		n.journal.Repair(frames, func(err error) {
			if earlier := new(journal.DamageError); errors.As(err, &earlier) && earlier.Seq < seq {
				n.repairing = earlier.Seq // its repair leads on to this one
				n.mendNext()
				return
			}
			if err != nil {
				n.complain(fmt.Errorf("repairing the record at seq %d: %w", seq, err))
				n.recordDamaged(seq)
				n.mendFailed()
				return
			}
			probeRecordRepaired.Hit(n.env)
			n.repairs++
			n.mendNext()
		})
	})
}

// verified returns the records in a peer's answer, which must follow prev.
func verified(answer wire.Message, prev record.Position) (record.Frames, record.Position, error) {
	records, ok := answer.(*wire.Records)
	if !ok || len(records.Frames) == 0 {
		return nil, prev, errors.New("no records")
	}
	last, err := records.Frames.Verify(prev)
	return records.Frames, last, err
}
