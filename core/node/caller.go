package node

import (
	"maps"
	"slices"

	"github.com/sequencer/sequencer/core/admit"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport/wire"
)

// callerTag names a connection within one run of a node.
type callerTag uint64

// callers are the connections of clients, gateways and readers.
type callers struct {
	byTag   map[callerTag]*caller
	lastTag callerTag
}

// caller is one such connection. Its answering methods do nothing on nil, which
// stands for the caller of a command that another node proposed.
type caller struct {
	node    *Node
	conn    env.Conn
	service env.Service
	tag     callerTag
	closed  bool

	// From its Hello.
	greeted bool
	name    string
	gateway bool
	gate    *admit.Gate

	unsent       env.Backlog
	resumeRecall func() // if the recalls wait for unsent to drain

	needsLeader bool // it has made calls that end with this node's lead
	shed        shedding
	recalls     []recall
	recalled    receiptWriter
	heldCalls   int // that wait for records or for a new membership
	diskCalls   int
	pinned      pinnedSnapshot
}

func (n *Node) accept(conn env.Conn, service env.Service) *caller {
	if n.byTag == nil {
		n.byTag = map[callerTag]*caller{}
	}
	n.lastTag++
	c := &caller{node: n, conn: conn, service: service, tag: n.lastTag}
	n.byTag[c.tag] = c
	return c
}

func (c *caller) Message(msg []byte) {
	m, err := wire.Decode(msg)
	if err != nil {
		c.dismiss(wire.Refuse(wire.CodeInvalid, "%v", err))
		return
	}
	if !c.greeted {
		c.greet(m)
		return
	}
	if ping, ok := m.(*wire.Ping); ok {
		c.send(&wire.Pong{ID: ping.ID})
		return
	}
	if c.service == wire.ServiceJournal && !c.serveJournal(m) || c.service == wire.ServiceClient && !c.serveClient(m) {
		c.dismiss(wire.Refuse(wire.CodeInvalid, "the %s service does not take %T", c.service, m))
	}
}

func (c *caller) greet(m wire.Message) {
	n, who := c.node, c.conn.Caller()
	hello, ok := m.(*wire.Hello)
	if !ok {
		c.dismiss(wire.Refuse(wire.CodeInvalid, "a connection starts with a Hello"))
		return
	}
	name, refusal := hello.Accept(n.config.Cluster, n.config.App.Name, who)
	switch {
	case refusal != nil:
	case c.service == wire.ServiceJournal && !who.Has(wire.RightJournal) && !who.Has(wire.RightPeer):
		refusal = wire.Refuse(wire.CodeDenied, "%q lacks the %s right", name, wire.RightJournal)
	case len(n.byTag) > n.limits.MaxConnections:
		refusal = wire.Refuse(wire.CodeOverloaded, "this node is at its limit of %d connections", n.limits.MaxConnections)
	}
	if refusal != nil {
		c.dismiss(refusal)
		return
	}
	c.greeted, c.name, c.gateway = true, name, hello.Gateway
	rules := admit.Rules{Cluster: n.config.Cluster, Check: n.config.App.Check, Keys: n.config.Keys, MaxRequestBytes: n.limits.MaxRequestBytes}
	c.gate = admit.NewGate(n.env, rules, admit.Caller{Client: name, Gateway: hello.Gateway})
	welcome := &wire.Welcome{Cluster: n.config.Cluster, App: n.config.App.Name, Client: name, MaxRequestBytes: uint64(n.limits.MaxRequestBytes)}
	for _, member := range n.members().Members {
		welcome.Alternatives = append(welcome.Alternatives, member.Addr)
	}
	c.send(welcome)
}

// send queues what the connection cannot take yet. A caller that lets too much
// pile up is cut off: it can ask again for all of it.
func (c *caller) send(m wire.Message) {
	const maxUnsentMessages = 4 // of the largest size
	if c.closed {
		return
	}
	msg := wire.Encode(m)
	alwaysAnswerFits.Check(c.node.env, len(msg) <= c.node.env.MaxMessage())
	_ = c.unsent.Send(c.conn, msg) // if the connection has ended, Closed follows
	if c.unsent.Bytes() > maxUnsentMessages*c.node.env.MaxMessage() {
		c.close()
	}
}

// congested reports that large answers had better wait, or the caller would be cut off.
func (c *caller) congested() bool { return c.unsent.Bytes() > c.node.env.MaxMessage() }

func (c *caller) Writable() {
	c.unsent.Flush(c.conn)
	if resume := c.resumeRecall; resume != nil {
		c.resumeRecall = nil
		resume()
	}
}

func (c *caller) refuse(id uint64, refusal *wire.Refusal) {
	const maxReasonBytes = 512
	if c == nil {
		return
	}
	if refusal.Code == wire.CodeOverloaded {
		c.node.overloads++
	}
	refusal = refusal.For(id)
	refusal.Reason = refusal.Reason[:min(len(refusal.Reason), maxReasonBytes)]
	c.send(refusal)
}

func (c *caller) done(id uint64) {
	if c != nil {
		c.send(&wire.Done{ID: id})
	}
}

func (c *caller) dismiss(refusal *wire.Refusal) {
	c.refuse(0, refusal)
	c.close()
}

func (c *caller) Closed(error) { c.close() }

func (c *caller) close() {
	c.closed, c.unsent = true, env.Backlog{}
	c.conn.Close()
	c.pinned.release()
	if c.gate != nil {
		c.gate.Close()
	}
	delete(c.node.byTag, c.tag)
}

func (n *Node) notLeader() *wire.Refusal {
	refusal := &wire.Refusal{Code: wire.CodeNotLeader, Reason: "this node does not lead"}
	if n.replica != nil && !n.replica.Leading() {
		leader, _ := n.replica.Leader()
		refusal.Leader = leader.Addr
	}
	return refusal
}

// turnAway tells those who wait for this node as leader to ask again elsewhere.
func (n *Node) turnAway() {
	for _, tag := range slices.Sorted(maps.Keys(n.byTag)) {
		if c := n.byTag[tag]; c.needsLeader {
			c.needsLeader, c.shed = false, shedding{}
			c.refuse(0, n.notLeader())
		}
	}
}
