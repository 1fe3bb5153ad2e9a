package consensus

import (
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport/wire"
)

// leadership is what a node keeps only while it leads.
type leadership struct {
	ticker      env.Timer
	followers   map[uint64]*follower // by raft id
	handingOver bool
	retiring    bool // for good: this node is shutting down
	reader
	steward
}

// follower is what the leader knows of a member, beyond raft's progress.
type follower struct {
	heard        bool
	heardAt      time.Duration
	offered      bool // a snapshot, which it has not acknowledged
	offeredAt    time.Duration
	acknowledged acknowledgement
	journalAudit
}

func (r *Replica) follower(id uint64) *follower {
	f := r.followers[id]
	if f == nil {
		f = new(follower)
		r.followers[id] = f
	}
	return f
}

func (r *Replica) beginLeading() {
	r.followers = map[uint64]*follower{}
	r.ticker.Reset(r.config.Heartbeat)
}

func (r *Replica) endLeading() {
	r.ticker.Stop()
	r.followers, r.handingOver, r.steward = nil, false, steward{}
	r.dropReads()
}

// Established reports whether this node leads and has applied an entry of its own
// term, and with it everything that earlier leaders committed.
func (r *Replica) Established() bool { return r.Leading() && r.applied.Term == r.state.Term }

func (r *Replica) tick() {
	r.ticker.Reset(r.config.Heartbeat)
	r.flusher.Request()
	if r.raft.BasicStatus().RaftState != raft.StateLeader {
		return // deposed during this turn
	}
	r.raft.Tick()
	if r.handingOver && r.raft.BasicStatus().LeadTransferee == raft.None {
		r.handingOver, r.changed = false, true
	}
	r.expireOffers()
	r.tendMembers()
}

// answering reports whether a member has answered a heartbeat lately.
func (r *Replica) answering(m wire.Member) bool {
	f := r.followers[raftID(m.ID, m.Incarnation)]
	return m.ID == r.config.ID || f != nil && f.heard && r.env.Now()-f.heardAt < r.config.ElectionTimeout
}

// matched returns, for each member, the last index that it is known to hold.
func (r *Replica) matched() []uint64 {
	matched := make([]uint64, len(r.members.Members))
	r.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		for i, m := range r.members.Members {
			if raftID(m.ID, m.Incarnation) == id {
				matched[i] = p.Match
			}
		}
	})
	return matched
}

func (r *Replica) lag() []uint64 {
	lag := r.matched()
	for i, match := range lag {
		lag[i] = r.state.Commit - min(match, r.state.Commit)
	}
	return lag
}

// HandOver starts to pass the lead to a voter, or with zero to the live one that is
// furthest ahead. Host.Changed follows, whether or not that worked.
func (r *Replica) HandOver(to wire.NodeID) *wire.Refusal {
	matched := r.matched()
	// In an idle cluster a dead voter is as far ahead as any, so answering counts first.
	better := func(i, than int) bool {
		if answers := r.answering(r.members.Members[i]); answers != r.answering(r.members.Members[than]) {
			return answers
		}
		return matched[i] > matched[than]
	}
	best := -1
	for i, m := range r.members.Members {
		fits := m.Voter && m.ID != r.config.ID && (to == m.ID || to == 0 && (r.answering(m) || matched[i] >= r.state.Commit))
		if fits && (best < 0 || better(i, best)) {
			best = i
		}
	}
	switch {
	case best < 0 && to != 0:
		return wire.Refuse(wire.CodeNotFound, "node %d is not a voter", to)
	case best < 0 && r.voters() == 1:
		return wire.Refuse(wire.CodeInvalid, "node %d is the only voter", r.config.ID)
	case best < 0:
		return wire.Refuse(wire.CodeUnavailable, "no other voter is answering")
	}
	probeHandOver.Hit(r.env)
	successor := r.members.Members[best]
	r.handingOver = true
	r.raft.TransferLeader(raftID(successor.ID, successor.Incarnation))
	r.flusher.Request()
	return nil
}

// HandingOver reports whether a HandOver is under way.
func (r *Replica) HandingOver() bool { return r.handingOver }

// Retire keeps this node from standing for election again.
func (r *Replica) Retire() { r.retiring = true }
