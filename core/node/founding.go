package node

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/sequencer/sequencer/core/consensus"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/snapshot"
	"github.com/sequencer/sequencer/internal/flat"
	"github.com/sequencer/sequencer/transport/peer"
	"github.com/sequencer/sequencer/transport/wire"
)

// founding starts a cluster. An empty disk looks the same at a first start and
// after a wipe, so the founder with the lowest id asks all the others, and founds
// the cluster only if none of them has ever held its state.
type founding struct {
	founders      []wire.Member // by id
	foundingTimer env.Timer
	clusterExists bool
}

func (n *Node) startFounding() {
	if n.state.genesis != 0 || n.identity.Rejoined {
		return
	}
	n.founders = slices.SortedFunc(slices.Values(n.config.Founders), func(a, b wire.Member) int { return cmp.Compare(a.ID, b.ID) })
	switch {
	case len(n.founders) > 0 && n.founders[0].ID == n.config.ID:
		n.foundingTimer = n.env.NewTimer(n.tryFounding)
		n.tryFounding()
	case n.state.position.Seq > 0:
		n.fail(fmt.Errorf("%w: a restored directory goes to the founder with the lowest id", ErrNotOurs))
	}
}

func (n *Node) awaitsFounding() bool {
	return len(n.founders) > 0 && !n.clusterExists && n.state.genesis == 0
}

func (n *Node) foundingDigest() uint64 {
	if !n.awaitsFounding() {
		return 0
	}
	var ids []byte
	for _, m := range n.founders {
		ids = flat.AppendUint(ids, m.ID)
	}
	return xxhash.Sum64(ids) | 1
}

func (n *Node) foundingProblem() string {
	if !n.awaitsFounding() {
		return ""
	}
	return fmt.Sprintf("waiting to found the cluster: all %d founders must be up, with the same list of peers", len(n.founders))
}

func (n *Node) met(other peer.Card) {
	if other.Genesis != 0 {
		n.clusterExists = true
	}
	if n.foundingTimer != nil {
		n.tryFounding()
	}
}

func (n *Node) tryFounding() {
	if !n.awaitsFounding() {
		n.foundingTimer = nil
		return
	}
	n.foundingTimer.Reset(n.limits.Heartbeat / 2)
	members := wire.Membership{Index: consensus.Genesis().Index}
	for _, m := range n.founders {
		card, reached := host{n}.Card(), true
		if m.ID != n.config.ID {
			card, reached = n.mesh.Reach(m)
		}
		if reached && card.Founding == n.foundingDigest() {
			members.Members = append(members.Members, wire.Member{ID: m.ID, Addr: m.Addr, Incarnation: card.Incarnation, Voter: true})
		}
	}
	if len(members.Members) == len(n.founders) {
		n.foundingTimer.Stop()
		n.foundingTimer = nil
		n.found(members)
	}
}

func (n *Node) found(members wire.Membership) {
	n.state.genesis = n.identity.Incarnation
	s := &stored{state: n.state, at: consensus.Genesis(), members: members}
	n.encode(s, func(image snapshot.Image) {
		snapshot.Save(n.env, SnapshotDir, image, n.orFail("saving the first snapshot", func() {
			n.replica.Found(consensus.Snapshot{At: s.at, Members: members, Adopt: func() {}})
		}))
	})
}
