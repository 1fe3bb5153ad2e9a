package scenarios

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sequencer/sequencer/core/consensus"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/scenarios/invariant"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/transport/peer"
	"github.com/sequencer/sequencer/transport/wire"
)

// The invariants that are checked here, beside those of package invariant.
const (
	invariantNoStop         = "no-unprovoked-stop"
	invariantSnapshotBacked = "journal-before-snapshot"
	invariantProgress       = "quorum-progresses"
	invariantCalm           = "no-needless-elections"
	invariantThrifty        = "no-needless-entries"
	invariantConverges      = "converges"
	invariantAnswered       = "every-request-ends"
)

// taps listen to the network and the disks, and feed the checkers.
type taps struct {
	// provoked has the processes that have had a disk error since they started.
	provoked                                   map[*sim.Process]bool
	terminated                                 map[*sim.Process]bool // by an operation
	acks, receipts, votes, snapshots, restarts sampler
	calls, proposals                           uint64
}

// A sampler picks the events at which to read a disk, which is too costly to do at
// each. A bug in the order of writes shows at many, or lasts for a while.
type sampler struct{ every, count int }

func (s *sampler) due() bool {
	s.count++
	return s.count%s.every == 1%s.every
}

func (c *cluster) startTaps() {
	every := c.number("read-disk-every")
	often := (every + 15) / 16 // for the rarer events
	c.taps = taps{
		provoked: map[*sim.Process]bool{}, terminated: map[*sim.Process]bool{},
		acks: sampler{every: every}, receipts: sampler{every: every},
		votes: sampler{every: often}, snapshots: sampler{every: often}, restarts: sampler{every: often},
	}
	for _, p := range c.Processes() {
		p.Disk().OnOp(func(op sim.DiskOp) {
			if op.Err != nil && (errors.Is(op.Err, env.ErrIO) || errors.Is(op.Err, env.ErrDiskFull)) {
				c.provoked[op.Process] = true
			}
		})
	}
	c.OnBoot(func(p *sim.Process) { delete(c.provoked, p) })
	c.OnExit(c.exited)
	c.OnSend(c.sent)
	c.OnProbe(probeProposed, c.proposed)
	c.DescribeMessages(describe)
	c.Nemesis.Veto = c.veto
}

func (c *cluster) exited(p *sim.Process, exit sim.Exit) {
	const restartAfter = 300 * time.Millisecond
	switch {
	case exit.Cause != sim.Stopped:
	case exit.Err == nil && c.terminated[p]:
		delete(c.terminated, p)
		c.After(restartAfter, p.Start)
	case c.doomed && errors.Is(exit.Err, node.ErrBeyondRepair):
	case exit.Err == nil || !c.provoked[p]:
		if !c.replay.BlameMachine() { // a node stops when its state machine has gone astray
			c.Fail(invariantNoStop, "%s %v, and no disk error had given it cause", p.Name(), exit)
		}
	}
}

func (c *cluster) memberOf(p *sim.Process) *member {
	if i := slices.IndexFunc(c.nodes, func(m *member) bool { return m.Process == p }); i >= 0 {
		return c.nodes[i]
	}
	return nil
}

func (c *cluster) sent(message sim.Message) {
	switch {
	case message.Service == peer.Service:
		if promise, made := consensus.PromiseIn(message.Data); made {
			c.promised(c.memberOf(message.From), promise)
		}
	case message.Service == wire.ServiceJournal && message.Reply && message.From != c.rolledBack:
		if records, ok := decode(message).(*wire.Records); ok {
			c.journal.Served(message.From.Name(), records.Frames)
		}
	case message.Service == wire.ServiceClient && !message.Reply:
		c.calls++
	case message.Service == wire.ServiceClient:
		if m := c.memberOf(message.From); m != nil && m.leading {
			if _, ok := decode(message).(*wire.Receipts); ok && (c.receipts.due() || c.provoked[m.Process]) {
				c.acknowledged(m)
			}
		}
	}
}

