package wire

import (
	"bytes"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
)

func messages() []Message {
	body := []byte("body")
	members := Membership{Index: 3, Members: []Member{{1, "a:1", 7, true}, {2, "b:2", 0, false}}}
	return []Message{
		&Hello{Version: Version, Cluster: "c", App: "a", Client: "ann", Gateway: true},
		&Welcome{Cluster: "c", App: "a", Client: "ann", MaxRequestBytes: 9, Alternatives: []env.Addr{"a:1", "b:2"}},
		&Refusal{ID: 1, Code: CodeNotLeader, Reason: "why", Leader: "a:1"},
		&Ping{ID: 1}, &Pong{ID: 1}, &OpenSession{ID: 1}, &GetStatus{ID: 1}, &Done{ID: 1},
		&SessionOpened{ID: 1, Session: 2, TTL: time.Hour},
		&CloseSession{ID: 1, Session: 2},
		&Submit{ID: 1, Session: 2, First: 3, Answered: 4, Requests: body},
		&Receipts{ID: 1, Session: 2, First: 3, Outcomes: body},
		&Query{ID: 1, Client: "ann", Body: body},
		&Answer{ID: 1, Seq: 2, Body: body},
		&Read{ID: 1, From: 2, MaxBytes: 3, Wait: time.Second},
		&Records{ID: 1, First: 2, Last: 3, Stale: true, Frames: body},
		&ReadSnapshot{ID: 1, Offset: 2},
		&SnapshotChunk{ID: 1, Size: 2, Data: body},
		&Status{ID: 1, Node: 2, Incarnation: 3, Role: RoleLeader, Term: 4, Leader: 5, Ready: true, Problem: "p", Commit: 6, Applied: 7,
			Snapshot: 8, FirstSeq: 9, Journal: record.Position{Seq: 10, Hash: 11}, Sessions: 12, Membership: members, Lag: []uint64{13, 14},
			Elections: 15, SnapshotsInstalled: 16, Repairs: 17, Overloads: 18},
		&WatchMembers{ID: 1, After: 2, Wait: time.Second},
		&Members{ID: 1, Membership: members},
		&Admin{ID: 1, Op: OpAddMember, Node: 2, Addr: "a:1", Seq: 3},
	}
}

func requests() []Request {
	signed := Input{Payload: []byte("signed"), Number: 5, Signature: bytes.Repeat([]byte{1}, record.SignatureSize)}
	return []Request{
		{Inputs: []Input{signed, {Payload: []byte("plain")}}, Client: "ann", Key: "k", ExpectSeq: 3, Disconnect: true},
		{Inputs: []Input{{}}},
		{Refused: &Refusal{Code: CodeInvalid, Reason: "why"}},
		{},
	}
}

func wantSame[T any](t *testing.T, want, got T, err error) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" || err != nil {
		t.Errorf("error %v, difference: %s", err, diff)
	}
}

func TestEveryMessageMakesARoundTrip(t *testing.T) {
	tried := map[kind]bool{}
	for _, m := range messages() {
		got, err := Decode(Encode(m))
		wantSame(t, m, got, err)
		tried[m.kind()] = true
	}
	for k := range kind(255) {
		if m := newMessage(k); m != nil && !tried[k] {
			t.Errorf("there is no sample of %T", m)
		}
	}
}

func TestRequestsMakeARoundTrip(t *testing.T) {
	var batch Requests
	for _, q := range requests() {
		batch = batch.Append(&q)
	}
	var got Request
	for _, want := range requests() {
		var err error
		batch, err = batch.Next(&got)
		wantSame(t, want, got, err)
	}
}

func outcomes() (Outcomes, []Outcome) {
	refusal := &Refusal{Code: CodeKeyReused, Reason: "why"}
	outputs := []record.Output{{Reply: true, Data: []byte("a")}, {Data: []byte("not a reply")}, {Reply: true}}
	return Outcomes(nil).AppendAccepted(5, 2).AppendReplies(outputs, false).AppendReplies(nil, true).AppendRefusal(refusal),
		[]Outcome{{Receipts: []Receipt{{Seq: 5, Replies: [][]byte{[]byte("a"), nil}}, {Seq: 6, Incomplete: true}}}, {Refusal: refusal}}
}

func TestOutcomesMakeARoundTrip(t *testing.T) {
	batch, all := outcomes()
	var r OutcomeReader
	r.Reset(batch)
	for _, want := range all {
		got, err := r.Next()
		wantSame(t, want, got, err)
	}
	if r.More() {
		t.Error("bytes are left over")
	}
}

func FuzzMessage(f *testing.F) {
	for _, m := range messages() {
		f.Add(Encode(m))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		m, err := Decode(b)
		if err != nil {
			return
		}
		again, err := Decode(Encode(m))
		wantSame(t, m, again, err)
	})
}

func FuzzRequests(f *testing.F) {
	for _, q := range requests() {
		f.Add([]byte(Requests(nil).Append(&q)))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		var q Request
		rest, err := Requests(b).Next(&q)
		if err != nil {
			return
		}
		if len(rest) >= len(b) || len(q.Inputs) > MaxInputs {
			t.Fatalf("%d inputs, and %d of %d bytes left", len(q.Inputs), len(rest), len(b))
		}
		if rest, err := Requests(nil).Append(&q).Next(new(Request)); len(rest) > 0 || err != nil {
			t.Errorf("%+v does not decode again: %v", q, err)
		}
	})
}

func FuzzOutcomes(f *testing.F) {
	batch, _ := outcomes()
	f.Add([]byte(batch))
	f.Add([]byte("\x01\x01\xff\xff\xff\xff\xff\xff\xff\xff\x7f"))
	f.Fuzz(func(t *testing.T, b []byte) {
		var r OutcomeReader
		items := 0
		for r.Reset(b); r.More(); {
			outcome, err := r.Next()
			if err != nil {
				return
			}
			items++
			for _, receipt := range outcome.Receipts {
				items += 1 + len(receipt.Replies)
			}
			if items > len(b) {
				t.Fatalf("%d bytes gave %d items", len(b), items)
			}
		}
	})
}
