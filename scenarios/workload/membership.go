package workload

import (
	"slices"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim/check"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

const spares = 2

// membership is "join NODE" and "leave NODE", while clients follow the membership
// stream.
type membership struct {
	check.History[check.View]
	// What the membership would be if every operation drawn so far had worked.
	in, out []int
	streams int
}

func (m *membership) check() check.Result { return check.Membership(m.History) }

func (m *membership) draw(g *Generator, intent Intent) plan.Op {
	const opsPerChange = 25
	if intent != Any || g.rand.IntN(opsPerChange) > 0 {
		return plan.Op{}
	}
	if m.in == nil {
		for node := 1; node <= g.shape.Founders+spares; node++ {
			m.out = append(m.out, node)
		}
		m.in, m.out = slices.Clone(m.out[:g.shape.Founders]), m.out[g.shape.Founders:]
	}
	from, to, verb := &m.in, &m.out, "leave"
	if len(m.in) == 1 || g.rand.IntN(spares+1) < len(m.out) {
		from, to, verb = to, from, "join"
	}
	i := g.rand.IntN(len(*from))
	node := (*from)[i]
	*from, *to = slices.Delete(*from, i, i+1), append(*to, node)
	return newOp(verb, node)
}

func (*membership) parse(verb string, args *arguments) func(*Client) {
	if verb != "join" && verb != "leave" {
		return nil
	}
	node := args.upTo(wire.MaxNodeID)
	return func(c *Client) {
		switch nodes := c.run.setup.Nodes; {
		case node < 1 || node > len(nodes): // the plan has been shrunk to fewer
		case verb == "join":
			c.admin(wire.Admin{Op: wire.OpAddMember, Node: wire.NodeID(node), Addr: nodes[node-1]})
		default:
			c.admin(wire.Admin{Op: wire.OpRemoveMember, Node: wire.NodeID(node)})
		}
	}
}

// start has the first two clients follow the stream. One that restarts begins a
// new stream, which may start from an older leader's view.
func (m *membership) start(c *Client) {
	if c.config.Number != 1 && c.config.Number != 2 {
		return
	}
	m.streams++
	stream := m.streams
	transport.NewClient(c.env, c.transport(c.run.setup.Nodes)).WatchMembers(func(members wire.Membership, err error) bool {
		if err != nil {
			env.After(c.env, retryPause, func() { m.start(c) })
			return false
		}
		view := check.View{Index: members.Index}
		for _, member := range members.Members {
			if member.Voter {
				view.Voters = append(view.Voters, int(member.ID))
			} else {
				view.Learners = append(view.Learners, int(member.ID))
			}
		}
		m.Observe(stream, c.now(), view)
		return true
	})
}
