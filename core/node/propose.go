package node

import (
	"time"

	"github.com/sequencer/sequencer/core/consensus"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/core/session"
	"github.com/sequencer/sequencer/transport/wire"
)

// proposer gathers the commands of one turn into one log entry.
type proposer struct {
	batch        []byte // empty, or a blank header and commands
	flusher      *env.Flusher
	pendingBytes int             // taken as leader, and not yet applied or answered
	proposedAt   []time.Duration // of this term's entries that are not yet applied

	// The latest replicated time that this node has seen, and when it did.
	seenTime record.Time
	seenAt   time.Duration

	timer    env.Timer // for the state machine's next timer
	armed    bool
	armedFor record.Time
	stamped  record.Time // on the last entry proposed in this term
}

func (n *Node) startProposer() {
	n.flusher = env.NewFlusher(n.env, n.proposeBatch)
	n.timer = n.env.NewTimer(n.timerFired)
}

func (n *Node) resetProposer() {
	n.batch, n.pendingBytes, n.proposedAt, n.stamped = n.batch[:0], 0, nil, 0
}

// maxEntryBytes leaves room for the message around an entry, or around a chunk.
func (n *Node) maxEntryBytes() int { return n.env.MaxMessage() - 2*consensus.HeaderBytes }

// hasRoom reports whether the leader can take on size more bytes. Its queue is
// bounded in time too: sessions would expire in a longer one, and it would then
// be busy with nothing but their requests.
func (n *Node) hasRoom(size int) bool {
	if len(n.proposedAt) > 0 && n.env.Now()-n.proposedAt[0] > n.limits.SessionTTL/4 {
		return false
	}
	return n.pendingBytes == 0 || n.pendingBytes+size <= n.limits.MaxPendingBytes
}

func (n *Node) propose(c *command) {
	if len(n.batch)+commandBytes+len(c.Requests) > n.limits.BatchBytes || buggifySplitBatch.Fires(n.env) {
		n.proposeBatch()
	}
	n.beginBatch()
	before := len(n.batch)
	n.batch = c.append(n.batch)
	n.pendingBytes += len(n.batch) - before
}

func (n *Node) beginBatch() {
	if len(n.batch) == 0 {
		n.batch = append(n.batch, make([]byte, entryHeaderBytes)...)
		n.pendingBytes += entryHeaderBytes
		n.flusher.Request()
	}
}

func (n *Node) proposeBatch() {
	if len(n.batch) == 0 {
		return
	}
	probeProposed.Hit(n.env)
	l := &n.limits
	limits := session.Limits{SessionTTL: l.SessionTTL, KeyTTL: l.KeyTTL, MaxSessions: l.MaxSessions, MaxKeys: l.MaxKeys}
	header := entryHeader{time: n.clock(), limits: limits}
	header.put(n.batch)
	if n.replica.Propose(n.batch) { // raft copies it
		n.stamped, n.proposedAt = header.time, append(n.proposedAt, n.env.Now())
	} else {
		n.pendingBytes -= len(n.batch)
		n.turnAway()
	}
	n.batch = n.batch[:0]
}

// proposeSubmit proposes a batch of requests, in pieces if no entry could hold it.
func (n *Node) proposeSubmit(c *command) {
	limit := n.maxEntryBytes() - entryHeaderBytes - commandBytes
	if len(c.Requests) <= limit {
		n.propose(c)
		return
	}
	var q wire.Request
	for rest := c.Requests; len(rest) > 0; c.First++ {
		after, _ := rest.Next(&q) // the gate has parsed it
		c.Requests, c.count, rest = rest[:len(rest)-len(after)], 1, after
		if len(c.Requests) > limit {
			refusal := wire.Refuse(wire.CodeTooLarge, "a request is limited to %d bytes in all", limit)
			c.Requests = wire.Requests(nil).Append(&wire.Request{Refused: refusal})
		}
		n.propose(c)
	}
}

// clock is the time to stamp on an entry: the time of day, unless replicated time
// is ahead of that. Then it runs a little slow, so that timers still fire, until
// the time of day has caught up.
func (n *Node) clock() record.Time { return max(record.TimeOf(n.env.Wall()), n.slowClock()) }

func (n *Node) slowClock() record.Time {
	elapsed := n.env.Now() - n.seenAt
	return n.seenTime.Add(elapsed - elapsed/8)
}

func (n *Node) noteTime(now record.Time) {
	if now > n.slowClock() {
		n.seenTime, n.seenAt = now, n.env.Now()
	}
}

// armTimer has the leader wake when the state machine's next timer is due.
func (n *Node) armTimer() {
	due, ok := n.state.runner.NextTimer()
	if !ok || !n.replica.Established() || n.armed && n.armedFor == due {
		return
	}
	if due <= n.stamped && n.state.now() < n.stamped {
		return // an entry that fires it is on its way, however long that takes
	}
	n.armed, n.armedFor = true, due
	// The time of day may jump meanwhile, so look again now and then.
	n.timer.Reset(min(max(time.Duration(due-n.clock()), 0), n.limits.ElectionTimeout))
}

func (n *Node) timerFired() {
	n.armed = false
	if due, ok := n.state.runner.NextTimer(); ok && due <= n.clock() && n.takesRequests() {
		n.beginBatch() // its time is all that the entry needs to carry
	} else if ok && due > n.clock() {
		n.armTimer()
	}
}

// takesRequests reports whether this node leads, and is not about to hand over.
func (n *Node) takesRequests() bool { return n.ledTerm != 0 && !n.replica.HandingOver() }
