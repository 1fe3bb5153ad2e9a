// Package consensus keeps one node's copy of the replicated log. It is the only
// importer of etcd/raft, and runs it against env: storage in package wal, links
// from transport/peer, and election timers of its own, since raft's cannot be
// seeded. It also manages the membership. What the entries mean is up to its Host.
package consensus

import (
	"math"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/core/wal"
	"github.com/sequencer/sequencer/transport/peer"
	"github.com/sequencer/sequencer/transport/wire"
)

// Host is the node around a Replica.
type Host interface {
	// Apply takes the next committed entry that was proposed.
	Apply(term uint64, data []byte)
	// Blocked reports that the host cannot apply now. It calls Resume later.
	Blocked() bool
	// Position is how far the entries applied so far have taken the journal.
	Position() record.Position
	// Applied follows each run of entries.
	Applied()
	// Changed reports a new role, term, leader or membership, or the end of an
	// attempt to hand over the lead.
	Changed()
	// NeedSnapshot asks for a snapshot soon, since a member waits for one.
	NeedSnapshot()
	// Offered says that the log is too far behind, and where to get a snapshot.
	Offered(Offer)
	// Starved returns an offer that the host has long been unable to take up.
	Starved() (Offer, bool)
	// Fail stops the node.
	Fail(error)
}

// Config sets up a Replica.
type Config struct {
	ID          wire.NodeID
	Incarnation uint64

	Heartbeat       time.Duration
	ElectionTimeout time.Duration
	MessageBytes    int // entries in one message, unless a single one is larger
	WindowBytes     int // unacknowledged entries per follower
}

// Stored is what a Replica starts from.
type Stored struct {
	WAL       *wal.Log
	Recovered wal.Recovered
	// Snapshot and Members come from the snapshot, and are zero without one.
	Snapshot wal.Mark
	Members  wire.Membership
}

// A Replica is one node's part in consensus.
type Replica struct {
	env     env.Env
	config  Config
	host    Host
	mesh    *peer.Mesh
	id      uint64
	raft    *raft.RawNode
	flusher *env.Flusher

	// These follow raft as of the last flush.
	state   wal.State
	soft    raft.SoftState
	members wire.Membership
	changed bool

	storage
	applier
	elector
	leadership
	deferrer
	auditor
	freshness
}

// A raft id is an incarnation and a node id together, so that a node that has
// lost its disk is a stranger to raft.
const (
	nodeBits = 16
	// MaxIncarnation keeps raft ids clear of the ones that raft reserves.
	MaxIncarnation = 1<<(63-nodeBits) - 1
)

func raftID(id wire.NodeID, incarnation uint64) uint64 { return incarnation<<nodeBits | uint64(id) }
func nodeOf(raftID uint64) wire.NodeID                 { return wire.NodeID(raftID & wire.MaxNodeID) }

// Start runs a Replica. Its first calls to the host come at the end of the turn.
func Start(e env.Env, c Config, host Host, mesh *peer.Mesh, stored Stored) (*Replica, error) {
	r := &Replica{env: e, config: c, host: host, mesh: mesh, id: raftID(c.ID, c.Incarnation), changed: true}
	r.members, r.applied = stored.Members, stored.Snapshot
	r.flusher = env.NewFlusher(e, r.flush)
	r.recover(stored)

	const maxInflightMessages = 128
	var err error
	r.raft, err = raft.NewRawNode(&raft.Config{
		ID:                        r.id,
		HeartbeatTick:             1,
		ElectionTick:              int(c.ElectionTimeout / c.Heartbeat),
		Storage:                   raftStorage{r},
		Applied:                   stored.Snapshot.Index,
		AsyncStorageWrites:        true,
		MaxSizePerMsg:             uint64(c.MessageBytes),
		MaxCommittedSizePerReady:  uint64(c.WindowBytes),
		MaxUncommittedEntriesSize: math.MaxUint64, // the host bounds what it proposes
		MaxInflightMsgs:           maxInflightMessages,
		MaxInflightBytes:          uint64(max(c.WindowBytes, c.MessageBytes)),
		CheckQuorum:               true,
		PreVote:                   true,
		StepDownOnRemoval:         true,
		DisableProposalForwarding: true,
		Logger:                    quietLogger{},
	})
	if err != nil {
		return nil, err
	}
	r.ticker, r.deferTimer = e.NewTimer(r.tick), e.NewTimer(r.sendDeferred)
	r.startElector()
	r.flusher.Request()
	return r, nil
}

