package consensus

import (
	"fmt"
	"time"

	"github.com/sequencer/sequencer/core/record"
)

// auditor compares journals. Followers report their position with each response
// to a heartbeat, and the leader looks up its own at the same index.
type auditor struct {
	recent [128]indexedPosition
}

type indexedPosition struct {
	index    uint64
	position record.Position
}

// journalAudit is how one follower's journal compares with the leader's.
type journalAudit struct {
	agreed     uint64 // the last seq at which they were the same
	diverged   seqRange
	divergedAt time.Duration
}

// DivergedError says that a journal differs from what it is compared with.
type DivergedError struct {
	First, Last uint64 // the first differing record is in this range
	From        string
}

func (e *DivergedError) Error() string {
	return fmt.Sprintf("this node has diverged from %s, between seq %d and seq %d: its state machine is not "+
		"deterministic, or has changed; \"seqnode replay\" shows the first record that differs", e.From, e.First, e.Last)
}

func (r *Replica) notePosition() {
	r.recent[r.applied.Index%uint64(len(r.recent))] = indexedPosition{r.applied.Index, r.host.Position()}
}

func (r *Replica) audit(from uint64, n note) {
	f := r.follower(from)
	f.heard, f.heardAt = true, r.env.Now()
	own := r.recent[n.index%uint64(len(r.recent))]
	switch {
	case own.index != n.index:
	case own.position == n.position:
		f.journalAudit = journalAudit{agreed: own.position.Seq}
	case f.diverged.last == 0:
		f.diverged, f.divergedAt = seqRange{f.agreed + 1, max(own.position.Seq, n.position.Seq)}, r.env.Now()
		if r.outvoted() {
			r.host.Fail(&DivergedError{f.diverged.first, f.diverged.last, "most other voters"})
		}
	}
}

// outvoted reports whether too many voters differ for a quorum to agree with us.
func (r *Replica) outvoted() bool {
	differing := 0
	for _, m := range r.members.Members {
		if f := r.followers[raftID(m.ID, m.Incarnation)]; m.Voter && f != nil && f.diverged.last != 0 {
			differing++
		}
	}
	return 2*differing >= r.voters()
}

// verdict is where a follower has diverged. It is held back for a while, in case
// the others report that the leader is the odd one.
func (r *Replica) verdict(to uint64) seqRange {
	if f := r.followers[to]; f != nil && r.env.Now()-f.divergedAt > r.config.ElectionTimeout {
		return f.diverged
	}
	return seqRange{}
}

func (r *Replica) obeyVerdict(diverged seqRange) {
	if diverged.last != 0 {
		r.host.Fail(&DivergedError{diverged.first, diverged.last, "the leader"})
	}
}
