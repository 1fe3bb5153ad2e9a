package invariant_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/admit"
	"github.com/sequencer/sequencer/core/consensus"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/core/wal"
	"github.com/sequencer/sequencer/scenarios/invariant"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

// A bench feeds a made-up history to the checkers, and keeps their first failure.
type bench struct {
	broken, sentence string

	journal  *invariant.Journal
	ledger   *invariant.Ledger
	roles    *invariant.Roles
	promises *invariant.Promises
	disk     wal.Recovered
	end      record.Position
	now      record.Time
}

type acceptAll struct{}

func (acceptAll) Verify(string, string, uint64, []byte, []byte) error { return nil }

func newBench(keys admit.Verifier) *bench {
	b := new(bench)
	check := func(input []byte) error {
		if string(input) == "invalid" {
			return errors.New("it is invalid")
		}
		return nil
	}
	b.journal, b.roles = invariant.NewJournal(b.fail), invariant.NewRoles(b.fail)
	b.ledger = invariant.NewLedger(b.fail, b.journal, invariant.Terms{
		Rules: admit.Rules{Check: check, Keys: keys, MaxRequestBytes: 100}, KeyTTL: time.Minute, ReplyBytes: 1000,
	})
	b.promises = invariant.NewPromises(b.fail, "node1", func() (wal.Recovered, error) { return b.disk, nil })
	b.promises.Recovered(1, false)
	return b
}

func (b *bench) fail(name, format string, args ...any) {
	if b.broken == "" {
		b.broken, b.sentence = name, fmt.Sprintf(format, args...)
	}
}

func request(inputs ...string) *wire.Request {
	q := new(wire.Request)
	for _, input := range inputs {
		q.Inputs = append(q.Inputs, wire.Input{Payload: []byte(input)})
	}
	return q
}

func (b *bench) send(q *wire.Request) func([]wire.Receipt, error) {
	return b.ledger.Submitted("alice", 1, q)
}

func frameOf(prev record.Position, rec record.Record) (record.Frames, record.Position) {
	rec.Seq = prev.Seq + 1
	return record.Frames(nil).Append(prev, &rec)
}

func (b *bench) input(text string) record.Record {
	return record.Record{Kind: record.KindInput, Time: b.now, Client: "alice", Input: []byte(text)}
}

func (b *bench) applyRecord(rec record.Record) (frames record.Frames) {
	after := b.end.Seq
	frames, b.end = frameOf(b.end, rec)
	b.journal.Applied("node1", after, frames)
	return frames
}

func (b *bench) apply(text string) record.Frames { return b.applyRecord(b.input(text)) }

func (b *bench) sendAndApply(text string) record.Frames {
	b.send(request(text))
	return b.apply(text)
}

func at(seqs ...uint64) (receipts []wire.Receipt) {
	for _, seq := range seqs {
		receipts = append(receipts, wire.Receipt{Seq: seq})
	}
	return receipts
}

func refusal(code wire.Code) error { return &wire.Refusal{Code: code} }

func keyed(input string) *wire.Request {
	q := request(input)
	q.Key = "key"
	return q
}

func logWith(term, vote, last uint64) wal.Recovered {
	return wal.Recovered{State: wal.State{Term: term, Vote: vote}, Base: wal.Mark{Index: last}}
}

func members(node wire.NodeID, applied, index uint64, ids ...wire.NodeID) *wire.Status {
	s := &wire.Status{Node: node, Applied: applied, Membership: wire.Membership{Index: index}}
	for _, id := range ids {
		s.Membership.Members = append(s.Membership.Members, wire.Member{ID: id, Voter: true})
	}
	return s
}

