// Package session makes requests take effect exactly once. Its Table is part of
// the replicated state: it knows each client session's next request number, the
// idempotency keys and the signed request numbers, and where in the journal each
// of those requests went. The replies themselves stay in the journal.
//
// It is deterministic and does no I/O. It imports core/record and transport/wire.
package session

import (
	"container/list"
	"time"

	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/transport/wire"
)

// Limits bound a Table. They come with each log entry, so that replicas agree
// even when their settings do not.
type Limits struct {
	SessionTTL  time.Duration
	KeyTTL      time.Duration
	MaxSessions int
	MaxKeys     int
}

// Table is the replicated record of who has asked for what.
type Table struct {
	now    record.Time
	limits Limits

	lastID   wire.SessionID
	sessions map[wire.SessionID]*list.Element
	byUse    list.List // of *session, least recently used first

	keys   window[keyID]
	signed window[signedID]
	// floors has each client's highest signed number that has left the window.
	floors map[string]uint64

	request wire.Request // scratch
}

// New returns an empty Table.
func New() *Table {
	return &Table{sessions: map[wire.SessionID]*list.Element{}, floors: map[string]uint64{}}
}

// Now is the replicated time.
func (t *Table) Now() record.Time { return t.now }

// Len is the number of open sessions.
func (t *Table) Len() int { return len(t.sessions) }

// Advance moves replicated time forward to now, if that is later, and forgets
// what has expired.
func (t *Table) Advance(now record.Time, limits Limits) {
	t.now, t.limits = max(t.now, now), limits
	for e := t.byUse.Front(); e != nil && sessionIn(e).usedAt.Add(limits.SessionTTL) < t.now; e = t.byUse.Front() {
		t.remove(e)
	}
	t.expireKeys()
}

// Open starts a session.
func (t *Table) Open(owner string) (wire.SessionID, *wire.Refusal) {
	if len(t.sessions) >= t.limits.MaxSessions {
		return 0, wire.Refuse(wire.CodeOverloaded, "the cluster is at its limit of %d client sessions", t.limits.MaxSessions)
	}
	// Ids follow the time, so that a client that outlives its cluster does not
	// find its id in use in the next one.
	t.lastID = max(t.lastID+1, wire.SessionID(max(t.now, 0)))
	t.add(&session{id: t.lastID, owner: owner, usedAt: t.now, next: 1})
	return t.lastID, nil
}

// Close ends a session, if it is open and the owner's.
func (t *Table) Close(id wire.SessionID, owner string) {
	if e := t.sessions[id]; e != nil && sessionIn(e).owner == owner {
		t.remove(e)
	}
}

func (t *Table) add(s *session) { t.sessions[s.id] = t.byUse.PushBack(s) }

func (t *Table) remove(e *list.Element) {
	delete(t.sessions, sessionIn(e).id)
	t.byUse.Remove(e)
}

func sessionIn(e *list.Element) *session { return e.Value.(*session) }
