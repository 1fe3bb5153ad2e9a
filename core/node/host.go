package node

import (
	"github.com/sequencer/sequencer/core/consensus"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/transport/peer"
	"github.com/sequencer/sequencer/transport/wire"
)

// host is a Node as its consensus.Replica and its peer.Mesh see it.
type host struct{ n *Node }

func (h host) Apply(term uint64, data []byte)   { h.n.apply(term, data) }
func (h host) Blocked() bool                    { return h.n.blocked() }
func (h host) Position() record.Position        { return h.n.state.position }
func (h host) Applied()                         { h.n.applied() }
func (h host) Changed()                         { h.n.changed() }
func (h host) NeedSnapshot()                    { h.n.snapshotSoon() }
func (h host) Offered(o consensus.Offer)        { h.n.offered(o) }
func (h host) Starved() (consensus.Offer, bool) { return h.n.starved() }
func (h host) Fail(err error)                   { h.n.fail(err) }

func (h host) Met(other peer.Card) { h.n.met(other) }
func (h host) Rejected(err error)  { h.n.complain(err) }

func (h host) Card() peer.Card {
	n := h.n
	return peer.Card{
		Cluster: n.config.Cluster, App: n.config.App.Name, Node: n.config.ID,
		Incarnation: n.identity.Incarnation, Genesis: n.state.genesis, Founding: n.foundingDigest(),
	}
}

func (h host) Received(from wire.NodeID, msg []byte) {
	switch n := h.n; {
	case n.replica != nil:
		n.replica.Receive(from, msg)
	case n.damage != nil && consensus.Enlists(msg, n.identity.Incarnation):
		n.rejoin()
	}
}

func (h host) CallerLost(id wire.NodeID) {
	if h.n.replica != nil {
		h.n.replica.CallerLost(id)
	}
}

func (h host) DialLost(id wire.NodeID, err error) {
	if h.n.replica != nil {
		h.n.replica.DialLost(id, err)
	}
}

// listen opens the node to its peers and callers.
func (n *Node) listen() {
	// A whole window must fit: after one dropped append, raft repeats all that is in flight.
	backlog := n.limits.WindowBytes + n.env.MaxMessage()
	n.mesh = peer.Listen(n.env, host{n}, 2*n.limits.ElectionTimeout, n.limits.Heartbeat/2, backlog)
	n.env.Listen(wire.ServiceClient, func(c env.Conn) env.Handler { return n.accept(c, wire.ServiceClient) })
	n.env.Listen(wire.ServiceJournal, func(c env.Conn) env.Handler { return n.accept(c, wire.ServiceJournal) })
}
