package scenarios

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/scenarios/workload"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

// A fate is what becomes of the nodes outside the healed quorum, on top of the
// faults that they are left with.
type fate int

const (
	asTheyAre fate = iota
	killed
	cutOff // from the other nodes, but not from gateways and clients
	deaf
	mute
	cutFromLeader
)

// recovery is the phase in which only a core of the processes is healed. Healing
// everything would hide the bugs that one broken node brings out in the others.
type recovery struct {
	*cluster
	core    []*member
	others  []*sim.Process // the healed gateways and clients
	healed  []*client
	repairs map[*sim.Process][]func() // undo a fate
	ops     *workload.Generator

	newcomers int
}

func (c *cluster) demandProgress() {
	r := &recovery{cluster: c, others: []*sim.Process{c.auditor.Process}, repairs: map[*sim.Process][]func(){}}
	r.ops = c.closingOps()
	for _, kind := range c.gateways {
		r.others = append(r.others, pick(c.rand, kind...))
	}
	for i, cl := range c.clients {
		if i == 0 || c.rand.IntN(2) == 0 {
			r.others, r.healed = append(r.others, cl.Process), append(r.healed, cl)
		}
	}
	r.growCore()
	r.awaitProgress(workload.Direct)
	if fate := fate(c.number("leave-rest")); fate != asTheyAre && len(r.core) < len(c.nodes) && !c.Failed() {
		r.breakRest(fate)
		r.strandGateways()
		r.demandCalm()
		if fate == cutFromLeader {
			r.awaitProgress(workload.Direct)
		} else {
			r.awaitProgress(workload.Relayed) // the leader is in the core, which the healed gateway reaches
		}
	}
	for _, p := range c.Processes() {
		r.repair(p)
	}
}

// closingOps draws operations whose values are not those of any in the plan.
func (c *cluster) closingOps() *workload.Generator {
	return c.workload.Generator(c.rand, workload.Shape{First: 100_000_000})
}

// growCore heals more nodes until the core is a quorum of the newest membership,
// and of that of each node in it. Before there is any, it takes all the founders.
func (r *recovery) growCore() {
	size := len(r.core)
	if len(r.roles.Members().Members) == 0 {
		r.core = slices.Clone(r.nodes[:r.number("nodes")])
	}
	r.cover(r.roles.Members())
	for i := 0; i < len(r.core); i++ {
		r.cover(r.core[i].said.Membership)
	}
	if len(r.core) > size {
		r.healCore()
	}
}

// healSlowLeader takes a leader that is still broken into the core. It is for one
// that keeps its quorum, and so rightly the lead, while it is further away than a
// session of this run lasts.
func (r *recovery) healSlowLeader() {
	for _, m := range r.nodes {
		if m.leading && m.Up() && !slices.Contains(r.core, m) {
			r.core = append(r.core, m)
			r.healCore()
		}
	}
}

func (r *recovery) healCore() {
	procs := slices.Clone(r.others)
	for _, m := range r.core {
		for _, p := range r.Processes() {
			if p.Disk() == m.Disk() { // a fault of its neighbour's disk is the node's too
				procs = append(procs, p)
			}
		}
		r.repair(m.Process)
	}
	r.Heal(procs...)
}

func (r *recovery) cover(view wire.Membership) {
	counts := func(m *member) bool { return !m.harmed() && m.votesIn(view) }
	have := 0
	for _, m := range r.core {
		if counts(m) {
			have++
		}
	}
	// A founder that has not been sent the first snapshot cannot stand for election.
	for _, hasState := range []bool{true, false} {
		for _, i := range r.rand.Perm(len(r.nodes)) {
			m := r.nodes[i]
			if have < quorum(view) && counts(m) && !slices.Contains(r.core, m) && hasState == (m.said.Membership.Index > 0) {
				r.core, have = append(r.core, m), have+1
			}
		}
	}
}

func (r *recovery) repair(p *sim.Process) {
	for _, undo := range r.repairs[p] {
		undo()
	}
	delete(r.repairs, p)
}

// cut breaks the path from one process to another, until victim is repaired.
func (r *recovery) cut(victim, from, to *sim.Process) {
	r.repairs[victim] = append(r.repairs[victim], r.Impair(from, to, sim.Impairment{Cut: true}))
}

// strandGateways cuts the gateways that were not healed off from all but the
// clients, who must find out for themselves and move on.
func (r *recovery) strandGateways() {
	gateways := slices.Concat(r.gateways...)
	for _, stranded := range gateways {
		if slices.Contains(r.others, stranded) {
			continue
		}
		r.Note(stranded, sim.KindNote, "is cut off from all but the clients")
		for _, p := range r.Processes() {
			if p != stranded && (p.Group() == groupNode || slices.Contains(gateways, p)) {
				r.cut(stranded, p, stranded)
			}
		}
	}
}

