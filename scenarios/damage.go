package scenarios

import (
	"slices"
	"strings"

	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/transport/wire"
)

// harm is what has been done to a node that the cluster must make up for.
type harm struct {
	incarnation uint64
	bornAtBoot  int // the start at which that incarnation was first seen

	// damaged lasts until a later incarnation is a voter on every member. Damage
	// that the node has not noticed may yet cost it its log.
	damaged, everDamaged bool
	damagedAtBoot        int
	// rotten lasts until a wipe, since a new incarnation keeps its journal.
	rotten bool
	// leaving is for good: a request to remove it may take effect at any time.
	leaving bool
}

// logSpoilt reports whether the node's WAL may have been damaged since it read it.
func (m *member) logSpoilt() bool { return m.damaged && m.damagedAtBoot == m.Boots() }

// veto keeps damage to synced data within what the cluster claims to survive, except
// in the runs that check that it stops safely.
func (c *cluster) veto(f fault.Fault, process, path string) bool {
	p := c.Process(process)
	if p == c.auditor.Process {
		return true
	}
	if s := c.signerOf(p); s != nil {
		return s.spares(f, path)
	}
	i := slices.IndexFunc(c.nodes, func(m *member) bool { return m.Disk() == p.Disk() })
	if i < 0 || !f.Kind.Damages() {
		return false
	}
	m := c.nodes[i]
	if c.doomed || !c.survives(m, nil) {
		// Once no founder remembers the cluster, they are right to found another.
		remembers := func(other *member) bool { return other != m && !other.everDamaged && other.said.Membership.Index > 0 }
		if !c.on("damage-majority") || f.Kind == fault.Wipe && !slices.ContainsFunc(c.nodes[:c.number("nodes")], remembers) {
			return true
		}
		c.doomed = true
		probeDoomed.Hit(c.World)
	}
	m.damaged, m.everDamaged, m.damagedAtBoot = true, true, m.Boots()
	m.rotten = f.Kind != fault.Wipe && (m.rotten || strings.HasPrefix(path, node.JournalDir))
	return false
}

// permit hears of an operator's requests, and calls off a removal that would leave
// damaged nodes in the majority.
func (c *cluster) permit(a wire.Admin) bool {
	switch a.Op {
	case wire.OpTrim:
		c.journal.TrimRequested(a.Seq)
	case wire.OpRemoveMember:
		m := c.nodes[a.Node-1]
		if slices.ContainsFunc(c.nodes, (*member).harmed) && !c.survives(nil, m) {
			return false
		}
		m.leaving = true
	}
	return true
}

// survives reports whether, with one more node damaged or leaving, the voters that
// are intact and staying outnumber the damaged nodes. They are then a quorum of
// any membership that can come about.
func (c *cluster) survives(damaged, leaving *member) bool {
	margin := 0
	for _, m := range c.nodes {
		switch {
		case m == damaged || m.harmed():
			margin--
		case m != leaving && !m.leaving && m.votesEverywhere():
			margin++
		}
	}
	return margin > 0
}

func (m *member) harmed() bool {
	if m.damaged && !m.rotten && m.bornAtBoot > m.damagedAtBoot && m.votesEverywhere() {
		m.damaged = false
	}
	return m.damaged
}

// votesEverywhere reports whether every member, itself too, counts this
// incarnation as a voter.
func (m *member) votesEverywhere() bool {
	c := m.cluster
	return m.votesIn(m.said.Membership) && m.votesIn(c.roles.Members()) && !slices.ContainsFunc(c.roles.Members().Members, func(other wire.Member) bool {
		view := c.nodes[other.ID-1].said.Membership
		return len(view.Members) > 0 && !m.votesIn(view)
	})
}

func (m *member) votesIn(view wire.Membership) bool {
	listed, ok := view.Find(m.id)
	return ok && listed.Voter && listed.Incarnation == m.incarnation
}
