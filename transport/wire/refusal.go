package wire

import (
	"fmt"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/flat"
)

// Code says why something was refused.
type Code uint8

// The reasons for a refusal. Those up to CodeOutOfOrder are retryable.
const (
	CodeNotLeader   Code = iota + 1 // go to Refusal.Leader, or look for the leader
	CodeUnavailable                 // this server cannot do it now; try another
	CodeOverloaded                  // a bound was reached; wait and send it again
	CodeOutOfOrder                  // an earlier request of the session is missing; send again from there

	CodeInvalid        // malformed, or refused by the application
	CodeTooLarge       // over a size limit
	CodeDenied         // the caller lacks the right, or the signature is bad
	CodeMismatch       // another cluster, application or protocol version
	CodeSessionExpired // unanswered requests of the session may or may not have been applied
	CodeKeyReused      // the idempotency key or signed request number was used for something else
	CodeSeqConflict    // the next seq is not the expected one
	CodeTrimmed        // the records, or the snapshot, are gone
	CodeNotFound       // no such member, record or proof
)

// Retryable reports whether sending the same thing again can succeed.
func (c Code) Retryable() bool { return c >= CodeNotLeader && c <= CodeOutOfOrder }

func (c Code) String() string {
	names := [...]string{"ok", "not-leader", "unavailable", "overloaded", "out-of-order", "invalid", "too-large",
		"denied", "mismatch", "session-expired", "key-reused", "seq-conflict", "trimmed", "not-found"}
	if int(c) < len(names) {
		return names[c]
	}
	return fmt.Sprintf("code-%d", uint8(c))
}

// Refusal answers a call that was not carried out. With ID zero it applies to
// every unanswered call on the connection. A refused Submit may still be
// applied, so a client sends it again under the same numbers, never as new.
type Refusal struct {
	ID     uint64
	Code   Code
	Reason string
	Leader env.Addr // with CodeNotLeader, if it is known
}

// Refuse returns a Refusal with a formatted reason.
func Refuse(code Code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Reason: fmt.Sprintf(format, args...)}
}

// For returns a copy that answers the call with the given ID.
func (m *Refusal) For(id uint64) *Refusal {
	c := *m
	c.ID = id
	return &c
}

func (m *Refusal) Error() string { return m.Code.String() + ": " + m.Reason }

func (*Refusal) kind() kind { return kindRefusal }

func (m *Refusal) append(b []byte) []byte {
	b = append(flat.AppendUint(b, m.ID), byte(m.Code))
	return flat.AppendBytes(flat.AppendBytes(b, m.Reason), m.Leader)
}

func (m *Refusal) read(r *flat.Reader) {
	*m = Refusal{r.Uint(), Code(r.Byte()), r.Text(), env.Addr(r.Text())}
}
