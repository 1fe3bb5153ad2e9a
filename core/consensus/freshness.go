package consensus

import "time"

// freshness tells whether a follower keeps up. Under load it is always a little
// behind, so it chases one commit index of the leader's at a time.
type freshness struct {
	goal       uint64
	goalAt     time.Duration
	freshUntil time.Duration
}

func (r *Replica) noteLeaderCommit(commit uint64) {
	const timeouts = 2
	if r.applied.Index < r.goal {
		return
	}
	if r.goal > 0 {
		r.freshUntil = r.goalAt + timeouts*r.config.ElectionTimeout
	}
	r.goal, r.goalAt = commit, r.env.Now()
}

// Fresh reports whether this node has applied all that was committed a short
// while ago.
func (r *Replica) Fresh() bool {
	return r.Established() && !r.Stalled() || r.freshUntil != 0 && r.env.Now() < r.freshUntil
}
