// Package peer connects the nodes of a cluster. A node sends its requests on a
// connection that it dials, and its responses on the one that the other dialled,
// so silence after a request shows that a connection is dead. Delivery is best
// effort. It imports core/env and transport/wire, and knows nothing of raft.
package peer

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport/wire"
)

// Service is where nodes listen for each other.
const Service env.Service = "peer"

var errNotConnected = errors.New("not connected")

// Owner is the node that a Mesh works for.
type Owner interface {
	// Card describes the node as it is now.
	Card() Card
	// Met reports a node that has said hello and belongs here.
	Met(other Card)
	// Rejected reports a node that does not belong here, or does not let us in.
	Rejected(err error)
	// Received delivers a message. None starts with a zero byte.
	Received(from wire.NodeID, msg []byte)
	// CallerLost reports the end of the connection that a node had dialled.
	CallerLost(id wire.NodeID)
	// DialLost reports the end of the connection that we had dialled.
	DialLost(id wire.NodeID, err error)
}

// A Mesh holds one node's connections to the others.
type Mesh struct {
	env      env.Env
	owner    Owner
	silence  time.Duration
	redial   time.Duration
	backlog  int
	outbound map[wire.NodeID]*outbound
	inbound  map[wire.NodeID]*inbound
}

// Listen starts a Mesh. A connection is given up when a request has met silence
// for that long, and a failed one is not dialled again sooner than redial. Up to
// backlog bytes of requests to a node wait for its connection's buffer to drain.
func Listen(e env.Env, owner Owner, silence, redial time.Duration, backlog int) *Mesh {
	m := &Mesh{
		env: e, owner: owner, silence: silence, redial: redial, backlog: backlog,
		outbound: map[wire.NodeID]*outbound{}, inbound: map[wire.NodeID]*inbound{},
	}
	e.Listen(Service, func(c env.Conn) env.Handler { return &inbound{mesh: m, conn: c} })
	return m
}

// Request sends on our connection to a member, dialling if there is none.
func (m *Mesh) Request(to wire.Member, msg []byte) error {
	o := m.dial(to)
	if o.conn == nil {
		return errNotConnected
	}
	if !o.waiting {
		o.waiting, o.since = true, m.env.Now()
	}
	switch {
	case len(msg) > m.env.MaxMessage():
		return env.ErrTooLarge
	case o.unsent.Bytes() > m.backlog:
		return env.ErrBufferFull
	}
	return o.unsent.Send(o.conn, msg)
}

// Respond sends on the connection that a node dialled.
func (m *Mesh) Respond(to wire.NodeID, msg []byte) error {
	if in := m.inbound[to]; in != nil {
		return in.conn.Send(msg)
	}
	return errNotConnected
}

// Reach returns the Card of whoever answers at a member's address, dialling if
// there is no connection. It is false until that node has said hello.
func (m *Mesh) Reach(to wire.Member) (Card, bool) {
	o := m.dial(to)
	return o.card, o.conn != nil && o.card.Node != 0
}

// HangUp closes the connections that we dialled, except to those in keep.
func (m *Mesh) HangUp(keep wire.Membership) {
	if len(m.outbound) == 0 {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(m.outbound)) {
		if _, ok := keep.Find(id); !ok {
			m.outbound[id].close()
			delete(m.outbound, id)
		}
	}
}

func (m *Mesh) dial(to wire.Member) *outbound {
	now := m.env.Now()
	if o := m.outbound[to.ID]; o != nil {
		worn := o.conn == nil && now-o.since >= m.redial || o.conn != nil && o.waiting && now-o.since > m.silence
		if o.addr == to.Addr && !worn {
			return o
		}
		o.close()
	}
	o := &outbound{mesh: m, id: to.ID, addr: to.Addr, waiting: true, since: now}
	m.outbound[to.ID] = o
	o.conn = m.env.Dial(to.Addr, Service, o)
	_ = o.conn.Send(m.owner.Card().hello()) // a failure shows as Closed, or as silence
	return o
}

// outbound is a connection that we dialled.
type outbound struct {
	mesh    *Mesh
	id      wire.NodeID
	addr    env.Addr
	conn    env.Conn // nil once it has ended
	unsent  env.Backlog
	card    Card
	waiting bool
	since   time.Duration // when the waiting began, or the connection ended
}

func (o *outbound) close() {
	if o.conn != nil {
		o.conn.Close()
	}
	o.conn, o.unsent, o.since = nil, env.Backlog{}, o.mesh.env.Now()
}

func (o *outbound) Message(msg []byte) {
	owner := o.mesh.owner
	o.waiting = false
	if o.card.Node != 0 {
		owner.Received(o.id, msg)
		return
	}
	card, err := owner.Card().greet(msg)
	if err == nil && card.Node != o.id {
		err = fmt.Errorf("it is node %d", card.Node)
	}
	if err != nil {
		o.close()
		owner.Rejected(fmt.Errorf("the server at %q is not node %d of this cluster: %w", o.addr, o.id, err))
		return
	}
	o.card = card
	owner.Met(card)
}

func (o *outbound) Writable() { o.unsent.Flush(o.conn) }

func (o *outbound) Closed(err error) {
	o.close()
	if errors.Is(err, env.ErrDenied) {
		o.mesh.owner.Rejected(fmt.Errorf("node %d at %q: %w", o.id, o.addr, err))
	}
	o.mesh.owner.DialLost(o.id, err)
}

// inbound is a connection that another node dialled.
type inbound struct {
	mesh *Mesh
	conn env.Conn
	id   wire.NodeID // zero before its hello
}

func (in *inbound) Message(msg []byte) {
	m := in.mesh
	if in.id != 0 {
		m.owner.Received(in.id, msg)
		return
	}
	if caller := in.conn.Caller(); !caller.Has(wire.RightPeer) {
		in.conn.Close()
		m.owner.Rejected(fmt.Errorf("%q called as a peer, but lacks the %s right", caller.Name, wire.RightPeer))
		return
	}
	own := m.owner.Card()
	_ = in.conn.Send(own.hello()) // even to a stranger, so that it can name the mismatch too
	card, err := own.greet(msg)
	if err != nil {
		in.conn.Close()
		m.owner.Rejected(fmt.Errorf("a caller is not of this cluster: %w", err))
		return
	}
	if old := m.inbound[card.Node]; old != nil {
		old.conn.Close()
	}
	in.id, m.inbound[card.Node] = card.Node, in
	m.owner.Met(card)
}

func (in *inbound) Writable() {}

func (in *inbound) Closed(error) {
	if in.id != 0 {
		delete(in.mesh.inbound, in.id)
		in.mesh.owner.CallerLost(in.id)
	}
}
