package wire

import (
	"time"

	"github.com/sequencer/sequencer/internal/flat"
)

// SessionID names a client session. It belongs to the client that opened it.
type SessionID uint64

// OpenSession asks for a session. Asking twice only leaves one to expire.
type OpenSession struct{ ID uint64 }

func (*OpenSession) kind() kind               { return kindOpenSession }
func (m *OpenSession) append(b []byte) []byte { return flat.AppendUint(b, m.ID) }
func (m *OpenSession) read(r *flat.Reader)    { m.ID = r.Uint() }

// SessionOpened answers OpenSession.
type SessionOpened struct {
	ID      uint64
	Session SessionID
	// TTL is how long the session lives after its last Submit, even an empty one.
	TTL time.Duration
}

func (*SessionOpened) kind() kind { return kindSessionOpened }

func (m *SessionOpened) append(b []byte) []byte {
	return flat.AppendUint(flat.AppendUint(flat.AppendUint(b, m.ID), m.Session), m.TTL)
}

func (m *SessionOpened) read(r *flat.Reader) {
	*m = SessionOpened{r.Uint(), SessionID(r.Uint()), time.Duration(r.Uint())}
}

// CloseSession ends a session early. Its answer is Done.
type CloseSession struct {
	ID      uint64
	Session SessionID
}

func (*CloseSession) kind() kind { return kindCloseSession }

func (m *CloseSession) append(b []byte) []byte {
	return flat.AppendUint(flat.AppendUint(b, m.ID), m.Session)
}

func (m *CloseSession) read(r *flat.Reader) { *m = CloseSession{r.Uint(), SessionID(r.Uint())} }

// MaxUnanswered bounds how far a session's requests may run ahead of its
// Submit.Answered, since the cluster remembers the outcome of each.
const MaxUnanswered = 1 << 16

// Submit carries consecutive requests of one session, which numbers them
// densely from 1. Each is applied once and in order, however often and in
// whichever batches it is sent.
type Submit struct {
	ID      uint64
	Session SessionID
	First   uint64 // the number of the first request
	// Answered says that the client has the outcomes up to this number, so the
	// cluster may forget them.
	Answered uint64
	Requests Requests
}

func (*Submit) kind() kind  { return kindSubmit }
func (m *Submit) bulk() int { return len(m.Requests) }

func (m *Submit) append(b []byte) []byte {
	b = flat.AppendUint(flat.AppendUint(b, m.ID), m.Session)
	return append(flat.AppendUint(flat.AppendUint(b, m.First), m.Answered), m.Requests...)
}

func (m *Submit) read(r *flat.Reader) {
	*m = Submit{r.Uint(), SessionID(r.Uint()), r.Uint(), r.Uint(), r.Rest()}
}

// Receipts carries the outcomes of consecutive requests. A Submit is answered
// by one or more, in any order; an empty Submit by one without outcomes.
type Receipts struct {
	ID       uint64
	Session  SessionID
	First    uint64
	Outcomes Outcomes
}

func (*Receipts) kind() kind  { return kindReceipts }
func (m *Receipts) bulk() int { return len(m.Outcomes) }

func (m *Receipts) append(b []byte) []byte {
	b = flat.AppendUint(flat.AppendUint(b, m.ID), m.Session)
	return append(flat.AppendUint(b, m.First), m.Outcomes...)
}

func (m *Receipts) read(r *flat.Reader) {
	*m = Receipts{r.Uint(), SessionID(r.Uint()), r.Uint(), r.Rest()}
}

// Query asks the state machine, linearizably.
type Query struct {
	ID     uint64
	Client string // for whom a gateway asks; empty for the caller itself
	Body   []byte
}

func (*Query) kind() kind  { return kindQuery }
func (m *Query) bulk() int { return len(m.Body) }

func (m *Query) append(b []byte) []byte {
	return append(flat.AppendBytes(flat.AppendUint(b, m.ID), m.Client), m.Body...)
}

func (m *Query) read(r *flat.Reader) { *m = Query{r.Uint(), r.Text(), r.Rest()} }

// Answer answers a Query, from the state after the record at Seq.
type Answer struct {
	ID   uint64
	Seq  uint64
	Body []byte
}

func (*Answer) kind() kind  { return kindAnswer }
func (m *Answer) bulk() int { return len(m.Body) }

func (m *Answer) append(b []byte) []byte {
	return append(flat.AppendUint(flat.AppendUint(b, m.ID), m.Seq), m.Body...)
}

func (m *Answer) read(r *flat.Reader) { *m = Answer{r.Uint(), r.Uint(), r.Rest()} }