// Propose appends data to the log. It fails on a node that does not lead, or is
// handing over the lead; Host.Changed follows either.
func (r *Replica) Propose(data []byte) bool {
	r.flusher.Request()
	return r.raft.Propose(data) == nil
}

// step hands raft a message. Raft turns down only those of strangers.
func (r *Replica) step(m *pb.Message) {
	_ = r.raft.Step(m)
	r.flusher.Request()
}

// flush does all that raft has asked for during this turn.
func (r *Replica) flush() {
	for r.applyCommitted(); r.raft.HasReady(); r.applyCommitted() {
		r.handle(r.raft.Ready())
	}
	r.serveReads()
	if r.changed {
		r.changed = false
		r.host.Changed()
	}
}

func (r *Replica) handle(ready raft.Ready) {
	var voteRequests []*pb.Message
	for _, m := range ready.Messages {
		switch {
		case m.GetTo() == raft.LocalAppendThread:
			m.Responses = append(m.Responses, voteRequests...)
			r.store(m, ready.MustSync)
		case m.GetTo() == raft.LocalApplyThread:
			r.toApply = append(r.toApply, m)
		case m.GetType() == pb.MsgVote:
			// A candidate that won before its own vote was durable could
			// restart, and lead the same term again with another log.
			voteRequests = append(voteRequests, m)
		case m.GetType() == pb.MsgApp:
			r.sendAppend(m)
		default:
			r.send(m)
		}
	}
	if ready.SoftState != nil {
		r.enter(*ready.SoftState)
	}
	r.confirmReads(ready.ReadStates)
}

// enter takes on a new role or leader.
func (r *Replica) enter(soft raft.SoftState) {
	was := r.soft
	r.soft, r.changed = soft, true
	switch {
	case soft.RaftState == raft.StateLeader:
		r.beginLeading()
	case was.RaftState == raft.StateLeader:
		r.endLeading()
	}
	r.electorEnter(was)
}

// Leading reports whether this node leads, as far as it knows.
func (r *Replica) Leading() bool { return r.soft.RaftState == raft.StateLeader }

// Term is the current term.
func (r *Replica) Term() uint64 { return r.state.Term }

// Members is the membership as of the last entry applied.
func (r *Replica) Members() wire.Membership { return r.members }

// Leader is the member that leads, if this node knows of one.
func (r *Replica) Leader() (wire.Member, bool) { return r.members.Find(nodeOf(r.soft.Lead)) }

// self is this node's entry among the members.
func (r *Replica) self() (wire.Member, bool) {
	m, ok := r.members.Find(r.config.ID)
	return m, ok && m.Incarnation == r.config.Incarnation
}

func (r *Replica) voters() (n int) {
	for _, m := range r.members.Members {
		if m.Voter {
			n++
		}
	}
	return n
}

// Describe fills in the parts of a status that consensus knows.
func (r *Replica) Describe(s *wire.Status) {
	s.Term, s.Leader, s.Ready = r.state.Term, nodeOf(r.soft.Lead), r.Fresh()
	s.Commit, s.Applied, s.Snapshot = r.state.Commit, r.applied.Index, r.snapshot.Index
	s.Membership, s.Elections = r.members, r.elections
	switch self, isMember := r.self(); {
	case r.Leading():
		s.Role, s.Lag = wire.RoleLeader, r.lag()
	case !isMember:
		s.Role = wire.RoleJoining
	case !self.Voter:
		s.Role = wire.RoleLearner
	case r.soft.RaftState == raft.StateFollower:
		s.Role = wire.RoleFollower
	default:
		s.Role = wire.RoleCandidate
	}
}
