package session

import (
	"cmp"

	"github.com/sequencer/sequencer/transport/wire"
)

// Sink carries out what Table.Submit decides.
type Sink interface {
	// NextSeq is the seq that the next input would take.
	NextSeq() uint64
	// Full reports that new requests must wait. All replicas must agree on that.
	Full() bool
	// Journal applies a new request's inputs, and answers it.
	Journal(number uint64, client string, q *wire.Request)
	// Answer answers requests that take no new seq: repeated or refused ones.
	Answer(Span)
}

// Submit takes count consecutive requests of a session. It journals each that is
// new, and gives the first outcome again for the others. If it returns a refusal,
// it has done neither, unless the sink became full: then it has stopped part way.
func (t *Table) Submit(owner string, m *wire.Submit, count uint64, sink Sink) *wire.Refusal {
	s, refusal := t.use(owner, m, count)
	if refusal != nil || count == 0 {
		return refusal
	}
	end := m.First + count
	if m.First < s.next {
		s.repeat(m.First, end, sink)
	}
	rest, q := m.Requests, &t.request
	for number := m.First; number < end; number++ {
		var err error
		if rest, err = rest.Next(q); err != nil {
			q.Refused = wire.Refuse(wire.CodeInvalid, "malformed request: %v", err)
		}
		if number != s.next {
			continue
		}
		if sink.Full() {
			return wire.Refuse(wire.CodeOverloaded, "the requests before number %d yielded too much output at once", number)
		}
		s.record(t.decide(number, cmp.Or(q.Client, owner), q, sink))
	}
	return nil
}

func (t *Table) use(owner string, m *wire.Submit, count uint64) (*session, *wire.Refusal) {
	e := t.sessions[m.Session]
	if e == nil {
		return nil, wire.Refuse(wire.CodeSessionExpired, "the session is closed, or was unused for %v", t.limits.SessionTTL)
	}
	s := sessionIn(e)
	if s.owner != owner {
		return nil, wire.Refuse(wire.CodeDenied, "the session is not one of %q", owner)
	}
	s.usedAt = t.now
	t.byUse.MoveToBack(e)
	switch {
	case m.Answered >= s.next:
		return nil, wire.Refuse(wire.CodeInvalid, "request %d has not been answered", m.Answered)
	case count == 0:
	case m.First == 0:
		return nil, wire.Refuse(wire.CodeInvalid, "requests are numbered from 1")
	case m.First > s.next:
		return nil, wire.Refuse(wire.CodeOutOfOrder, "request %d must come before request %d", s.next, m.First)
	case m.First+count-1 > m.Answered+wire.MaxUnanswered:
		return nil, wire.Refuse(wire.CodeInvalid, "a session is limited to %d unanswered requests", wire.MaxUnanswered)
	}
	s.forgetThrough(m.Answered)
	return s, nil
}

// decide settles a request that is new to its session.
func (t *Table) decide(number uint64, client string, q *wire.Request, sink Sink) Span {
	next := sink.NextSeq()
	earlier, refusal := uint64(0), q.Refused
	if refusal == nil {
		earlier, refusal = t.lookUp(client, q)
	}
	if refusal == nil && earlier == 0 && q.ExpectSeq != 0 && q.ExpectSeq != next {
		refusal = wire.Refuse(wire.CodeSeqConflict, "the next seq is %d, not %d", next, q.ExpectSeq)
	}
	outcome := Span{First: number, Requests: 1, Seq: cmp.Or(earlier, next), Inputs: uint64(len(q.Inputs))}
	switch {
	case refusal != nil:
		outcome = Span{First: number, Requests: 1, Refusal: refusal}
		sink.Answer(outcome)
	case earlier != 0:
		sink.Answer(outcome)
	default:
		t.remember(client, q, next)
		sink.Journal(number, client, q)
	}
	return outcome
}
