package consensus

import (
	"errors"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport/wire"
)

// elector decides when a follower gives up on its leader, and when it stands for
// election. Raft is never ticked on a follower: its timeouts cannot be seeded.
type elector struct {
	timer     env.Timer
	heardAt   time.Duration // the last word from a leader, or the last vote
	patience  time.Duration // how long after heardAt to stand
	haste     time.Duration // if set, the leader is known to be gone: a shorter timeout
	probes    int           // dials left to find out whether the leader's process is gone
	elections uint64
}

// With a leader that is known to be gone, voters stand one after the other, a
// stagger apart, and try again after a timeout that doubles from firstRetry.
// Both are fractions of the election timeout.
const (
	stagger    = 64
	firstRetry = 32
)

func (r *Replica) startElector() {
	r.timer = r.env.NewTimer(r.electionTimerFired)
	r.waitForLeader()
	if r.voters() == 1 {
		r.standAfter(0)
	}
}

// waitForLeader starts a new, jittered timeout.
func (r *Replica) waitForLeader() {
	timeout := r.config.ElectionTimeout
	if r.haste > 0 {
		timeout = min(timeout, r.haste)
	}
	r.standAfter(timeout + time.Duration(r.env.Rand().Int64N(int64(timeout))))
}

func (r *Replica) standAfter(patience time.Duration) {
	r.heardAt, r.patience = r.env.Now(), patience
	r.timer.Reset(min(patience, r.config.ElectionTimeout))
}

func (r *Replica) electionTimerFired() {
	if r.Leading() {
		return
	}
	quiet := r.env.Now() - r.heardAt
	if quiet < min(r.patience, r.config.ElectionTimeout) {
		r.timer.Reset(min(r.patience, r.config.ElectionTimeout) - quiet)
		return
	}
	r.forgetLeader()
	if quiet < r.patience {
		r.timer.Reset(r.patience - quiet)
		return
	}
	if r.mayLead() {
		_ = r.raft.Campaign() // it has no error to return
	}
	r.haste = min(2*r.haste, r.config.ElectionTimeout)
	r.waitForLeader()
}

// forgetLeader ends the lease under which this node ignores candidates.
func (r *Replica) forgetLeader() {
	_ = r.raft.ForgetLeader() // it has no error to return
	r.flusher.Request()
}

func (r *Replica) mayLead() bool {
	self, isMember := r.self()
	return isMember && self.Voter && !r.retiring && !r.host.Blocked() && !r.Stalled()
}

// electorHear runs before raft sees a message.
func (r *Replica) electorHear(m *message) {
	switch {
	case isFromLeader(m.kind) && m.term >= r.state.Term:
		r.heardAt = r.env.Now()
	case m.kind == pb.MsgPreVote && m.from == r.soft.Lead && m.term > r.state.Term:
		r.forgetLeader() // it has restarted or stepped down
	}
}

// electorVoted gives a candidate that got this node's vote the time to win. It
// runs when the vote is cast, and again when that is durable and leaves.
func (r *Replica) electorVoted() { r.heardAt, r.patience = r.env.Now(), max(r.patience, r.haste) }

func (r *Replica) electorEnter(was raft.SoftState) {
	switch {
	case r.soft.Lead != raft.None:
		r.haste, r.probes = 0, 0
		if !r.Leading() {
			r.mesh.HangUp(wire.Membership{}) // unused, they could die unnoticed before the next election
			r.waitForLeader()
		}
	case r.soft.RaftState == raft.StateCandidate:
		r.elections++
		r.waitForLeader()
	case was.RaftState == raft.StateLeader:
		r.waitForLeader()
	}
}

// CallerLost is for the end of a connection that another node dialled. If that
// was the leader, a refused dial proves it dead long before any timeout.
func (r *Replica) CallerLost(id wire.NodeID) {
	if id == nodeOf(r.soft.Lead) {
		r.probes = 3 // a dying process can still accept a connection or two
		r.probeLeader()
	}
}

func (r *Replica) probeLeader() {
	if leader, ok := r.Leader(); ok {
		r.probes--
		r.mesh.HangUp(wire.Membership{})
		r.mesh.Reach(leader)
	}
}

func (r *Replica) leaderProbed(id wire.NodeID, err error) {
	switch {
	case id != nodeOf(r.soft.Lead):
	case errors.Is(err, env.ErrRefused):
		probeLeaderGone.Hit(r.env)
		r.forgetLeader()
		r.hurry(id)
	case r.probes > 0:
		r.probeLeader()
	}
}

// hurry has the voters other than absent stand soon, in the order of their ids.
func (r *Replica) hurry(absent wire.NodeID) {
	var delay time.Duration
	for _, m := range r.members.Members {
		if m.Voter && m.ID < r.config.ID && m.ID != absent {
			delay += r.config.ElectionTimeout / stagger
		}
	}
	r.haste = r.config.ElectionTimeout / firstRetry
	r.standAfter(delay)
}
