package wire

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/flat"
)

// NodeID is the operator's number for a node, from 1 to MaxNodeID.
type NodeID uint32

// Limits of a cluster.
const (
	MaxNodeID  = 1<<16 - 1
	MaxMembers = 15
)

// Member is a node of the cluster.
type Member struct {
	ID   NodeID
	Addr env.Addr
	// Incarnation names the member's data directory. A node that loses its data
	// comes back with another, and so is never held to its old promises. It is
	// zero until the leader has reached the node.
	Incarnation uint64
	Voter       bool // otherwise it is a learner
}

// Membership is the cluster's members, as of a committed index of the log.
type Membership struct {
	Index   uint64
	Members []Member // by ID; never changed in place
}

// Find returns the member with the given ID.
func (m Membership) Find(id NodeID) (Member, bool) {
	i := slices.IndexFunc(m.Members, func(member Member) bool { return member.ID == id })
	if i < 0 {
		return Member{}, false
	}
	return m.Members[i], true
}

func (m Membership) String() string {
	var parts []string
	for _, member := range m.Members {
		part := fmt.Sprintf("%d=%s", member.ID, member.Addr)
		if !member.Voter {
			part += " (learner)"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

// Append appends the membership's encoding to b.
func (m Membership) Append(b []byte) []byte {
	b = flat.AppendUint(flat.AppendUint(b, m.Index), len(m.Members))
	for _, member := range m.Members {
		b = flat.AppendBytes(flat.AppendUint(b, member.ID), member.Addr)
		b = flat.AppendBool(flat.AppendUint(b, member.Incarnation), member.Voter)
	}
	return b
}

// DecodeMembership parses what Membership.Append wrote.
func DecodeMembership(b []byte) (Membership, error) {
	r := flat.NewReader(b)
	m := readMembership(&r)
	return m, r.Finish()
}

func readMembership(r *flat.Reader) Membership {
	m := Membership{Index: r.Uint()}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		m.Members = append(m.Members, Member{NodeID(r.Uint()), env.Addr(r.Text()), r.Uint(), r.Bool()})
	}
	return m
}

// WatchMembers asks the leader for the membership, once its index is past After
// or Wait has gone by. The answer's index is never below After. Asking again
// with each answer's index makes the membership stream.
type WatchMembers struct {
	ID    uint64
	After uint64
	Wait  time.Duration
}

func (*WatchMembers) kind() kind { return kindWatchMembers }

func (m *WatchMembers) append(b []byte) []byte {
	return flat.AppendUint(flat.AppendUint(flat.AppendUint(b, m.ID), m.After), m.Wait)
}

func (m *WatchMembers) read(r *flat.Reader) {
	*m = WatchMembers{r.Uint(), r.Uint(), time.Duration(r.Uint())}
}

// Members answers WatchMembers.
type Members struct {
	ID         uint64
	Membership Membership
}

func (*Members) kind() kind               { return kindMembers }
func (m *Members) append(b []byte) []byte { return m.Membership.Append(flat.AppendUint(b, m.ID)) }
func (m *Members) read(r *flat.Reader)    { *m = Members{r.Uint(), readMembership(r)} }
