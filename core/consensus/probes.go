package consensus

import "github.com/sequencer/sequencer/core/env"

const (
	alwaysAppliesInOrder env.Always = "consensus.applies-in-order"
	alwaysKeepsApplied   env.Always = "consensus.keeps-applied-entries"
	alwaysChangesInTurn  env.Always = "consensus.members-change-in-turn"
	alwaysFitsMessage    env.Always = "consensus.message-fits-limit"

	probeEntriesReplaced env.Sometimes = "consensus.entries-replaced"
	probeSnapshotAhead   env.Sometimes = "consensus.snapshot-ahead-of-wal"
	probeLeaderGone      env.Sometimes = "consensus.leader-refused-dial"
	probeHandOver        env.Sometimes = "consensus.hand-over"
	probeReadHeld        env.Sometimes = "consensus.read-held-for-new-term"
	probeStalled         env.Sometimes = "consensus.silent-while-stalled"
	probeMemberReplaced  env.Sometimes = "consensus.member-replaced"
	probeLearnerPromoted env.Sometimes = "consensus.learner-promoted"
	probeLeaderShunned   env.Sometimes = "consensus.leader-shunned"
	probeChangeProposed  env.Sometimes = "consensus.members-proposed"
	probeReadAsked       env.Sometimes = "consensus.read-round-begun"
)

// Probes lists this package's probes.
func Probes() []env.Probe {
	return []env.Probe{
		alwaysAppliesInOrder, alwaysKeepsApplied, alwaysChangesInTurn, alwaysFitsMessage,
		probeEntriesReplaced, probeSnapshotAhead, probeLeaderGone, probeHandOver, probeReadHeld, probeStalled,
		probeMemberReplaced, probeLearnerPromoted, probeChangeProposed, probeReadAsked,
		probeLeaderShunned,
	}
}
