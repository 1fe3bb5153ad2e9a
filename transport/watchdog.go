package transport

import (
	"errors"
	"slices"
	"time"

	"github.com/sequencer/sequencer/transport/wire"
)

var (
	errSilent  = errors.New("the server does not answer")
	errStalled = errors.New("the server answers pings but makes no progress")
)

// maxPatience bounds how often the timeouts double.
const maxPatience = 5

// A watchdog knows which answers a connection owes, and judges its silence.
type watchdog struct {
	owed     []owedAnswer  // in the order of the calls
	heard    time.Duration // the last message of any kind
	advanced time.Duration // the last answer to the call that was due first
	pingedAt time.Duration
	pinged   bool
}

type owedAnswer struct {
	id  uint64
	due time.Duration // when the call was sent, plus how long it may be held
}

// settle notes the answer to a call.
func (w *watchdog) settle(id uint64, now time.Duration) {
	earliest := never
	for i, o := range w.owed {
		if o.id != id {
			earliest = min(earliest, o.due)
			continue
		}
		if o.due <= earliest {
			w.advanced = now
		}
		w.owed = slices.Delete(w.owed, i, i+1)
		return
	}
}

// inspect returns an error if the server is to be given up. Otherwise it says
// whether to ping now, and when to look again.
func (w *watchdog) inspect(now time.Duration, l *Limits, patience int) (ping bool, again time.Duration, err error) {
	due := never
	for _, o := range w.owed {
		due = min(due, o.due)
	}
	if due == never {
		return false, never, nil
	}
	if w.pinged {
		if again = w.pingedAt + l.DeadAfter<<patience; now >= again {
			return false, never, errSilent
		}
		return false, again, nil
	}
	// Stalling is judged as of the last message, so that a pause of this process
	// is not held against the server.
	if w.heard-max(due, w.advanced) >= l.StallAfter<<patience {
		return false, never, errStalled
	}
	if again = max(due, w.heard) + l.PingAfter; now < again {
		return false, again, nil
	}
	w.pinged, w.pingedAt = true, now
	return true, now + l.DeadAfter<<patience, nil
}

// callOf returns a call's ID, and how long the server may hold it.
func callOf(m wire.Message) (id uint64, hold time.Duration) {
	switch m := m.(type) {
	case *wire.Submit:
		return m.ID, 0
	case *wire.Query:
		return m.ID, 0
	case *wire.OpenSession:
		return m.ID, 0
	case *wire.CloseSession:
		return m.ID, 0
	case *wire.GetStatus:
		return m.ID, 0
	case *wire.Admin:
		return m.ID, 0
	case *wire.ReadSnapshot:
		return m.ID, 0
	case *wire.Read:
		return m.ID, min(m.Wait, wire.MaxWait)
	case *wire.WatchMembers:
		return m.ID, min(m.Wait, wire.MaxWait)
	}
	return 0, 0
}

// answerID returns the ID of the call that m answers, or zero.
func answerID(m wire.Message) uint64 {
	switch m := m.(type) {
	case *wire.Receipts:
		return m.ID
	case *wire.Answer:
		return m.ID
	case *wire.Records:
		return m.ID
	case *wire.Refusal:
		return m.ID
	case *wire.SessionOpened:
		return m.ID
	case *wire.Status:
		return m.ID
	case *wire.Members:
		return m.ID
	case *wire.SnapshotChunk:
		return m.ID
	case *wire.Done:
		return m.ID
	}
	return 0
}
