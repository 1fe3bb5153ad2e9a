package consensus

import (
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/sequencer/sequencer/core/wal"
)

// storage writes the log, and holds each promise back until it is durable.
type storage struct {
	wal      *wal.Log
	log      memoryLog
	snapshot wal.Mark
	syncs    []pendingSync // oldest first
	synced   func()
	scratch  []wal.Entry
	incoming *Snapshot // during Install
}

type pendingSync struct {
	since     time.Duration
	responses []*pb.Message
}

// recover joins the WAL to the snapshot, which is saved first and so may be ahead.
func (r *Replica) recover(stored Stored) {
	r.wal, r.snapshot, r.state = stored.WAL, stored.Snapshot, stored.Recovered.State
	r.synced = r.releaseOldestSync
	r.log.base = stored.Recovered.Base
	for _, e := range stored.Recovered.Entries {
		r.log.entries = append(r.log.entries, newEntry(e.Index, e.Term, e.Type, e.Data))
	}
	r.state.Commit = max(r.state.Commit, r.snapshot.Index)
	if term, err := r.log.term(r.snapshot.Index); err == nil && term == r.snapshot.Term {
		return
	}
	probeSnapshotAhead.Hit(r.env)
	if r.state.Term < r.snapshot.Term {
		r.state.Term, r.state.Vote = r.snapshot.Term, 0
	}
	r.resetLog(r.snapshot)
	r.sync(nil)
}

// Proposals returns the entries after a snapshot that are for Host.Apply, whether
// or not they are known to be committed.
func Proposals(log wal.Recovered, snapshot wal.Mark) (proposals []wal.Entry) {
	continues := log.Base == snapshot
	for _, e := range log.Entries {
		if continues && pb.EntryType(e.Type) == pb.EntryNormal && len(e.Data) > 0 {
			proposals = append(proposals, e)
		}
		continues = continues || snapshot == wal.Mark{Index: e.Index, Term: e.Term}
	}
	return proposals
}

func (r *Replica) resetLog(to wal.Mark) {
	r.log, r.snapshot = memoryLog{base: to}, to
	r.wal.Reset(r.state, to)
}

// store carries out a MsgStorageAppend. A change of the commit index alone is
// not worth a write: it goes with the next one.
func (r *Replica) store(m *pb.Message, mustSync bool) {
	if m.Term != nil {
		if m.GetVote() != 0 && (m.GetVote() != r.state.Vote || m.GetTerm() != r.state.Term) {
			r.electorVoted()
		}
		r.changed = r.changed || m.GetTerm() != r.state.Term
		r.state = wal.State{Term: m.GetTerm(), Vote: m.GetVote(), Commit: m.GetCommit()}
	}
	if m.Snapshot != nil {
		r.adoptSnapshot()
	}
	if len(m.Entries) > 0 {
		if m.Entries[0].GetIndex() <= r.log.last() {
			probeEntriesReplaced.Hit(r.env)
		}
		alwaysKeepsApplied.Check(r.env, m.Entries[0].GetIndex() > r.applied.Index)
		r.log.append(m.Entries)
	}
	switch {
	case mustSync || m.Snapshot != nil:
		r.write(m.Entries)
		r.sync(m.Responses)
	case len(r.syncs) > 0:
		newest := &r.syncs[len(r.syncs)-1]
		newest.responses = append(newest.responses, m.Responses...)
	default:
		r.deliver(m.Responses)
	}
}

func (r *Replica) write(entries []*pb.Entry) {
	for _, e := range entries {
		r.scratch = append(r.scratch, wal.Entry{Index: e.GetIndex(), Term: e.GetTerm(), Type: uint8(e.GetType()), Data: e.Data})
	}
	r.wal.Append(r.state, r.scratch)
	clear(r.scratch)
	r.scratch = r.scratch[:0]
}

func (r *Replica) sync(responses []*pb.Message) {
	r.syncs = append(r.syncs, pendingSync{since: r.env.Now(), responses: responses})
	r.wal.Sync(r.synced)
}

func (r *Replica) releaseOldestSync() {
	responses := r.syncs[0].responses
	r.syncs = shift(r.syncs)
	r.deliver(responses)
}

func (r *Replica) deliver(responses []*pb.Message) {
	for _, m := range responses {
		if m.GetTo() == r.id {
			r.step(m)
		} else {
			r.send(m)
		}
	}
}

// shift drops the first of a short queue, and keeps the queue's memory.
func shift[T any](queue []T) []T {
	n := copy(queue, queue[1:])
	clear(queue[n:])
	return queue[:n]
}

// Compact lets go of the log up to a snapshot that is now durable. The newest
// keepBytes before it stay in memory, for followers that are a little behind.
func (r *Replica) Compact(snapshot wal.Mark, keepBytes int) {
	r.snapshot = snapshot
	r.log.compact(snapshot.Index, keepBytes)
	r.wal.Compact(snapshot.Index)
}

// DiskFull reports whether the log waits for free space.
func (r *Replica) DiskFull() bool { return r.wal.Full() }

// Stalled reports that the disk or the host has been stuck for a long while.
// Such a node falls silent, so that it neither leads nor props up a leader that
// cannot commit, and takes in no more than it can store.
func (r *Replica) Stalled() bool {
	const timeouts = 3
	longAgo := r.env.Now() - timeouts*r.config.ElectionTimeout
	return len(r.syncs) > 0 && r.syncs[0].since < longAgo || r.blocked && r.blockedSince < longAgo
}
