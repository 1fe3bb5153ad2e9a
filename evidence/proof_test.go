package evidence_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/internal/must"
)

func wantError(t *testing.T, name string, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("%s: got %v, want an error with %q", name, err, words)
	}
}

func TestAProofHoldsOnlyAsItIs(t *testing.T) {
	h := history{}.grown(11, "input")
	mine := evidence.Retained{Seq: 6, Client: "alice", Input: []byte("input 6")}
	must.Get(h.proof(6).VerifyInput(verifier(), mine))
	for words, spoil := range map[string]func(*evidence.Proof, *evidence.Retained){
		`not the 7 bytes "input 7"`: func(_ *evidence.Proof, r *evidence.Retained) { r.Input = []byte("input 7") },
		`not "bob"`:                 func(_ *evidence.Proof, r *evidence.Retained) { r.Client = "bob" },
		"of seq 6, not 5":           func(_ *evidence.Proof, r *evidence.Retained) { r.Seq = 5 },
		"does not include":          func(p *evidence.Proof, _ *evidence.Retained) { p.Record = nil },
		"not the one that is":       func(p *evidence.Proof, _ *evidence.Retained) { p.Record = h[6] },
		"do not lead from seq 6":    func(p *evidence.Proof, _ *evidence.Retained) { p.Hashes[1][0]++ },
		"do not lead from seq 7":    func(p *evidence.Proof, _ *evidence.Retained) { p.Seq = 7 },
		"does not cover seq 12":     func(p *evidence.Proof, _ *evidence.Retained) { p.Seq = 12 },
		"do not lead":               func(p *evidence.Proof, _ *evidence.Retained) { p.Checkpoint = h[:10].head() },
	} {
		p, retained := h.proof(6), mine
		spoil(p, &retained)
		_, err := p.VerifyInput(verifier(), retained)
		wantError(t, "spoiled proof", err, words)
	}
}

func TestRebuildNeedsTheWholeTrueJournal(t *testing.T) {
	h := history{}.grown(11, "input")
	for words, journal := range map[string]history{
		"ends at seq 9":      h[:9],
		"seq 3 where seq 1":  h[2:],
		"fraud: the first 1": h[:4].grown(12, "other"),
	} {
		_, err := evidence.Rebuild(verifier(), h.head(), 2, journal.journal)
		wantError(t, "rebuild", err, words)
	}
}

func TestFraudProofs(t *testing.T) {
	v, honest := verifier(), history{}.grown(12, "input")
	forked := honest[:5].grown(20, "forged")
	audit := func(a evidence.Audit, h history) error {
		_, err := a.Run(h.journal)
		return err
	}
	for name, c := range map[string]struct {
		found   error
		journal history
	}{
		"one size":        {found: forked[:12].consistency(12).Extends(v, honest.head())},
		"two sizes":       {found: forked.consistency(12).Extends(v, honest.head())},
		"a power of two":  {found: forked.consistency(8).Extends(v, honest[:8].head())},
		"two proofs":      {found: evidence.Agree(v, honest.proof(7), forked.proof(7))},
		"proof":           {found: forked.proof(7).AgreesWith(v, honest[3:].journal), journal: honest[6:]},
		"checkpoint":      {found: audit(evidence.Audit{Verifier: v, Checkpoints: []evidence.Checkpoint{forked[:9].head()}}, honest), journal: honest},
		"trimmed journal": {found: audit(evidence.Audit{Verifier: v, Checkpoints: []evidence.Checkpoint{forked[:9].head()}, Start: forked.start}, honest[3:]), journal: honest[3:]},
	} {
		found, ok := errors.AsType[*evidence.Fraud](c.found)
		if !ok {
			t.Fatalf("%s: got %v", name, c.found)
		}
		var f evidence.Fraud
		if err := json.Unmarshal(must.Get(json.Marshal(found)), &f); err != nil {
			t.Fatal(err)
		}
		f.Summary = "not to be believed"
		summary, err := f.Verify(v, nil)
		if c.journal != nil {
			wantError(t, name, err, "needs a copy")
			summary, err = f.Verify(v, c.journal.journal)
		}
		if err != nil || summary != found.Summary {
			t.Errorf("%s: got %q and %v", name, summary, err)
		}
		_, err = f.Verify(evidence.Verifier{Cluster: cluster, Keys: []evidence.PublicKey{key("other").Public()}}, honest.journal)
		wantError(t, name, err, "not a trusted key")
	}
}

