package node

import (
	"slices"

	"github.com/sequencer/sequencer/core/consensus"
	"github.com/sequencer/sequencer/core/env"
)

const (
	alwaysDense      env.Always = "node.journal-is-dense"
	alwaysAnswerFits env.Always = "node.answer-fits-limit"

	probeProposed         env.Sometimes = "node.entry-proposed"
	probeInstalling       env.Sometimes = "node.snapshot-fetched"
	probeRepeated         env.Sometimes = "node.request-repeated"
	probeOverloaded       env.Sometimes = "node.overloaded"
	probeTimerFired       env.Sometimes = "node.timer-fired"
	probeJournalBacklog   env.Sometimes = "node.journal-backlog"
	probeSnapshotTaken    env.Sometimes = "node.snapshot-taken"
	probeInstalled        env.Sometimes = "node.snapshot-installed"
	probeInstallAbandoned env.Sometimes = "node.install-abandoned"
	probeBackfilled       env.Sometimes = "node.journal-backfilled"
	probeSkippedTrimmed   env.Sometimes = "node.backfill-skipped-trimmed"
	probeRecordRepaired   env.Sometimes = "node.record-repaired"
	probeDamaged          env.Sometimes = "node.log-lost"
	probeRejoined         env.Sometimes = "node.rejoined"

	buggifyOverload      env.Buggify = "node.refuse-as-overloaded"
	buggifySplitBatch    env.Buggify = "node.split-batch"
	buggifyEarlySnapshot env.Buggify = "node.early-snapshot"
)

// Probes lists the probes of the node and of its consensus.
func Probes() []env.Probe {
	return slices.Concat(consensus.Probes(), []env.Probe{
		alwaysDense, alwaysAnswerFits,
		probeProposed, probeInstalling,
		probeRepeated, probeOverloaded, probeTimerFired, probeJournalBacklog, probeSnapshotTaken, probeInstalled,
		probeInstallAbandoned, probeBackfilled, probeSkippedTrimmed, probeRecordRepaired, probeDamaged, probeRejoined,
		buggifyOverload, buggifySplitBatch, buggifyEarlySnapshot,
	})
}
