// Package node is one replica of the sequencer: it takes requests, has them
// ordered by package consensus, applies them to the application's state machine,
// journals the records and answers. It is written against env, and imports the
// rest of core, transport/wire and transport/peer.
//
// An input's way through: serve.go takes it from a connection, propose.go puts it
// into a log entry, apply.go journals it once committed, and receipts.go answers.
package node

import (
	"cmp"
	"time"

	"github.com/sequencer/sequencer/core/consensus"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/journal"
	"github.com/sequencer/sequencer/transport/peer"
	"github.com/sequencer/sequencer/transport/wire"
)

// The parts of a data directory.
const (
	IdentityFile = "identity"
	WALDir       = "wal"
	SnapshotDir  = "snapshot"
	JournalDir   = "journal"
)

// A Node is a running replica. Call its methods on its loop only.
type Node struct {
	env    env.Env
	config Config
	limits Limits

	identity identity
	state    *state
	journal  *journal.Journal
	mesh     *peer.Mesh
	// replica is nil while the node starts, and while it has lost its log.
	replica *consensus.Replica
	ledTerm uint64 // the term that this node leads, or zero

	callers
	proposer
	applier
	journalServer
	administration
	snapshotter
	mender
	founding
	install *install

	damage        error // why this node has lost its log
	trouble       string
	troubleUntil  time.Duration
	loggedLeader  wire.NodeID
	loggedMembers uint64
	stopping      bool
	failed        bool

	installs, repairs, overloads uint64
}

// Start runs a node. It stops the process if it cannot go on, with the reason.
func Start(e env.Env, c Config) *Node {
	n := &Node{env: e, config: c, limits: c.Limits}
	if err := c.Validate(); err != nil {
		n.fail(err)
		return n
	}
	n.limits.BatchBytes = min(c.Limits.BatchBytes, n.maxEntryBytes())
	n.state = newState(c.App)
	n.startProposer()
	n.boot()
	return n
}

func (n *Node) fail(err error) {
	if !n.failed {
		n.failed = true
		n.env.Stop(err)
	}
}

// Status is the node's view of itself and the cluster.
func (n *Node) Status() wire.Status {
	s := wire.Status{Node: n.config.ID, SnapshotsInstalled: n.installs, Repairs: n.repairs, Overloads: n.overloads}
	if n.mesh == nil {
		return s
	}
	s.Role, s.Incarnation, s.Problem = wire.RoleJoining, n.identity.Incarnation, n.problem()
	s.FirstSeq, s.Journal, s.Sessions = n.journal.First(), n.journal.Last(), uint64(n.state.sessions.Len())
	if n.replica != nil {
		n.replica.Describe(&s)
	}
	return s
}

func (n *Node) problem() string {
	switch {
	case n.damage != nil:
		return n.damage.Error() + "; waiting for a leader to take this node back. If most nodes are damaged, " + n.restoreHint()
	case n.journal.Full() || n.replica != nil && n.replica.DiskFull():
		return "the disk is full; the node goes on by itself once there is room"
	case n.replica != nil && n.replica.Stalled():
		return "the disk is not keeping up, or records are missing from the journal; the node takes no part meanwhile"
	case n.env.Now() < n.troubleUntil:
		return n.trouble
	}
	return cmp.Or(n.mendProblem(), n.foundingProblem())
}

// complain tells the operator of something that the node lives with. A complaint
// that keeps coming is logged only now and then.
func (n *Node) complain(err error) {
	const shownFor = 10 * time.Second
	if n.env.Now() >= n.troubleUntil {
		n.trouble, n.troubleUntil = err.Error(), n.env.Now()+shownFor
		n.env.Log().Warn("needs attention", "problem", n.trouble)
	}
}

// changed follows any change in who leads or belongs.
func (n *Node) changed() {
	ledTerm := uint64(0)
	if n.replica.Leading() {
		ledTerm = n.replica.Term()
	}
	if ledTerm != n.ledTerm {
		n.ledTerm = ledTerm
		n.resetProposer()
		n.endAdministration()
		n.turnAway()
	}
	n.tendAdministration()
	n.armTimer()
	if n.config.Observer != nil {
		n.config.Observer.Changed(n.Status())
	}
	n.logChange()
	if _, hasLeader := n.replica.Leader(); n.stopping && hasLeader && !n.replica.Leading() {
		n.stop()
	}
}

func (n *Node) logChange() {
	leader, _ := n.replica.Leader()
	members := n.members()
	if leader.ID != n.loggedLeader {
		n.loggedLeader = leader.ID
		n.env.Log().Info("leader changed", "leader", leader.ID, "term", n.replica.Term())
	}
	if members.Index != n.loggedMembers {
		n.loggedMembers = members.Index
		n.env.Log().Info("members changed", "members", members)
	}
}

func (n *Node) members() wire.Membership {
	if n.replica == nil {
		return wire.Membership{}
	}
	return n.replica.Members()
}

// Shutdown stops the process cleanly. A leader first hands over, and stays until
// its successor is elected.
func (n *Node) Shutdown() {
	if n.stopping {
		return
	}
	n.stopping = true
	if n.replica == nil {
		n.env.Stop(nil)
		return
	}
	n.replica.Retire()
	env.After(n.env, 2*n.limits.ElectionTimeout, func() { n.env.Stop(nil) })
	if !n.replica.Leading() || n.replica.HandOver(0) != nil {
		n.stop()
	}
}

// Close stops the process cleanly without handing over, for when the whole cluster
// goes down.
func (n *Node) Close() {
	if n.stopping = true; n.replica == nil {
		n.env.Stop(nil)
		return
	}
	n.stop()
}

// stop leaves the journal whole for offline tools.
func (n *Node) stop() { n.journal.Sync(func() { n.env.Stop(nil) }) }
