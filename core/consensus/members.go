package consensus

import (
	"cmp"
	"fmt"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport/wire"
)

// steward is the leader's care of the membership. It changes one thing at a
// time: it enlists as a learner whoever answers at a member's address, promotes
// learners that have caught up, and drops incarnations that have been succeeded.
type steward struct {
	changing     bool   // a change is proposed and not yet applied
	recentCommit uint64 // as of the last tick: a learner with this much has caught up
}

func (r *Replica) mayChangeMembers() bool {
	return r.Established() && !r.changing && !r.handingOver && len(r.toApply) == 0
}

func (r *Replica) tendMembers() {
	caughtUp := max(r.recentCommit, r.members.Index)
	r.recentCommit = r.state.Commit
	for i, m := range r.members.Members {
		if m.ID == r.config.ID || !r.mayChangeMembers() {
			continue
		}
		card, reached := r.mesh.Reach(m)
		switch {
		case !reached:
		case m.Incarnation == 0:
			m.Incarnation = card.Incarnation
			r.proposeMember(m, pb.ConfChangeAddLearnerNode, raftID(m.ID, m.Incarnation))
		case m.Incarnation != card.Incarnation:
			probeMemberReplaced.Hit(r.env)
			r.proposeMember(wire.Member{ID: m.ID, Addr: m.Addr}, pb.ConfChangeRemoveNode, raftID(m.ID, m.Incarnation))
		case !m.Voter && r.answering(m) && r.matched()[i] >= caughtUp:
			probeLearnerPromoted.Hit(r.env)
			m.Voter = true
			r.proposeMember(m, pb.ConfChangeAddNode, raftID(m.ID, m.Incarnation))
		}
	}
}

// AddMember works towards a member with this id and address, and reports whether
// there is one. Until then, call it again after each Host.Changed.
func (r *Replica) AddMember(id wire.NodeID, addr env.Addr) (bool, *wire.Refusal) {
	m, exists := r.members.Find(id)
	other := slices.IndexFunc(r.members.Members, func(m wire.Member) bool { return m.Addr == addr && m.ID != id })
	switch {
	case id == 0 || id > wire.MaxNodeID:
		return false, wire.Refuse(wire.CodeInvalid, "a node id is from 1 to %d", wire.MaxNodeID)
	case addr == "" || len(addr) > wire.MaxNameBytes:
		return false, wire.Refuse(wire.CodeInvalid, "an address has from 1 to %d bytes", wire.MaxNameBytes)
	case other >= 0:
		return false, wire.Refuse(wire.CodeInvalid, "%q is the address of node %d", addr, r.members.Members[other].ID)
	case exists && m.Addr == addr:
		return true, nil
	case !exists && len(r.members.Members) >= wire.MaxMembers:
		return false, wire.Refuse(wire.CodeInvalid, "a cluster is limited to %d members", wire.MaxMembers)
	case r.mayChangeMembers():
		m.ID, m.Addr = id, addr
		r.proposeMember(m, pb.ConfChangeUpdateNode, 0)
	}
	return false, nil
}

// RemoveMember is like AddMember, for the absence of a member.
func (r *Replica) RemoveMember(id wire.NodeID) (bool, *wire.Refusal) {
	m, exists := r.members.Find(id)
	rest := r.membersWithout(id)
	switch {
	case !exists:
		return true, nil
	case !r.mayChangeMembers():
	case id == r.config.ID:
		// The others might never learn that a leader's own removal committed.
		return false, r.HandOver(0)
	case m.Voter && !r.quorumAnswers(rest):
		return false, wire.Refuse(wire.CodeUnavailable, "without node %d, too few voters are answering to make a quorum", id)
	case m.Incarnation == 0:
		r.proposeMembers(rest, pb.ConfChangeUpdateNode, 0)
	default:
		r.proposeMembers(rest, pb.ConfChangeRemoveNode, raftID(id, m.Incarnation))
	}
	return false, nil
}

func (r *Replica) quorumAnswers(members []wire.Member) bool {
	margin := 0
	for _, m := range members {
		switch {
		case m.Voter && r.answering(m):
			margin++
		case m.Voter:
			margin--
		}
	}
	return margin > 0
}

func (r *Replica) membersWithout(id wire.NodeID) []wire.Member {
	return slices.DeleteFunc(slices.Clone(r.members.Members), func(m wire.Member) bool { return m.ID == id })
}

func (r *Replica) proposeMember(m wire.Member, change pb.ConfChangeType, raftID uint64) {
	members := append(r.membersWithout(m.ID), m)
	slices.SortFunc(members, func(a, b wire.Member) int { return cmp.Compare(a.ID, b.ID) })
	r.proposeMembers(members, change, raftID)
}

// proposeMembers proposes the whole next membership, and what that means to
// raft. Raft ignores a change to id zero.
func (r *Replica) proposeMembers(members []wire.Member, change pb.ConfChangeType, raftID uint64) {
	probeChangeProposed.Hit(r.env)
	next := wire.Membership{Index: r.members.Index, Members: members}
	r.changing = r.raft.ProposeConfChange(&pb.ConfChange{Type: &change, NodeId: &raftID, Context: next.Append(nil)}) == nil
	r.flusher.Request()
}

func (r *Replica) applyMemberChange(e *pb.Entry) {
	var change pb.ConfChange
	unmarshalErr := proto.Unmarshal(e.Data, &change)
	next, decodeErr := wire.DecodeMembership(change.Context)
	if err := cmp.Or(unmarshalErr, decodeErr); err != nil {
		r.host.Fail(fmt.Errorf("the membership change at index %d is malformed: %w", e.GetIndex(), err))
		return
	}
	alwaysChangesInTurn.Check(r.env, next.Index == r.members.Index)
	next.Index = e.GetIndex()
	r.members, r.changing, r.changed = next, false, true
	r.raft.ApplyConfChange(&change)
	r.askAgain()
	r.mesh.HangUp(next)
	// After a restart, this node must not fall back on voters that have since left.
	r.write(nil)
	r.sync(nil)
}
