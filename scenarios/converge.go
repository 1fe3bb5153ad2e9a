package scenarios

import (
	"fmt"
	"slices"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/scenarios/workload"
	"github.com/sequencer/sequencer/transport"
)

// clientPatience is over the longest that a client waits on a dead connection,
// when slow servers have doubled its timeouts all the way.
const clientPatience = 3 * time.Minute

// demandConvergence heals everything and sends nothing more. Steady traffic would
// hide a node that catches up only when it is prodded.
func (c *cluster) demandConvergence() {
	held := slices.ContainsFunc(c.clients, func(cl *client) bool { return cl.Paused() })
	c.HealAll()
	if held { // its operations are not pending until it has begun them
		_ = c.RunFor(time.Millisecond) // a failure stays in the world
	}
	c.await(invariantAnswered, clientPatience, func() string {
		for _, cl := range c.clients {
			if !cl.Up() || cl.Pending() > 0 {
				return fmt.Sprintf("with everything healed, %d requests of %s did not end", cl.Pending(), cl.Name())
			}
		}
		return ""
	})
	limit := 20*time.Second + 20*c.limits.ElectionTimeout
	if c.await(invariantConverges, limit, c.unconverged) && c.on("final-blackout") {
		for _, m := range c.nodes {
			m.PowerOff()
			m.Start()
		}
		c.await(invariantConverges, limit, c.unconverged)
	}
}

// allowHalt gives a cluster that is damaged beyond repair every chance to make up a
// history: each node has to rely on its disk, and then all can talk.
func (c *cluster) allowHalt() {
	c.HealAll()
	for _, m := range c.nodes {
		m.Restart()
	}
	c.perform(c.auditor, c.closingOps().Next(workload.Write))
	_ = c.RunFor(8 * c.limits.ElectionTimeout) // a failure stays in the world
}

// unconverged says how the cluster falls short of being at rest.
func (c *cluster) unconverged() string {
	members, leaders := c.roles.Members(), 0
	for _, listed := range members.Members {
		m := c.nodes[listed.ID-1]
		if !m.Up() {
			return "healed and idle, " + m.Name() + " did not restart"
		}
		switch s := m.node.Status(); {
		case !listed.Voter || listed.Incarnation != s.Incarnation:
			return "healed and idle, " + m.Name() + " did not become a voter"
		case !s.Ready || s.Membership.Index != members.Index || s.Applied < s.Commit || s.Journal.Seq != c.journal.Last():
			return "healed and idle, " + m.Name() + " did not catch up"
		case m.leading:
			leaders++
		}
	}
	if leaders != 1 {
		return "healed and idle, the cluster did not settle on one leader"
	}
	// A leader whose clock is behind fires timers late, and rightly so.
	if due, set := c.replay.NextTimer(); set && due < record.TimeOf(c.Wall()) && !c.leaderIsBehind() {
		return "healed and idle, a timer of the state machine did not fire"
	}
	return ""
}

func (c *cluster) leaderIsBehind() bool {
	for _, m := range c.nodes {
		if m.leading && m.Up() && m.env.Wall().Before(c.Wall()) {
			return true
		}
	}
	return false
}

// audit makes the workload's last reads, and compares every member's journal with
// the true one. A node that may hold rot is asked for its journal, since it repairs
// what it finds by reading; the tap on the network sees what it serves.
func (c *cluster) audit() {
	finished, end := false, c.journal.Last()
	unread := map[env.Addr]bool{}
	c.auditor.Process.Do(func(e env.Env) {
		c.auditor.Finish(func() { finished = true })
		for _, listed := range c.roles.Members().Members {
			if m := c.nodes[listed.ID-1]; m.rotten || c.rand.IntN(16) == 0 {
				unread[m.Addr()] = true
				c.readJournal(e, m.Addr(), end, func() { delete(unread, m.Addr()) })
			} else {
				m.auditFiles()
			}
		}
	})
	c.await(invariantAnswered, clientPatience, func() string {
		if !finished {
			return "with everything healed, the last reads and watches did not end"
		}
		return ""
	})
	c.await(invariantConverges, time.Minute, func() string {
		for _, listed := range c.roles.Members().Members {
			if unread[listed.Addr] {
				return fmt.Sprintf("with everything healed, the journal of %s could not be read through", listed.Addr)
			}
		}
		return ""
	})
}

func (c *cluster) readJournal(e env.Env, node env.Addr, end uint64, done func()) {
	f := transport.NewFollowerFromOldest(e, transport.Config{Seeds: []env.Addr{node}, SeedsOnly: true})
	var next func(transport.Page, error)
	next = func(page transport.Page, err error) {
		switch c.journal.Keeps(string(node), page.First); {
		case err != nil: // it was trimmed under the reader
			f.Close()
			env.After(e, time.Second, func() { c.readJournal(e, node, end, done) })
		case page.End.Seq >= end || page.First > end:
			f.Close()
			done()
		default:
			f.Next(next)
		}
	}
	f.Next(next)
}
