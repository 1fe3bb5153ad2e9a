package session_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/core/session"
	"github.com/sequencer/sequencer/internal/seeded"
	"github.com/sequencer/sequencer/transport/wire"
)

var limits = session.Limits{SessionTTL: 20, KeyTTL: 12, MaxSessions: 3, MaxKeys: 1000}

// outcome is a request's first seq, or the code of its refusal.
type outcome struct {
	seq  uint64
	code wire.Code
}

// journal is a Sink that notes each outcome.
type journal struct {
	last     uint64
	outcomes map[uint64]outcome
}

func (j *journal) NextSeq() uint64 { return j.last + 1 }
func (j *journal) Full() bool      { return false }

func (j *journal) Journal(number uint64, _ string, q *wire.Request) {
	j.outcomes[number] = outcome{seq: j.last + 1}
	j.last += uint64(len(q.Inputs))
}

func (j *journal) Answer(s session.Span) {
	for i := range s.Requests {
		if j.outcomes[s.First+i] = (outcome{seq: s.Seq + i*s.Inputs}); s.Refusal != nil {
			j.outcomes[s.First+i] = outcome{code: s.Refusal.Code}
		}
	}
}

// model keeps everything for ever, and works out expiry when it is asked.
type model struct {
	now      record.Time
	last     uint64
	sessions map[wire.SessionID]*modelSession
	keys     map[[2]string]modelKey
}

type modelSession struct {
	owner    string
	usedAt   record.Time
	answered uint64
	requests []wire.Request
	outcomes []outcome
}

type modelKey struct {
	body string
	seq  uint64
	at   record.Time
}

func (m *model) alive(s *modelSession) bool { return m.now <= s.usedAt.Add(limits.SessionTTL) }

func (m *model) decide(owner string, q wire.Request) outcome {
	id, body := [2]string{owner, q.Key}, fmt.Sprint(q.Inputs, q.ExpectSeq)
	key, known := m.keys[id]
	known = known && q.Key != "" && m.now <= key.at.Add(limits.KeyTTL)
	switch {
	case q.Refused != nil:
		return outcome{code: q.Refused.Code}
	case known && key.body == body:
		return outcome{seq: key.seq}
	case known:
		return outcome{code: wire.CodeKeyReused}
	case q.ExpectSeq != 0 && q.ExpectSeq != m.last+1:
		return outcome{code: wire.CodeSeqConflict}
	}
	m.keys[id] = modelKey{body, m.last + 1, m.now}
	m.last += uint64(len(q.Inputs))
	return outcome{seq: m.keys[id].seq}
}

func drawRequest(t *rapid.T, nextSeq uint64) wire.Request {
	q := wire.Request{
		Key:       rapid.SampledFrom([]string{"", "", "a", "b"}).Draw(t, "key"),
		ExpectSeq: rapid.SampledFrom([]uint64{0, 0, 0, nextSeq}).Draw(t, "expect"),
		Refused:   rapid.SampledFrom([]*wire.Refusal{nil, nil, nil, nil, {Code: wire.CodeInvalid}}).Draw(t, "refused"),
	}
	for range rapid.IntRange(1, 2).Draw(t, "inputs") {
		q.Inputs = append(q.Inputs, wire.Input{Payload: []byte{rapid.ByteMax(1).Draw(t, "payload")}})
	}
	return q
}

