package workload

import (
	"time"

	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

// operator is the chores that suit any application:
//
//	lead NODE     hand the lead to a node, or with 0 to any other
//	trim PERCENT  let go of that much of the journal
//	reconnect     close the session or stream, and go on with another
type operator struct{}

func (operator) draw(g *Generator, _ Intent) plan.Op {
	const firstSwitch = 32
	switch kind := g.rand.IntN(3); {
	case !g.on(firstSwitch + kind):
	case kind == 0:
		return newOp("lead", g.rand.IntN(g.shape.Founders+1))
	case kind == 1 && g.on(firstSwitch+3):
		return newOp("trim", 1+g.rand.IntN(100))
	case kind == 2:
		return newOp("reconnect")
	}
	return plan.Op{}
}

func (operator) parse(verb string, args *arguments) func(*Client) {
	switch verb {
	case "lead":
		node := wire.NodeID(args.upTo(wire.MaxNodeID))
		return func(c *Client) { c.admin(wire.Admin{Op: wire.OpTransferLeader, Node: node}) }
	case "trim":
		percent := uint64(args.upTo(100))
		return func(c *Client) { c.admin(wire.Admin{Op: wire.OpTrim, Seq: 1 + c.lastSeq*percent/100}) }
	case "reconnect":
		return func(c *Client) {
			c.route.close()
			c.route = c.newRoute()
		}
	}
	return nil
}

// admin makes an operator's request. Whether it works is left to the invariants.
func (c *Client) admin(a wire.Admin) {
	const timeout = 3 * time.Second
	if permit := c.run.setup.Permit; permit != nil && !permit(a) {
		return
	}
	c.run.trimmed = max(c.run.trimmed, a.Seq)
	if c.operator == nil {
		c.operator = transport.NewClient(c.env, c.transport(c.run.setup.Nodes))
	}
	c.pending++
	c.operator.Admin(a, timeout, func(error) { c.pending-- })
}
