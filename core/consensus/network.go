package consensus

import (
	"errors"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport/wire"
)

func (r *Replica) send(m *pb.Message) {
	if r.Stalled() {
		probeStalled.Hit(r.env)
		return
	}
	var n note
	switch m.GetType() {
	case pb.MsgHeartbeat:
		n = note{index: r.state.Commit, diverged: r.verdict(m.GetTo())}
	case pb.MsgHeartbeatResp:
		n = note{index: r.applied.Index, position: r.host.Position()}
	case pb.MsgSnap:
		r.prepareOffer(m)
	case pb.MsgVoteResp:
		if !m.GetReject() {
			r.electorVoted()
		}
	}
	var err error
	if to := nodeOf(m.GetTo()); isResponse(m.GetType()) {
		err = r.mesh.Respond(to, encode(m, n))
	} else if member, ok := r.members.Find(to); ok {
		err = r.mesh.Request(member, encode(m, n))
	}
	if err != nil {
		alwaysFitsMessage.Check(r.env, !errors.Is(err, env.ErrTooLarge))
		r.raft.ReportUnreachable(m.GetTo())
	}
}

// Receive takes a message from a peer.
func (r *Replica) Receive(from wire.NodeID, msg []byte) {
	m, err := decode(msg)
	if err != nil {
		r.env.Log().Warn("dropped a malformed message", "from", from, "error", err)
		return
	}
	if m.to != r.id || nodeOf(m.from) != from || r.Stalled() {
		return // for an earlier incarnation, or more than we can store
	}
	if offer, starved := r.host.Starved(); starved && offer.term == m.term && isFromLeader(m.kind) {
		probeLeaderShunned.Hit(r.env)
		return // if this leader depends on us it cannot commit, and another may do better
	}
	r.electorHear(m)
	switch {
	case m.term < r.state.Term:
	case m.kind == pb.MsgHeartbeat:
		r.noteLeaderCommit(m.note.index)
		r.obeyVerdict(m.note.diverged)
	case m.kind == pb.MsgHeartbeatResp && r.Leading():
		r.audit(m.from, m.note)
	case m.kind == pb.MsgAppResp && !m.reject && r.Leading():
		r.noteAcknowledged(m.from, m.index)
	case m.kind == pb.MsgTimeoutNow && !r.mayLead():
		return
	case m.kind == pb.MsgSnap && !r.considerOffer(m):
		return
	}
	r.step(&m.Message)
}

// DialLost is for the end of a connection that this node dialled.
func (r *Replica) DialLost(id wire.NodeID, err error) {
	if member, ok := r.members.Find(id); ok && r.Leading() {
		r.raft.ReportUnreachable(raftID(id, member.Incarnation))
	}
	r.leaderProbed(id, err)
}
