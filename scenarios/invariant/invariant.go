// Package invariant holds what must be true of a cluster at every moment. Each
// checker is told of events as they happen, by an observer that sees all nodes,
// clients and disks at once, and reports through a Fail. None of them knows of
// the simulator, or does I/O.
package invariant

import "fmt"

// Fail reports that an invariant is broken, in a plain sentence.
type Fail func(invariant, format string, args ...any)

// The invariants. docs/guarantees.md says what each means.
const (
	JournalsDense = "journals-dense"
	JournalsAgree = "journals-agree"
	TimeMonotone  = "time-monotone"
	TrimOnRequest = "trim-on-request"

	AckStays       = "ack-stays"
	AppliedOnce    = "applied-once"
	AppliedInOrder = "applied-in-order"
	BatchAtomic    = "batch-atomic"
	RefusalsHold   = "refusals-hold"
	ReadsFresh     = "reads-fresh"

	OneLeader    = "one-leader-per-term"
	MembersAgree = "members-agree"

	PromisesDurable = "promises-durable"
	PromisesKept    = "promises-kept"
	AcksDurable     = "acks-durable"

	StreamOrdered   = "stream-ordered"
	StreamComplete  = "stream-complete"
	StreamPrivate   = "stream-private"
	SignaturesAgree = "signatures-agree"
	BlocksComplete  = "blocks-complete"

	ReplayMatches    = "replay-matches"
	Deterministic    = "machine-deterministic"
	SnapshotComplete = "snapshot-complete"
	TimersFire       = "timers-fire"
	Application      = "application"
)

// show quotes the start of some bytes.
func show(b []byte) string {
	const most = 80
	if len(b) > most {
		return fmt.Sprintf("%q and %d more bytes", b[:most], len(b)-most)
	}
	return fmt.Sprintf("%q", b)
}