func (r *recovery) breakRest(f fate) {
	leader := r.core[max(0, slices.IndexFunc(r.core, func(m *member) bool { return m.leading }))]
	for _, m := range r.nodes {
		if slices.Contains(r.core, m) {
			continue
		}
		r.Note(m.Process, sim.KindNote, [...]string{"", "is killed", "is cut off", "goes deaf", "goes mute", "is cut off from the leader"}[f])
		if f == killed {
			m.Kill()
			r.repairs[m.Process] = append(r.repairs[m.Process], m.Start)
		}
		for _, other := range r.core {
			bothWays := f == cutOff || f == cutFromLeader && other == leader
			if bothWays || f == deaf {
				r.cut(m.Process, other.Process, m.Process)
			}
			if bothWays || f == mute {
				r.cut(m.Process, m.Process, other.Process)
			}
		}
	}
}

// demandCalm fails if the broken nodes keep unseating the core's leaders. Two
// changes are fair, since a node may have reached a higher term before it was broken.
// So are those that an operator asked for.
func (r *recovery) demandCalm() {
	const timeouts, fair = 8, 2
	depositions := func() (n int) {
		for _, m := range r.core {
			n += m.depositions
		}
		return n - int(r.Reached(env.Sometimes("consensus.hand-over")))
	}
	size, before, term := len(r.core), depositions(), highestTerm(r.nodes)
	_ = r.RunFor(timeouts * r.limits.ElectionTimeout) // a failure stays in the world
	switch r.growCore(); {
	case len(r.core) > size:
	case depositions()-before > fair:
		r.Fail(invariantCalm, "the healthy quorum %s lost its leader %d times within %d election timeouts", names(r.core), depositions()-before, timeouts)
	case highestTerm(r.nodes) > max(term, highestTerm(r.core))+fair:
		r.Fail(invariantCalm, "a node outside the healthy quorum %s has run up to term %d without it, and will unseat the leader when it is back",
			names(r.core), highestTerm(r.nodes))
	}
}

func highestTerm(members []*member) (term uint64) {
	for _, m := range members {
		term = max(term, m.said.Term)
	}
	return term
}

// awaitProgress demands that a client which starts now gets a write acknowledged,
// and that the watches of the healed clients hear of it. That client is behind no
// partition, since a leader that still has a quorum is right to carry on.
func (r *recovery) awaitProgress(route workload.Route) {
	r.newcomers++
	a, before := r.addClient(processName("newcomer", r.newcomers), 0, workload.ClientConfig{Route: route, Limits: r.clientLimits()}), r.journal.Last()
	_ = r.RunFor(0)
	acked := r.await(invariantProgress, 20*time.Second+20*r.limits.ElectionTimeout, func() string {
		if r.growCore(); a.LastWrite() > before {
			return ""
		}
		if a.Pending() == 0 { // the last one was refused, or its session expired
			if errors.Is(a.LastError(), transport.ErrSessionExpired) {
				r.healSlowLeader()
			}
			r.perform(a, r.ops.Next(workload.Write))
		}
		if err := a.LastError(); err != nil {
			return fmt.Sprintf("with only %s healed, no write was acknowledged (the last one got %q)", names(r.core), err)
		}
		return "with only " + names(r.core) + " healed, no write was acknowledged"
	})
	if acked {
		r.await(invariantProgress, time.Minute, func() string {
			for _, cl := range r.healed {
				if !cl.Up() || !cl.Heard(a.LastWrite()) {
					return fmt.Sprintf("with only %s healed, the watch of %s did not reach seq %d", names(r.core), cl.Name(), a.LastWrite())
				}
			}
			if what := r.streamsLack(r.others, a.LastWrite()); what != "" {
				return "with only " + names(r.core) + " healed, " + what
			}
			return ""
		})
	}
}

func names(members []*member) string {
	list := make([]string, len(members))
	for i, m := range members {
		list[i] = m.Name()
	}
	slices.Sort(list)
	return strings.Join(list, ", ")
}

// await runs until nothing is lacking, and otherwise fails with what is.
func (c *cluster) await(invariant string, limit time.Duration, lacking func() string) bool {
	began := c.Now()
	for !c.Failed() {
		what, waited := lacking(), c.Now()-began
		switch {
		case what == "":
			return true
		case waited >= limit:
			c.Fail(invariant, "%s within %v%s", what, limit, c.problems())
		}
		_ = c.RunFor(max(20*time.Millisecond, waited/4)) // a failure stays in the world
	}
	return false
}

// problems is what the nodes would tell an operator.
func (c *cluster) problems() (text string) {
	for _, m := range c.nodes {
		if !m.Up() {
			text += fmt.Sprintf("\n  %s: %v", m.Name(), m.LastExit())
			continue
		}
		s := m.node.Status()
		text += fmt.Sprintf("\n  %s: %v in term %d, commit %d, applied %d, seq %d. %s", m.Name(), s.Role, s.Term, s.Commit, s.Applied, s.Journal.Seq, s.Problem)
	}
	return text
}
