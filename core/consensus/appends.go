package consensus

import (
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/sequencer/sequencer/core/env"
)

// deferrer holds back, briefly, the appends that no acknowledgement waits for:
// those that only tell of a commit, and those for followers beyond the quickest
// quorum. Under load they merge, which spares most of their messages and syncs.
// A follower that falters loses its place in that quorum within one delay.
type deferrer struct {
	deferred   []deferredAppend // at most one for each follower
	deferTimer env.Timer
}

type deferredAppend struct {
	*pb.Message
	bytes int
}

const deferDelay = 2 * time.Millisecond

func (r *Replica) sendAppend(m *pb.Message) {
	next := deferredAppend{Message: m}
	m.Entries = slices.Clip(m.Entries)
	for _, e := range m.Entries {
		next.bytes += entryHeaderBytes + len(e.Data)
	}
	idle := len(r.deferred) == 0
	if i := slices.IndexFunc(r.deferred, func(d deferredAppend) bool { return d.GetTo() == m.GetTo() }); i >= 0 {
		next = r.merge(r.deferred[i], next)
		r.deferred = slices.Delete(r.deferred, i, i+1)
	}
	if next.bytes > 0 && (next.bytes > r.config.MessageBytes/2 || r.inQuickestQuorum(m.GetTo())) {
		r.send(next.Message)
	} else {
		r.deferred = append(r.deferred, next)
	}
	switch {
	case len(r.deferred) == 0:
		r.deferTimer.Stop()
	case idle:
		r.deferTimer.Reset(deferDelay)
	}
}

// merge returns one append for two, or else sends the earlier one.
func (r *Replica) merge(early, late deferredAppend) deferredAppend {
	switch continues := early.GetTerm() == late.GetTerm() && early.GetIndex()+uint64(len(early.Entries)) == late.GetIndex(); {
	case early.bytes == 0:
	case continues && early.bytes+late.bytes <= r.config.MessageBytes:
		early.Entries, early.Commit = append(early.Entries, late.Entries...), late.Commit
		return deferredAppend{early.Message, early.bytes + late.bytes}
	default:
		r.send(early.Message)
	}
	return late
}

func (r *Replica) sendDeferred() {
	for _, d := range r.deferred {
		r.send(d.Message)
	}
	r.deferred = slices.Delete(r.deferred, 0, len(r.deferred))
}

// acknowledgement is a follower's furthest, and when it came.
type acknowledgement struct {
	index uint64
	at    time.Duration
}

func (r *Replica) noteAcknowledged(from, index uint64) {
	if f := r.follower(from); index > f.acknowledged.index {
		f.acknowledged = acknowledgement{index, r.env.Now()}
	}
}

// inQuickestQuorum reports whether the leader and the voters that have been ahead
// of a follower are too few to commit without it.
func (r *Replica) inQuickestQuorum(id uint64) bool {
	own, ahead := r.followers[id], 1
	if own == nil {
		return true
	}
	for _, m := range r.members.Members {
		if f := r.followers[raftID(m.ID, m.Incarnation)]; m.Voter && f != nil {
			if a, b := f.acknowledged, own.acknowledged; a.index > b.index || a.index == b.index && a.at < b.at {
				ahead++
			}
		}
	}
	return 2*ahead <= r.voters()
}