const probeProposed = "node.entry-proposed"

// proposed catches a leader that spins: an entry needs a call or a timer for its cause.
func (c *cluster) proposed(leader *sim.Process) {
	const slack = 500
	if c.proposals++; c.proposals > 2*(c.calls+c.journal.Last())+slack {
		c.Fail(invariantThrifty, "%s proposed the run's entry number %d, for only %d calls and %d records", leader.Name(), c.proposals, c.calls, c.journal.Last())
	}
}

func decode(message sim.Message) wire.Message {
	m, _ := wire.Decode(message.Data) // its receiver objects to a malformed one
	return m
}

func (c *cluster) promised(m *member, promise consensus.Promise) {
	m.noteRecovery()
	sample := &c.acks
	if promise.Vote != 0 {
		sample = &c.votes
	}
	m.promises.Made(promise, !m.logSpoilt() && (sample.due() || c.provoked[m.Process]))
	if promise.Vote != 0 {
		probeVoted.Hit(m.env)
	}
}

// acknowledged checks the disks as a leader sends receipts. The entry may have
// committed under the members before the latest change.
func (c *cluster) acknowledged(leader *member) {
	s := leader.node.Status()
	need := quorum(s.Membership)
	previous := c.roles.PreviousMembers()
	if s.Membership.Index > c.roles.Members().Index {
		previous = c.roles.Members() // the leader applied the change in this very step
	}
	if len(previous.Members) > 0 {
		need = min(need, quorum(previous))
	}
	// The leader goes first: no peer hears its own promise, so nothing else checks it.
	var disks []*invariant.Promises
	for _, m := range slices.Concat(c.nodes[leader.id-1:], c.nodes[:leader.id-1]) {
		if m.everDamaged {
			need--
		} else {
			disks = append(disks, m.promises)
		}
	}
	invariant.Acknowledged(c.Fail, leader.Name(), s.Applied, max(need, 0), disks)
}

func quorum(m wire.Membership) (voters int) {
	for _, member := range m.Members {
		if member.Voter {
			voters++
		}
	}
	return voters/2 + 1
}

// ask has the auditor put a query to one node, at a moment when a stale answer is
// likely: the node has only just won the lead, or does not know that it has lost it.
func (c *cluster) ask(m *member) {
	if c.workload.Query != nil {
		m.askedAt = c.Now()
		c.auditor.Process.Do(func(env.Env) { c.auditor.AskAt(m.Addr(), c.workload.Query(c.rand)) })
	}
}

func (c *cluster) askDeposed(ahead *member) {
	for _, m := range c.nodes {
		if m.leading && m.Up() && m.said.Term < ahead.said.Term && c.Now()-m.askedAt > c.limits.Heartbeat {
			c.ask(m)
			probeDeposedAsked.Hit(ahead.env)
		}
	}
}

func describe(message sim.Message) string {
	switch message.Service {
	case peer.Service:
		return consensus.Summarize(message.Data)
	case wire.ServiceClient, wire.ServiceJournal:
		return describeCall(decode(message))
	}
	return string(message.Service)
}

func describeCall(m wire.Message) string {
	switch m := m.(type) {
	case *wire.Submit:
		return fmt.Sprintf("Submit in session %d from number %d", m.Session, m.First)
	case *wire.Receipts:
		return fmt.Sprintf("Receipts in session %d from number %d", m.Session, m.First)
	case *wire.Answer:
		return fmt.Sprintf("Answer as of seq %d", m.Seq)
	case *wire.Read:
		return fmt.Sprintf("Read from seq %d", m.From)
	case *wire.Records:
		return fmt.Sprintf("Records, of a journal from seq %d to %d", m.First, m.Last)
	case *wire.Refusal:
		return "Refusal, " + m.Error()
	}
	return strings.TrimPrefix(fmt.Sprintf("%T", m), "*wire.")
}
