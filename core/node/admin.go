package node

import (
	"slices"

	"github.com/sequencer/sequencer/transport/wire"
)

// administration is the operators' calls that wait on the leader.
type administration struct {
	orders   []*order
	watchers heldCalls
}

type order struct {
	caller *caller
	call   *wire.Admin
	begun  bool // a hand-over
}

func (c *caller) watchMembers(m *wire.WatchMembers) {
	n := c.node
	answer := func() {
		if members := n.members(); members.Index >= m.After {
			c.send(&wire.Members{ID: m.ID, Membership: members})
		} else {
			c.refuse(m.ID, wire.Refuse(wire.CodeUnavailable, "this node knows the members only up to index %d", members.Index))
		}
	}
	c.afterRead(m.ID, 0, func() {
		if n.members().Index == m.After && m.Wait > 0 {
			n.watchers.hold(c, m.ID, m.After, m.Wait, answer)
		} else {
			answer()
		}
	})
}

func (c *caller) admin(m *wire.Admin) {
	const maxOrders = 64
	n := c.node
	switch {
	case !c.conn.Caller().Has(wire.RightAdmin):
		c.refuse(m.ID, wire.Refuse(wire.CodeDenied, "%q lacks the %s right", c.name, wire.RightAdmin))
	case m.Op == wire.OpTrim:
		c.propose(command{kind: commandTrim, Submit: wire.Submit{ID: m.ID, First: m.Seq}})
	case len(n.orders) >= maxOrders:
		c.refuse(m.ID, wire.Refuse(wire.CodeOverloaded, "%d changes to the cluster are waiting already", maxOrders))
	default:
		// A deposed leader must not find that there is nothing to do.
		c.afterRead(m.ID, 0, func() {
			n.orders = append(n.orders, &order{caller: c, call: m})
			n.tendAdministration()
		})
	}
}

// tendAdministration works on the orders in turn, so that two cannot undo each
// other for ever.
func (n *Node) tendAdministration() {
	n.watchers.release(n.members().Index)
	for len(n.orders) > 0 {
		o := n.orders[0]
		switch done, refusal := n.carryOut(o); {
		case refusal != nil:
			o.caller.refuse(o.call.ID, refusal)
		case done:
			o.caller.done(o.call.ID)
		default:
			return
		}
		n.orders = slices.Delete(n.orders, 0, 1)
	}
}

func (n *Node) carryOut(o *order) (done bool, _ *wire.Refusal) {
	switch m := o.call; {
	case m.Op == wire.OpAddMember:
		return n.replica.AddMember(m.Node, m.Addr)
	case m.Op == wire.OpRemoveMember:
		return n.replica.RemoveMember(m.Node)
	case m.Op != wire.OpTransferLeader:
		return false, wire.Refuse(wire.CodeInvalid, "unknown operation %d", m.Op)
	case m.Node == n.config.ID:
		return true, nil
	case !o.begun:
		o.begun = true
		return false, n.replica.HandOver(m.Node)
	case !n.replica.HandingOver():
		return false, wire.Refuse(wire.CodeUnavailable, "the other node did not take the lead in time")
	}
	return false, nil
}

// endAdministration is for the loss of the lead. Callers ask the next leader
// again, except one who only wanted the lead to move.
func (n *Node) endAdministration() {
	for _, o := range n.orders {
		if o.begun && o.call.Node == 0 {
			o.caller.done(o.call.ID)
		}
	}
	n.orders = nil
	n.watchers.drop()
}
