package invariant

import (
	"fmt"

	"github.com/sequencer/sequencer/core/consensus"
	"github.com/sequencer/sequencer/core/wal"
)

// Promises holds one node to what it has told its peers. It judges by what the
// node's disk would keep through a power loss, never by what the node says.
type Promises struct {
	fail Fail
	node string
	read func() (wal.Recovered, error)

	incarnation uint64
	vote, ack   consensus.Promise // the latest of each
	durable     durableLog        // as last read
}

type durableLog struct {
	wal.State
	last uint64
	err  error
}

func (d durableLog) covers(p consensus.Promise) bool {
	if d.Term != p.Term {
		return d.Term > p.Term // a later leader may have replaced the entries
	}
	return (p.Vote == 0 || p.Vote == d.Vote) && p.Index <= d.last
}

func (d durableLog) String() string {
	if d.err != nil {
		return fmt.Sprintf("no usable log (%v)", d.err)
	}
	return fmt.Sprintf("term %d, vote %#x and entries up to %d", d.Term, d.Vote, d.last)
}

// NewPromises returns the Promises of a node. Read recovers its log from the
// bytes that are durable now.
func NewPromises(fail Fail, node string, read func() (wal.Recovered, error)) *Promises {
	return &Promises{fail: fail, node: node, read: read}
}

func (p *Promises) reread() {
	log, err := p.read()
	p.durable = durableLog{log.State, log.Base.Index + uint64(len(log.Entries)), err}
}

// Made takes a promise as it leaves. Reading the disk is costly, so that is done
// only if verify is set.
func (p *Promises) Made(promise consensus.Promise, verify bool) {
	switch {
	case promise.Vote == 0 && (promise.Term > p.ack.Term || promise.Term == p.ack.Term && promise.Index > p.ack.Index):
		p.ack = promise
	case promise.Vote != 0 && promise.Term == p.vote.Term && promise.Vote != p.vote.Vote:
		p.fail(PromisesKept, "%s voted for both %#x and %#x in term %d", p.node, p.vote.Vote, promise.Vote, promise.Term)
	case promise.Vote != 0 && promise.Term > p.vote.Term:
		p.vote = promise
	}
	if !verify || p.durable.covers(promise) {
		return
	}
	if p.reread(); !p.durable.covers(promise) {
		p.fail(PromisesDurable, "%s sent %s while a power loss would leave it %v", p.node, describePromise(promise), p.durable)
	}
}

func describePromise(p consensus.Promise) string {
	if p.Vote != 0 {
		return fmt.Sprintf("its vote for %#x in term %d", p.Vote, p.Term)
	}
	return fmt.Sprintf("an acknowledgement of index %d in term %d", p.Index, p.Term)
}

// Recovered takes the incarnation under which the node goes on after a start. It
// may take a new one, which has promised nothing, only if its disk was damaged.
func (p *Promises) Recovered(incarnation uint64, damaged bool) {
	if incarnation == p.incarnation {
		return
	}
	if promised := p.vote.Term != 0 || p.ack.Term != 0; promised && !damaged {
		p.fail(PromisesKept, "%s gave up its log as lost, although nothing had damaged its disk", p.node)
	}
	*p = Promises{fail: p.fail, node: p.node, read: p.read, incarnation: incarnation}
}

// Kept checks, after Recovered, that the disk still has what was promised.
func (p *Promises) Kept() {
	p.reread()
	for _, promise := range []consensus.Promise{p.vote, p.ack} {
		if promise.Term != 0 && !p.durable.covers(promise) {
			p.fail(PromisesKept, "%s once sent %s, but goes on after a restart with %v", p.node, describePromise(promise), p.durable)
		}
	}
}

// Acknowledged checks, as a leader sends receipts for entries up to index, that
// those entries are durable on at least need of the nodes.
func Acknowledged(fail Fail, leader string, index uint64, need int, nodes []*Promises) {
	holders := 0
	for _, p := range nodes {
		if holders == need {
			break
		}
		if p.reread(); p.durable.last >= index {
			holders++
		}
	}
	if holders < need {
		fail(AcksDurable, "%s acknowledged inputs up to index %d while %d disks held them durably, and a quorum is %d", leader, index, holders, need)
	}
}
