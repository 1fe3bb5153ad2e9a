package consensus

import (
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/sequencer/sequencer/core/wal"
)

// applier hands committed entries to the host.
type applier struct {
	toApply      []*pb.Message // of type MsgStorageApply
	applied      wal.Mark
	appliedBytes int
	blocked      bool
	blockedSince time.Duration
}

// Applied is the last entry applied, and a running total of the entries' cost
// in memory.
func (r *Replica) Applied() (last wal.Mark, totalBytes int) { return r.applied, r.appliedBytes }

// Resume goes on applying after Host.Blocked.
func (r *Replica) Resume() { r.flusher.Request() }

func (r *Replica) applyCommitted() {
	if len(r.toApply) == 0 {
		return
	}
	for len(r.toApply) > 0 && r.applyAll(r.toApply[0].Entries) {
		r.deliver(r.toApply[0].Responses)
		r.toApply = shift(r.toApply)
	}
	r.host.Applied()
}

// applyAll reports whether it got through.
func (r *Replica) applyAll(entries []*pb.Entry) bool {
	for _, e := range entries {
		if e.GetIndex() <= r.applied.Index {
			continue // applied before a block, or overtaken by a snapshot
		}
		if r.host.Blocked() {
			if !r.blocked {
				r.blocked, r.blockedSince = true, r.env.Now()
			}
			return false
		}
		r.blocked = false
		alwaysAppliesInOrder.Check(r.env, e.GetIndex() == r.applied.Index+1)
		r.changed = r.changed || e.GetTerm() != r.applied.Term
		r.applied = wal.Mark{Index: e.GetIndex(), Term: e.GetTerm()}
		r.appliedBytes += entryCost(e)
		switch {
		case e.GetType() == pb.EntryConfChange:
			r.applyMemberChange(e)
		case len(e.Data) > 0:
			r.host.Apply(e.GetTerm(), e.Data)
		}
		r.notePosition()
	}
	r.blocked = false
	return true
}
