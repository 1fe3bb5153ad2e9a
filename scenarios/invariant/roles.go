package invariant

import (
	"slices"

	"github.com/sequencer/sequencer/transport/wire"
)

// Roles compares what the nodes say about who leads and who is a member.
type Roles struct {
	fail    Fail
	leaders map[uint64]life   // by term
	changes []wire.Membership // by index
}

// A life is one run of a node, from a start to a stop.
type life struct {
	node  wire.NodeID
	boots int
}

// NewRoles returns a Roles that knows of no leader.
func NewRoles(fail Fail) *Roles { return &Roles{fail: fail, leaders: map[uint64]life{}} }

// Members is the newest membership that any node has applied.
func (r *Roles) Members() wire.Membership { return r.membersBack(0) }

// PreviousMembers is the membership before Members, or zero.
func (r *Roles) PreviousMembers() wire.Membership { return r.membersBack(1) }

func (r *Roles) membersBack(n int) wire.Membership {
	if n >= len(r.changes) {
		return wire.Membership{}
	}
	return r.changes[len(r.changes)-1-n]
}

// Changed takes the status of a node that has been started boots times.
func (r *Roles) Changed(s *wire.Status, boots int) {
	if s.Role == wire.RoleLeader {
		first, taken := r.leaders[s.Term]
		switch {
		case !taken:
			r.leaders[s.Term] = life{s.Node, boots}
		case first.node != s.Node:
			r.fail(OneLeader, "node %d and node %d both lead term %d", first.node, s.Node, s.Term)
		case first.boots != boots:
			r.fail(OneLeader, "node %d leads term %d again after a restart", s.Node, s.Term)
		}
	}
	m := s.Membership
	if len(m.Members) == 0 {
		return
	}
	i, known := slices.BinarySearchFunc(r.changes, m.Index, func(c wire.Membership, index uint64) int { return int(c.Index - index) })
	if !known {
		r.changes = slices.Insert(r.changes, i, m)
	}
	switch {
	case m.Index > s.Applied:
		r.fail(MembersAgree, "node %d acts on the membership of index %d, but has applied only up to %d", s.Node, m.Index, s.Applied)
	case !slices.Equal(m.Members, r.changes[i].Members):
		r.fail(MembersAgree, "at index %d node %d has the members %+v, and another node %+v", m.Index, s.Node, m.Members, r.changes[i].Members)
	case i+1 < len(r.changes) && r.changes[i+1].Index <= s.Applied:
		r.fail(MembersAgree, "node %d has applied up to index %d, but lacks the change of members at index %d", s.Node, s.Applied, r.changes[i+1].Index)
	}
}