func TestTableAgainstAModel(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		table, sink := session.New(), new(journal)
		m := &model{sessions: map[wire.SessionID]*modelSession{}, keys: map[[2]string]modelKey{}}
		table.Advance(0, limits)
		submit := func(t *rapid.T) {
			if len(m.sessions) == 0 {
				t.Skip()
			}
			id := rapid.SampledFrom(slices.Sorted(maps.Keys(m.sessions))).Draw(t, "session")
			s := m.sessions[id]
			done := uint64(len(s.outcomes))
			s.answered = rapid.Uint64Range(s.answered, done).Draw(t, "answered")
			first, count := rapid.Uint64Range(s.answered+1, done+2).Draw(t, "first"), rapid.Uint64Range(1, 5).Draw(t, "count")
			call := wire.Submit{Session: id, First: first, Answered: s.answered}
			for n := first; n < first+count; n++ {
				for uint64(len(s.requests)) < n {
					s.requests = append(s.requests, drawRequest(t, m.last+1))
				}
				call.Requests = call.Requests.Append(&s.requests[n-1])
			}
			want, wantCode := map[uint64]outcome{}, wire.CodeSessionExpired
			if m.alive(s) {
				s.usedAt, wantCode = m.now, wire.CodeOutOfOrder
			}
			for n := first; m.alive(s) && first <= done+1 && n < first+count; n++ {
				if n > done {
					s.outcomes = append(s.outcomes, m.decide(s.owner, s.requests[n-1]))
				}
				want[n], wantCode = s.outcomes[n-1], 0
			}
			sink.outcomes = map[uint64]outcome{}
			if code := codeOf(table.Submit(s.owner, &call, count, sink)); code != wantCode || !maps.Equal(sink.outcomes, want) || sink.last != m.last {
				t.Fatalf("got %v, %v, up to seq %d; want %v, %v, up to seq %d", code, sink.outcomes, sink.last, wantCode, want, m.last)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"submit": submit, "submit more": submit,
			"open": func(t *rapid.T) {
				owner := rapid.SampledFrom([]string{"x", "y"}).Draw(t, "owner")
				full := table.Len() >= limits.MaxSessions
				id, refusal := table.Open(owner)
				if full != (refusal != nil) || m.sessions[id] != nil {
					t.Fatalf("full %v, but got id %d and %v", full, id, refusal)
				}
				if !full {
					m.sessions[id] = &modelSession{owner: owner, usedAt: m.now}
				}
			},
			"wait": func(t *rapid.T) {
				m.now = m.now.Add(time.Duration(rapid.IntRange(0, 8).Draw(t, "wait")))
				table.Advance(m.now, limits)
			},
			"restore": func(t *rapid.T) { table = restored(t, table) },
		})
	})
}

func codeOf(r *wire.Refusal) wire.Code {
	if r == nil {
		return 0
	}
	return r.Code
}

func restored(t rapid.TB, table *session.Table) *session.Table {
	copied, err := session.Restore(table.Snapshot()())
	if err != nil {
		t.Fatal(err)
	}
	copied.Advance(0, limits)
	return copied
}

func TestASignedNumberIsNeverAppliedTwice(t *testing.T) {
	table, sink := session.New(), &journal{outcomes: map[uint64]outcome{}}
	submit := func(payload string, numbers ...uint64) outcome {
		var q wire.Request
		for _, n := range numbers {
			q.Inputs = append(q.Inputs, wire.Input{Payload: []byte(payload), Number: n, Signature: make([]byte, record.SignatureSize)})
		}
		table = restored(t, table)
		id, _ := table.Open("x")
		_ = table.Submit("x", &wire.Submit{Session: id, First: 1, Requests: wire.Requests(nil).Append(&q)}, 1, sink)
		table.Close(id, "x")
		return sink.outcomes[1]
	}
	expect := func(what string, got, want outcome) {
		if got != want {
			t.Errorf("%s: got %+v, want %+v", what, got, want)
		}
	}
	reused := outcome{code: wire.CodeKeyReused}
	expect("new", submit("a", 5, 6), outcome{seq: 1})
	expect("repeated", submit("a", 5, 6), outcome{seq: 1})
	expect("another payload", submit("b", 5), reused)
	expect("old, then new", submit("a", 6, 7), reused)
	expect("new, then old", submit("a", 4, 5), reused)
	expect("lower, within the window", submit("a", 3), outcome{seq: 3})
	table.Advance(100, limits)
	expect("after the window", submit("a", 6), reused)
	expect("above the floor", submit("a", 7), outcome{seq: 4})
}

func TestASessionIsItsOwners(t *testing.T) {
	table := restored(t, session.New())
	id, _ := table.Open("x")
	table.Close(id, "y")
	if code := codeOf(table.Submit("y", &wire.Submit{Session: id}, 0, nil)); code != wire.CodeDenied {
		t.Fatalf("another client's submit: %v", code)
	}
}

func FuzzRestore(f *testing.F) {
	table := restored(f, session.New())
	id, _ := table.Open("x")
	requests := wire.Requests(nil).Append(&wire.Request{Key: "k", Inputs: []wire.Input{{Number: 1, Signature: make([]byte, record.SignatureSize)}}})
	_ = table.Submit("x", &wire.Submit{Session: id, First: 1, Requests: requests}, 1, &journal{outcomes: map[uint64]outcome{}})
	f.Add(table.Snapshot()())
	f.Fuzz(func(t *testing.T, data []byte) {
		if table, err := session.Restore(data); err == nil {
			table.Advance(1<<62, limits)
		}
	})
}