func TestAGoodHistoryPasses(t *testing.T) {
	b := newBench(nil)
	batch, lost, refused := b.send(request("a", "b")), b.send(request("c")), b.send(request("invalid"))
	first := b.apply("a")
	b.apply("b")
	batch(at(1, 2), nil)
	lost(nil, transport.ErrOutcomeUnknown)
	refused(nil, refusal(wire.CodeInvalid))
	answer := b.ledger.Asked("alice", nil)
	b.apply("c")
	answer(2, nil)
	b.journal.Applied("node2", 0, first)
	b.journal.Served("node2", first)

	q := keyed("k")
	b.send(q)
	b.apply("k")
	b.send(q)(at(4), nil)
	b.send(keyed("other"))(nil, refusal(wire.CodeKeyReused))
	b.now = b.now.Add(time.Minute)
	b.send(q)
	b.apply("k")
	b.journal.TrimRequested(3)
	b.journal.Keeps("node1", 3)

	b.disk = logWith(2, 7, 5)
	b.promises.Made(consensus.Promise{Term: 2, Vote: 7}, true)
	b.promises.Made(consensus.Promise{Term: 2, Index: 5}, true)
	invariant.Acknowledged(b.fail, "node1", 5, 1, []*invariant.Promises{b.promises})
	b.disk = logWith(3, 0, 4)
	b.promises.Kept()
	b.promises.Recovered(2, true)
	b.roles.Changed(members(1, 9, 8, 1, 2), 1)
	b.roles.Changed(members(2, 7, 1, 1), 1)
	if b.broken != "" {
		t.Errorf("%s: %s", b.broken, b.sentence)
	}
}

