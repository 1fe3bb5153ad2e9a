package consensus

import (
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/wal"
	"github.com/sequencer/sequencer/transport/wire"
)

// Offer is a leader's word that this node needs a snapshot.
type Offer struct {
	Source env.Addr
	from   uint64
	term   uint64
}

// Snapshot is a snapshot that the host has made durable, and is ready to adopt.
type Snapshot struct {
	At      wal.Mark
	Members wire.Membership
	// Adopt replaces the host's state with the snapshot's.
	Adopt func()
}

// prepareOffer turns raft's MsgSnap into an offer.
func (r *Replica) prepareOffer(m *pb.Message) {
	self, _ := r.self()
	m.Index, m.LogTerm, m.Context = m.Snapshot.Metadata.Index, m.Snapshot.Metadata.Term, []byte(self.Addr)
	if r.Leading() {
		f := r.follower(m.GetTo())
		f.offered, f.offeredAt = true, r.env.Now()
	}
}

// expireOffers has raft offer again, since it sends a follower nothing while it
// waits, and an offer or its transfer may have been lost.
func (r *Replica) expireOffers() {
	for _, m := range r.members.Members {
		id := raftID(m.ID, m.Incarnation)
		if f := r.followers[id]; f != nil && f.offered && r.env.Now()-f.offeredAt > r.config.ElectionTimeout {
			f.offered = false
			r.raft.ReportSnapshot(id, raft.SnapshotFailure)
		}
	}
}

// considerOffer reports whether raft can answer an offer without the snapshot.
func (r *Replica) considerOffer(m *message) bool {
	if m.index <= r.state.Commit {
		m.Snapshot = raftSnapshot(wal.Mark{Index: m.index, Term: m.logTerm}, wire.Membership{})
		return true
	}
	r.host.Offered(Offer{Source: env.Addr(m.Context), from: m.from, term: m.term})
	return false
}

// Wants reports whether a snapshot from the source of an offer is worth saving.
// The source may have taken it later, even as a follower in a later term.
func (r *Replica) Wants(o Offer, at wal.Mark) bool {
	return at.Index > r.state.Commit && at.Term <= o.term && o.term >= r.state.Term
}

// Install hands raft a snapshot, which it passes over if it has caught up or
// changed leaders meanwhile.
func (r *Replica) Install(o Offer, s Snapshot) {
	r.incoming = &s
	r.step(&pb.Message{Type: pb.MsgSnap.Enum(), From: &o.from, To: &r.id, Term: &o.term, Snapshot: raftSnapshot(s.At, s.Members)})
	r.handle(r.raft.Ready()) // at once: raft has changed its members, so no older entry may be applied
	r.incoming = nil
}

// Genesis is where every log begins. That nothing precedes it makes each other
// member start from a snapshot.
func Genesis() wal.Mark { return wal.Mark{Index: 1, Term: 1} }

// Found installs a cluster's first snapshot, and stands for election.
func (r *Replica) Found(s Snapshot) {
	r.Install(Offer{from: r.id, term: max(r.state.Term, s.At.Term)}, s)
	r.forgetLeader()
	r.wal.Sync(func() { r.hurry(0) })
}

func (r *Replica) adoptSnapshot() {
	s := r.incoming
	r.resetLog(s.At)
	r.members, r.applied, r.changed = s.Members, s.At, true
	s.Adopt()
}
