package node

import (
	"cmp"
	"errors"

	"github.com/sequencer/sequencer/transport/wire"
)

// serveClient handles a call of the client service, and reports whether it is one.
func (c *caller) serveClient(m wire.Message) bool {
	switch m := m.(type) {
	case *wire.Submit:
		c.submit(m)
	case *wire.Query:
		c.query(m)
	case *wire.OpenSession:
		c.propose(command{kind: commandOpen, Submit: wire.Submit{ID: m.ID}})
	case *wire.CloseSession:
		c.propose(command{kind: commandClose, Submit: wire.Submit{ID: m.ID, Session: m.Session}})
	case *wire.GetStatus:
		status := c.node.Status()
		status.ID = m.ID
		c.send(&status)
	case *wire.WatchMembers:
		c.watchMembers(m)
	case *wire.Admin:
		c.admin(m)
	default:
		return false
	}
	return true
}

// callBytes is what a call weighs against MaxPendingBytes, without its body.
const callBytes = 64

// leaderTakes reports whether this node can take a call as leader, and otherwise
// refuses it.
func (c *caller) leaderTakes(id uint64, size int) bool {
	switch n := c.node; {
	case !n.takesRequests():
		c.refuse(id, n.notLeader())
	case !n.hasRoom(callBytes+size) || buggifyOverload.Fires(n.env):
		probeOverloaded.Hit(n.env)
		c.refuse(id, &wire.Refusal{Code: wire.CodeOverloaded, Reason: "the leader has too many requests pending"})
	default:
		c.needsLeader = true
		return true
	}
	return false
}

func (c *caller) propose(cmd command) {
	if c.leaderTakes(cmd.ID, 0) {
		cmd.caller, cmd.owner = c.tag, c.name
		c.node.propose(&cmd)
	}
}

// shedding marks a refused Submit. Those behind it would only be found out of
// order, so they are refused before they cost a place in the log.
type shedding struct {
	session wire.SessionID
	first   uint64
}

func (c *caller) submit(m *wire.Submit) {
	if !c.node.takesRequests() {
		c.refuse(m.ID, c.node.notLeader())
		return
	}
	c.gate.Admit(m.Requests, func(requests wire.Requests, count int, err error) {
		var refusal *wire.Refusal
		switch {
		case errors.As(err, &refusal):
			c.refuse(m.ID, refusal)
		case count > 0 && m.Session == c.shed.session && m.First > c.shed.first && m.Answered < c.shed.first:
			c.refuse(m.ID, &wire.Refusal{Code: wire.CodeOutOfOrder, Reason: "an earlier request was refused"})
		case !c.leaderTakes(m.ID, len(requests)):
			if count > 0 && c.node.takesRequests() {
				c.shed = shedding{m.Session, m.First}
			}
		default:
			c.shed, m.Requests = shedding{}, requests
			c.node.proposeSubmit(&command{kind: commandSubmit, caller: c.tag, owner: c.name, count: uint64(count), Submit: *m})
		}
	})
}

// afterRead runs serve once the state holds everything acknowledged before now.
func (c *caller) afterRead(id uint64, size int, serve func()) {
	if !c.leaderTakes(id, size) {
		return
	}
	n := c.node
	n.pendingBytes += callBytes + size
	n.replica.Read(func() {
		n.pendingBytes -= callBytes + size
		if !n.failed {
			serve()
		}
	})
}

func (c *caller) query(m *wire.Query) {
	if m.Client != "" && m.Client != c.name && !c.gateway {
		c.refuse(m.ID, wire.Refuse(wire.CodeDenied, "%q may not ask as %q", c.name, m.Client))
		return
	}
	c.afterRead(m.ID, len(m.Body), func() {
		n := c.node
		if c.congested() {
			c.refuse(m.ID, &wire.Refusal{Code: wire.CodeOverloaded, Reason: "earlier answers have yet to be read"})
			return
		}
		switch body, err := n.state.runner.Query(cmp.Or(m.Client, c.name), m.Body); {
		case err != nil:
			c.refuse(m.ID, wire.Refuse(wire.CodeInvalid, "%v", err))
		case len(body) > n.maxEntryBytes():
			c.refuse(m.ID, wire.Refuse(wire.CodeTooLarge, "the answer has %d bytes, over the limit of %d", len(body), n.maxEntryBytes()))
		default:
			c.send(&wire.Answer{ID: m.ID, Seq: n.state.position.Seq, Body: body})
		}
	})
}
