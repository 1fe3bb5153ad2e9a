package node

import (
	"errors"
	"fmt"
	"time"

	"github.com/sequencer/sequencer/core/consensus"
	"github.com/sequencer/sequencer/core/snapshot"
	"github.com/sequencer/sequencer/transport/wire"
)

// install is a snapshot on its way in. It is fetched, decoded, and saved only
// after the journal has been backfilled up to it, so a journal has no holes.
type install struct {
	offer    consensus.Offer
	source   *source
	image    snapshot.Image
	received uint64
	stored   *stored       // once decoded
	fedAt    time.Duration // when that was, or when records last came
}

func (n *Node) offered(o consensus.Offer) {
	if n.saving || n.install != nil && n.install.offer == o {
		return
	}
	n.abandonInstall()
	n.clusterExists = true
	n.install = &install{offer: o, source: n.dial(o.Source)}
	n.fetchSnapshot(n.install)
}

// abandonInstall leaves it to the leader to offer again.
func (n *Node) abandonInstall() {
	if n.install != nil {
		probeInstallAbandoned.Hit(n.env)
		n.install.source.close()
		n.install = nil
	}
}

func (n *Node) fetchSnapshot(in *install) {
	in.source.call(&wire.ReadSnapshot{ID: 1, Offset: in.received}, func(answer wire.Message) {
		chunk, ok := answer.(*wire.SnapshotChunk)
		if !ok || len(chunk.Data) == 0 {
			n.abandonInstall()
			return
		}
		in.image, in.received = append(in.image, chunk.Data), in.received+uint64(len(chunk.Data))
		if in.received < chunk.Size {
			n.fetchSnapshot(in)
			return
		}
		in.source.close()
		n.decode(in.image, func(s *stored, err error) { n.installDecoded(in, s, err) })
	})
}

func (n *Node) installDecoded(in *install, s *stored, err error) {
	switch {
	case n.install != in:
	case errors.Is(err, snapshot.ErrDamaged):
		n.abandonInstall()
	case err != nil:
		n.fail(fmt.Errorf("the leader's snapshot: %w", err))
	default:
		probeInstalling.Hit(n.env)
		in.stored, in.fedAt = s, n.env.Now()
		n.mend()
		n.finishInstall()
	}
}

// installGoal is the seq up to which an install needs the journal.
func (n *Node) installGoal() uint64 {
	if n.install == nil || n.install.stored == nil {
		return 0
	}
	return n.install.stored.state.position.Seq
}

// starved returns the offer of an install for which no peer in reach has supplied
// records in a long while.
func (n *Node) starved() (consensus.Offer, bool) {
	const timeouts = 4 // more than one call to a peer may take
	if n.journal.Last().Seq >= n.installGoal() || n.env.Now()-n.install.fedAt < timeouts*n.limits.ElectionTimeout {
		return consensus.Offer{}, false
	}
	return n.install.offer, true
}

// finishInstall saves and adopts the snapshot, if nothing is left to wait for.
func (n *Node) finishInstall() {
	in := n.install
	if in == nil || in.stored == nil || n.saving || n.journal.Last().Seq < n.installGoal() {
		return
	}
	s := in.stored
	if !n.replica.Wants(in.offer, s.at) {
		n.abandonInstall()
		return
	}
	if !n.agreesWithJournal(s.state.position, "the leader's snapshot") {
		return
	}
	n.install, n.saving = nil, true
	n.save(in.image, func() {
		n.replica.Install(in.offer, consensus.Snapshot{At: s.at, Members: s.members, Adopt: func() {
			probeInstalled.Hit(n.env)
			n.installs++
			n.adopt(s)
		}})
	})
}
