package invariant_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/scenarios/invariant"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/api"
)

// fourRecords returns a bench whose journal has the inputs a, b, c and d.
func fourRecords() *bench {
	b := new(bench)
	b.journal = invariant.NewJournal(b.fail)
	var frames record.Frames
	for _, input := range "abcd" {
		frames, b.end = frames.Append(b.end, &record.Record{Seq: b.end.Seq + 1, Kind: record.KindInput, Input: []byte{byte(input)}})
	}
	b.journal.Applied("node1", 0, frames)
	return b
}

// echo sends each input to all, to alice and to bob, and on another topic.
type echo struct{}

func (echo) Route(r *record.Record, send func(machine.Message)) {
	for _, client := range []string{"", "alice", "bob"} {
		send(machine.Message{Topic: "t", Client: client, Body: append([]byte(client), r.Input...)})
	}
	send(machine.Message{Topic: "other", Body: []byte("aside")})
}

func TestStreamCatchesEachKindOfBadDelivery(t *testing.T) {
	for _, c := range []struct {
		broken   string
		from     uint64
		messages string // the seq of each, and its body
		next     uint64
		err      error
	}{
		{"", 1, "1a 1alicea 2b 2aliceb", 3, nil},
		{"", 3, "3c", 3, nil},
		{"", 0, "", 5, nil},
		{"", 9, "", 9, nil},
		{"", 1, "", 1, api.Errorf(api.Code_CODE_TRIMMED, "gone")},
		{invariant.StreamComplete, 2, "", 2, api.Errorf(api.Code_CODE_TRIMMED, "gone")},
		{invariant.StreamComplete, 1, "", 1, errors.New("dropped")},
		{invariant.StreamComplete, 1, "2b 2aliceb", 3, nil},
		{invariant.StreamComplete, 1, "1a", 2, nil},
		{invariant.StreamComplete, 1, "", 3, nil},
		{invariant.StreamComplete, 0, "", 6, nil},
		{invariant.StreamOrdered, 1, "1a 1a", 1, nil},
		{invariant.StreamOrdered, 1, "1alicea 1a", 2, nil},
		{invariant.StreamOrdered, 2, "1a", 2, nil},
		{invariant.StreamOrdered, 1, "1aside", 1, nil},
		{invariant.StreamOrdered, 1, "5e", 1, nil},
		{invariant.StreamPrivate, 1, "1a 1alicea 1boba", 2, nil},
	} {
		b := fourRecords()
		b.journal.TrimRequested(2)
		d := transport.Delivery{Next: transport.Cursor{Seq: c.next}}
		for _, word := range strings.Fields(c.messages) {
			d.Messages = append(d.Messages, transport.Message{Seq: uint64(word[0] - '0'), Topic: "t", Body: []byte(word[1:])})
		}
		if invariant.NewStream(b.fail, b.journal, echo{}, "alice", "t", c.from).Delivered(d, c.err); b.broken != c.broken {
			t.Errorf("%+v broke %q: %s", c, b.broken, b.sentence)
		}
	}
}

func TestStatementsCatchEachKindOfBadCheckpoint(t *testing.T) {
	sign := func(seed string, s evidence.Statement) evidence.Checkpoint {
		text, _ := evidence.GenerateKey(strings.NewReader(strings.Repeat(seed, 32)), "signer")
		key, _ := evidence.ParsePrivateKey([]byte(text))
		c, _ := key.Sign(s)
		return c
	}
	roots, tree := map[uint64]evidence.Hash{}, evidence.Tree{}
	for seq := range uint64(4) {
		tree.Append(evidence.LeafHash(fourRecords().journal.Frame(seq+1).Raw()), nil)
		roots[seq+1] = tree.Root()
	}
	block := evidence.Statement{Cluster: "c", Size: 4, Root: roots[4], First: 3}
	for c, broken := range map[evidence.Checkpoint]string{
		sign("k", block): "",
		sign("k", evidence.Statement{Cluster: "c", Size: 3, Root: roots[3]}):           "",
		sign("k", evidence.Statement{Cluster: "c", Size: 3, Root: roots[2]}):           invariant.SignaturesAgree,
		sign("k", evidence.Statement{Cluster: "c", Size: 5, Root: roots[4]}):           invariant.SignaturesAgree,
		sign("k", evidence.Statement{Cluster: "d", Size: 3, Root: roots[3]}):           invariant.SignaturesAgree,
		sign("k", evidence.Statement{Cluster: "c", Size: 3, Root: roots[3], First: 3}): invariant.BlocksComplete,
		sign("x", block): invariant.BlocksComplete,
	} {
		b := fourRecords()
		statements := invariant.NewStatements(b.fail, b.journal, "c", 2)
		statements.Signed("signer1", sign("k", block))
		if statements.Signed("signer2", c); b.broken != broken {
			t.Errorf("%q broke %q: %s", c, b.broken, b.sentence)
		}
	}
}

func TestStreamCatchesAGatewayThatTheSubscriptionHid(t *testing.T) {
	for cause, broken := range map[error]string{nil: "", errors.New("silent"): "", transport.ErrOutOfTurn: invariant.StreamOrdered} {
		b := fourRecords()
		if invariant.NewStream(b.fail, b.journal, echo{}, "alice", "t", 1).Left(cause); b.broken != broken {
			t.Errorf("%v broke %q: %s", cause, b.broken, b.sentence)
		}
	}
}

func TestStatementsCatchASignatureThatIsAheadOfTheDisk(t *testing.T) {
	for durable, broken := range map[uint64]string{2: invariant.SignaturesAgree, 3: "", 4: ""} {
		b := fourRecords()
		if invariant.NewStatements(b.fail, b.journal, "c", 2).Backed("signer1", 3, durable); b.broken != broken {
			t.Errorf("a durable size of %d broke %q: %s", durable, b.broken, b.sentence)
		}
	}
}
