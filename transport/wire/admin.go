package wire

import (
	"fmt"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/flat"
)

// AdminOp is an operator's request. Each is safe to repeat.
type AdminOp uint8

// The operator's requests.
const (
	// OpAddMember adds Node at Addr as a learner, to be promoted once it has
	// caught up. For a member, it changes the address: that replaces a machine.
	OpAddMember AdminOp = iota + 1
	// OpRemoveMember removes Node.
	OpRemoveMember
	// OpTransferLeader hands the lead to Node, or with zero to any other voter.
	OpTransferLeader
	// OpTrim lets every node delete the journal segments that end before Seq.
	OpTrim
)

// Admin carries an operator's request to the leader. Its answer is Done.
type Admin struct {
	ID   uint64
	Op   AdminOp
	Node NodeID
	Addr env.Addr
	Seq  uint64
}

func (*Admin) kind() kind { return kindAdmin }

func (m *Admin) append(b []byte) []byte {
	b = flat.AppendUint(append(flat.AppendUint(b, m.ID), byte(m.Op)), m.Node)
	return flat.AppendUint(flat.AppendBytes(b, m.Addr), m.Seq)
}

func (m *Admin) read(r *flat.Reader) {
	*m = Admin{r.Uint(), AdminOp(r.Byte()), NodeID(r.Uint()), env.Addr(r.Text()), r.Uint()}
}

// Done says that a call took effect.
type Done struct{ ID uint64 }

func (*Done) kind() kind               { return kindDone }
func (m *Done) append(b []byte) []byte { return flat.AppendUint(b, m.ID) }
func (m *Done) read(r *flat.Reader)    { m.ID = r.Uint() }

// Role is a node's part in the cluster.
type Role uint8

// The roles of a node.
const (
	RoleStarting  Role = iota // reading its disk
	RoleJoining               // not a member yet, or no longer
	RoleLearner               // gets the log, and has no vote
	RoleFollower              // a voter
	RoleCandidate             // a voter that is asking for votes
	RoleLeader
)

func (r Role) String() string {
	names := [...]string{"starting", "joining", "learner", "follower", "candidate", "leader"}
	if int(r) < len(names) {
		return names[r]
	}
	return fmt.Sprintf("role-%d", uint8(r))
}

// GetStatus asks a node, leader or not, for its own Status.
type GetStatus struct{ ID uint64 }

func (*GetStatus) kind() kind               { return kindGetStatus }
func (m *GetStatus) append(b []byte) []byte { return flat.AppendUint(b, m.ID) }
func (m *GetStatus) read(r *flat.Reader)    { m.ID = r.Uint() }

// Status is one node's view of itself and the cluster.
type Status struct {
	ID          uint64
	Node        NodeID
	Incarnation uint64
	Role        Role
	Term        uint64
	Leader      NodeID // zero if it knows of none
	// Ready says that it is in touch with a leader, and has caught up.
	Ready bool
	// Problem is a sentence for the operator, if something needs attention.
	Problem string

	// Indexes of the log.
	Commit, Applied, Snapshot uint64

	FirstSeq   uint64 // the oldest record kept
	Journal    record.Position
	Sessions   uint64
	Membership Membership
	// Lag has, on the leader, how many entries each member is behind, in the
	// order of Membership.Members.
	Lag []uint64

	// Counts since the process started.
	Elections, SnapshotsInstalled, Repairs, Overloads uint64
}

func (*Status) kind() kind { return kindStatus }

func (m *Status) numbers() []*uint64 {
	return []*uint64{&m.ID, &m.Incarnation, &m.Term, &m.Commit, &m.Applied, &m.Snapshot, &m.FirstSeq,
		&m.Journal.Seq, &m.Journal.Hash, &m.Sessions, &m.Elections, &m.SnapshotsInstalled, &m.Repairs, &m.Overloads}
}

func (m *Status) append(b []byte) []byte {
	for _, n := range m.numbers() {
		b = flat.AppendUint(b, *n)
	}
	b = append(flat.AppendUint(flat.AppendUint(b, m.Node), m.Leader), byte(m.Role))
	b = m.Membership.Append(flat.AppendBytes(flat.AppendBool(b, m.Ready), m.Problem))
	b = flat.AppendUint(b, len(m.Lag))
	for _, lag := range m.Lag {
		b = flat.AppendUint(b, lag)
	}
	return b
}

func (m *Status) read(r *flat.Reader) {
	for _, n := range m.numbers() {
		*n = r.Uint()
	}
	m.Node, m.Leader, m.Role = NodeID(r.Uint()), NodeID(r.Uint()), Role(r.Byte())
	m.Ready, m.Problem, m.Membership = r.Bool(), r.Text(), readMembership(r)
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		m.Lag = append(m.Lag, r.Uint())
	}
}