func TestBadHistoriesFail(t *testing.T) {
	leader := func(node wire.NodeID) *wire.Status { return &wire.Status{Node: node, Role: wire.RoleLeader, Term: 4} }
	for _, c := range []struct {
		invariant, says string
		history         func(b *bench)
	}{
		{invariant.JournalsDense, "journal ends at seq 0", func(b *bench) { b.end.Seq = 1; b.sendAndApply("a") }},
		{invariant.JournalsDense, "served seq 3 right after seq 1", func(b *bench) {
			first, _, third := b.sendAndApply("a"), b.sendAndApply("b"), b.sendAndApply("c")
			b.journal.Served("node2", append(first, third...))
		}},
		{invariant.JournalsAgree, `node2 applied input "b"`, func(b *bench) {
			b.sendAndApply("a")
			other, _ := frameOf(record.Position{}, b.input("b"))
			b.journal.Applied("node2", 0, other)
		}},
		{invariant.JournalsAgree, "no record", func(b *bench) {
			frames := b.sendAndApply("a")
			frames[20] ^= 1
			b.journal.Served("node2", frames)
		}},
		{invariant.TimeMonotone, "earlier", func(b *bench) { b.now = 5; b.sendAndApply("a"); b.now = 4; b.sendAndApply("b") }},
		{invariant.TrimOnRequest, "nobody asked", func(b *bench) { b.journal.TrimRequested(3); b.journal.Keeps("node1", 4) }},

		{invariant.AckStays, "no node has applied", func(b *bench) { b.send(request("a"))(at(1), nil) }},
		{invariant.AckStays, "but that is", func(b *bench) { done := b.send(request("a")); b.sendAndApply("b"); done(at(1), nil) }},
		{invariant.AckStays, "an earlier request", func(b *bench) { b.sendAndApply("a"); b.send(request("a"))(at(1), nil) }},
		{invariant.AckStays, "got the replies", func(b *bench) {
			done := b.send(request("a"))
			b.apply("a")
			done([]wire.Receipt{{Seq: 1, Replies: [][]byte{{1}}}}, nil)
		}},
		{invariant.AppliedOnce, "once too often", func(b *bench) { b.sendAndApply("a"); b.apply("a") }},
		{invariant.AppliedOnce, "nobody submitted", func(b *bench) { b.apply("a") }},
		{invariant.AppliedOnce, "after it had applied", func(b *bench) { b.journal.Applied("node1", 1, b.sendAndApply("a")) }},
		{invariant.AppliedOnce, "within its lifetime", func(b *bench) { b.send(keyed("a")); b.send(keyed("b")); b.apply("a"); b.apply("b") }},
		{invariant.AppliedInOrder, "request number", func(b *bench) {
			first, second := b.send(request("a")), b.send(request("b"))
			b.apply("b")
			b.apply("a")
			first(at(2), nil)
			second(at(1), nil)
		}},
		{invariant.BatchAtomic, "cuts into", func(b *bench) { b.send(request("a", "b")); b.apply("a"); b.sendAndApply("c") }},
		{invariant.BatchAtomic, "without those before", func(b *bench) { b.send(request("a", "b")); b.apply("b") }},
		{invariant.RefusalsHold, "it took seq 1", func(b *bench) { b.send(request("a"))(nil, refusal(wire.CodeOverloaded)); b.apply("a") }},
		{invariant.RefusalsHold, "in the journal", func(b *bench) {
			done := b.send(request("a"))
			b.apply("a")
			done(nil, refusal(wire.CodeUnavailable))
		}},
		{invariant.RefusalsHold, "no good reason", func(b *bench) { b.send(keyed("a"))(nil, refusal(wire.CodeKeyReused)) }},
		{invariant.RefusalsHold, "it is invalid", func(b *bench) { b.sendAndApply("invalid") }},
		{invariant.RefusalsHold, "conditional", func(b *bench) { q := request("a"); q.ExpectSeq = 2; b.send(q); b.apply("a") }},
		{invariant.ReadsFresh, "as of seq 0", func(b *bench) { b.sendAndApply("a"); b.ledger.Asked("alice", nil)(0, nil) }},

		{invariant.OneLeader, "both lead", func(b *bench) { b.roles.Changed(leader(1), 1); b.roles.Changed(leader(2), 1) }},
		{invariant.OneLeader, "after a restart", func(b *bench) { b.roles.Changed(leader(1), 1); b.roles.Changed(leader(1), 2) }},
		{invariant.MembersAgree, "applied only", func(b *bench) { b.roles.Changed(members(1, 4, 5, 1), 1) }},
		{invariant.MembersAgree, "another node", func(b *bench) { b.roles.Changed(members(1, 5, 5, 1), 1); b.roles.Changed(members(2, 5, 5, 2), 1) }},
		{invariant.MembersAgree, "lacks the change", func(b *bench) { b.roles.Changed(members(1, 5, 5, 1, 2), 1); b.roles.Changed(members(2, 6, 1, 1), 1) }},

		{invariant.PromisesDurable, "its vote", func(b *bench) { b.disk = logWith(2, 0, 5); b.promises.Made(consensus.Promise{Term: 2, Vote: 7}, true) }},
		{invariant.PromisesDurable, "index 6", func(b *bench) { b.disk = logWith(2, 0, 5); b.promises.Made(consensus.Promise{Term: 2, Index: 6}, true) }},
		{invariant.PromisesKept, "voted for both", func(b *bench) {
			b.promises.Made(consensus.Promise{Term: 2, Vote: 7}, false)
			b.promises.Made(consensus.Promise{Term: 2, Vote: 8}, false)
		}},
		{invariant.PromisesKept, "goes on after a restart", func(b *bench) {
			b.promises.Made(consensus.Promise{Term: 2, Index: 6}, false)
			b.disk = logWith(2, 0, 5)
			b.promises.Kept()
		}},
		{invariant.PromisesKept, "gave up its log", func(b *bench) {
			b.promises.Made(consensus.Promise{Term: 2, Index: 6}, false)
			b.promises.Recovered(2, false)
		}},
		{invariant.AcksDurable, "0 disks", func(b *bench) { invariant.Acknowledged(b.fail, "node1", 1, 1, []*invariant.Promises{b.promises}) }},
	} {
		b := newBench(nil)
		if c.history(b); b.broken != c.invariant || !strings.Contains(b.sentence, c.says) {
			t.Errorf("want %s: ...%s...\n got %s: %s", c.invariant, c.says, b.broken, b.sentence)
		}
	}
}

func TestASignedNumberAppliedTwiceFails(t *testing.T) {
	b := newBench(acceptAll{})
	q, rec := request("a"), b.input("a")
	rec.Number, rec.Signature = 1, bytes.Repeat([]byte{1}, record.SignatureSize)
	q.Inputs[0].Number, q.Inputs[0].Signature = rec.Number, rec.Signature
	for range 2 {
		b.send(q)
		b.applyRecord(rec)
	}
	if b.broken != invariant.AppliedOnce || !strings.Contains(b.sentence, "signed request 1") {
		t.Errorf("got %s: %s", b.broken, b.sentence)
	}
}