func TestAnHonestSignerCannotBeFramed(t *testing.T) {
	h := history{}.grown(20, "input")
	otherRoot, otherLeaf := h.consistency(8), h.proof(7)
	otherRoot.Root[0]++
	otherLeaf.Record, otherLeaf.Leaf = h[7], evidence.LeafHash(h[7])
	for name, f := range map[string]evidence.Fraud{
		"nothing":              {Summary: "fraud"},
		"consistent":           {Checkpoint: h[:8].head(), Later: h.consistency(8)},
		"invented root":        {Checkpoint: h[:8].head(), Later: otherRoot},
		"another size":         {Checkpoint: h[:8].head(), Later: h.consistency(9)},
		"invented empty root":  {Checkpoint: h[:0].head(), Later: &evidence.Consistency{Checkpoint: h.head()}},
		"the wrong way round":  {Checkpoint: h.head(), Later: &evidence.Consistency{Size: 20, Checkpoint: h[:8].head()}},
		"one record twice":     {Proof: h.proof(7), Other: h[:9].proof(7)},
		"two seqs":             {Proof: h.proof(7), Other: h.proof(8)},
		"invented leaf":        {Proof: h.proof(7), Other: otherLeaf},
		"true proof":           {Proof: h.proof(7)},
		"true checkpoint":      {Checkpoint: h[:8].head()},
		"journal is short":     {Checkpoint: h.grown(21, "input").head()},
		"start is not the one": {Checkpoint: h.head(), Start: h.proof(3)},
	} {
		if summary, err := f.Verify(verifier(), h.journal); err == nil {
			t.Errorf("%s passes as: %s", name, summary)
		}
	}
}

func TestAuditOfATrimmedJournal(t *testing.T) {
	h := history{}.grown(21, "input")
	for first := 1; first <= len(h); first++ {
		for _, size := range []int{first, len(h)} {
			a := evidence.Audit{Verifier: verifier(), Checkpoints: []evidence.Checkpoint{h.head(), h[:first].head()}, Start: h[:size].start}
			want := evidence.Report{First: uint64(first), Records: uint64(22 - first), Covered: 21, Checkpoints: 2}
			if got, err := a.Run(h[first-1:].journal); got != want || err != nil {
				t.Fatalf("from seq %d, proven under %d: got %+v and %v", first, size, got, err)
			}
		}
	}
}

func TestAuditOfInputSignatures(t *testing.T) {
	signed := func(cluster string, number uint64) record.Record {
		return record.Record{Client: "alice", Number: number, Input: []byte("pay"), Signature: key("alice").SignInput(cluster, "alice", number, []byte("pay"))}
	}
	var clients evidence.Registry
	clients.Add("alice", key("alice").Public())
	a := evidence.Audit{Verifier: verifier(), Clients: &clients, FormerClusters: []string{"former"}}
	h := history{}.with(signed("former", 2)).with(record.Record{Kind: record.KindTimer})
	for _, number := range []uint64{2, 3, 9, 7, 8, 1} {
		h = h.with(signed(cluster, number))
	}
	if got, err := a.Run(h.journal); err != nil || got.Signed != 7 || got.Verified != 7 {
		t.Errorf("got %+v and %v", got, err)
	}
	altered := signed(cluster, 4)
	altered.Input = []byte("pay more")
	for words, r := range map[string]record.Record{
		"seq 9: request 3 of client \"alice\" is in the journal twice": signed(cluster, 3),
		"request 8 of client":           signed(cluster, 8),
		`request 4 to cluster "test"`:   altered,
		`request 5 to cluster "test"`:   signed("elsewhere", 5),
		`client "alice" is not signed`:  {Client: "alice"},
		`registered for client "carol"`: {Client: "carol", Signature: altered.Signature},
	} {
		_, err := a.Run(h.with(r).journal)
		wantError(t, "audit", err, words)
	}
}

func FuzzFraud(f *testing.F) {
	h, v := history{}.grown(9, "input"), verifier()
	f.Add(must.Get(json.Marshal(evidence.Fraud{Checkpoint: h[:5].head(), Later: h.consistency(5)})))
	f.Add(must.Get(json.Marshal(evidence.Fraud{Proof: h.proof(5), Other: h[:6].proof(5)})))
	f.Add(must.Get(json.Marshal(evidence.Fraud{Checkpoint: h.head(), Start: h.proof(1)})))
	f.Fuzz(func(t *testing.T, file []byte) {
		var fraud evidence.Fraud
		if json.Unmarshal(file, &fraud) != nil {
			return
		}
		if summary, err := fraud.Verify(v, h.journal); err == nil {
			t.Errorf("an honest signer is found guilty: %s", summary)
		}
	})
}

func TestReconcile(t *testing.T) {
	h := history{}.grown(4, "input").with(record.Record{Client: "bob", Input: []byte("input 5")}).
		with(record.Record{Client: "alice", Outputs: []record.Output{{Reply: true, Data: []byte("yes")}, {Data: []byte("aside")}}})
	got := must.Get(evidence.Reconcile("alice", []evidence.Retained{
		{Seq: 7},
		{Seq: 6, Replies: [][]byte{[]byte("yes")}},
		{Seq: 6, Replies: [][]byte{[]byte("no")}},
		{Seq: 5, Input: []byte("input 5")},
		{Seq: 3, Input: []byte("input 33")},
		{Seq: 2, Input: []byte("input 2")},
		{Seq: 1, Input: []byte("input 1")},
	}, h[1:].journal))
	words := []string{"goes on at seq 2", `"input 33"`, `from client "bob"`, `not ["no"]`, "no record at this seq"}
	if got.Matched != 2 || len(got.Unclaimed) != 1 || got.Unclaimed[0] != 4 || len(got.Broken) != len(words) {
		t.Fatalf("got %+v", got)
	}
	for i, broken := range got.Broken {
		wantError(t, "receipt", broken.Err, words[i])
	}
}
