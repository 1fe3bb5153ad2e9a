package node

import (
	"github.com/sequencer/sequencer/core/consensus"
	"github.com/sequencer/sequencer/core/record"
)

// extendJournal appends those of the frames after prev that the journal lacks. It
// may have some already, from before a restart or from a peer; then the two must
// agree where they meet, or the node stops.
func (n *Node) extendJournal(prev record.Position, frames record.Frames, last record.Position, origin string) bool {
	have := n.journal.Last().Seq
	if last.Seq < have {
		return true
	}
	if prev.Seq < have {
		_, frames, prev = frames.Cut(have)
	}
	alwaysDense.Check(n.env, prev.Seq == have)
	if !n.agreesWithJournal(prev, origin) {
		return false
	}
	if len(frames) > 0 {
		n.journal.Append(frames, last)
	}
	return true
}

// agreesWithJournal stops the node if p is at the journal's end and differs from
// it. A journal that starts after a trim has no hash until its first record.
func (n *Node) agreesWithJournal(p record.Position, origin string) bool {
	have := n.journal.Last()
	switch {
	case p.Seq != have.Seq || have.Hash == 0:
	case p.Hash != have.Hash:
		n.fail(&consensus.DivergedError{First: min(n.verifiedSeq+1, have.Seq), Last: have.Seq, From: origin})
		return false
	default:
		n.verifiedSeq = p.Seq
	}
	return true
}
