package evidence

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/sequencer/sequencer/core/record"
)

// Audit checks a whole journal with public keys alone, in one pass.
type Audit struct {
	Verifier Verifier
	// Checkpoints are to be checked against the journal, in any order.
	Checkpoints []Checkpoint
	// Start, if set, is asked for the proof of a trimmed journal's oldest record.
	// That vouches for the hashes of the records that are gone.
	Start func(seq uint64) (*Proof, error)
	// Clients, if set, demands of every input a valid signature, with a request
	// number that the client has not used before.
	Clients *Registry
	// FormerClusters are the ids that a restored cluster had before. Its older
	// inputs were signed for those.
	FormerClusters []string
}

// Report says how much an Audit has checked.
type Report struct {
	First   uint64 `json:"first"`
	Records uint64 `json:"records"`
	// Covered is the last seq that a checkpoint vouches for.
	Covered     uint64 `json:"covered"`
	Checkpoints int    `json:"checkpoints"`
	// Signed counts the inputs that carry a signature, and Verified those of them
	// that were checked.
	Signed   uint64 `json:"signed_inputs"`
	Verified uint64 `json:"verified_inputs"`
}

type opened struct {
	Statement
	checkpoint Checkpoint
}

// An auditor is an Audit under way.
type auditor struct {
	Audit
	report Report
	due    []opened // by size
	start  *Proof
	tree   Tree
	record record.Record
	used   usedNumbers
}

// Run reads the journal to its end, or to the first thing that is wrong. If a
// checkpoint contradicts it, the error is a *Fraud.
func (a Audit) Run(journal Journal) (Report, error) {
	au := &auditor{Audit: a, report: Report{First: 1}, used: usedNumbers{}}
	for _, c := range a.Checkpoints {
		s, err := a.Verifier.Open(c)
		if err != nil {
			return au.report, err
		}
		au.due = append(au.due, opened{s, c})
	}
	slices.SortStableFunc(au.due, func(x, y opened) int { return cmp.Compare(x.Size, y.Size) })
	for raw, err := range journal {
		if err == nil {
			err = au.take(raw)
		}
		if err != nil {
			return au.report, err
		}
	}
	err := au.settle()
	if err == nil && len(au.due) > 0 {
		err = errShort(au.tree.Size(), au.due[len(au.due)-1].Size)
	}
	return au.report, err
}

func (au *auditor) take(raw []byte) error {
	if seq := seqOf(raw); au.report.Records == 0 && seq > 1 && au.Start != nil {
		if err := au.skipTo(seq); err != nil {
			return err
		}
	}
	seq := au.tree.Size() + 1
	if err := cmp.Or(checkSeq(raw, seq), au.settle()); err != nil {
		return err
	}
	if err := au.checkInput(raw); err != nil {
		return fmt.Errorf("seq %d: %w", seq, err)
	}
	au.tree.Append(LeafHash(raw), nil)
	au.report.Records++
	return au.settle()
}

func (au *auditor) skipTo(seq uint64) (err error) {
	if au.start, err = au.Start(seq); err != nil {
		return err
	}
	s, err := au.start.Verify(au.Verifier)
	switch {
	case err != nil:
		return err
	case au.start.Seq != seq:
		return fmt.Errorf("the journal starts at seq %d, and the proof of its start is of seq %d", seq, au.start.Seq)
	case len(au.due) > 0 && au.due[0].Size < seq-1:
		return fmt.Errorf("a checkpoint of %d records ends before the journal starts, at seq %d", au.due[0].Size, seq)
	}
	au.tree, au.report.First = au.start.treeBefore(s.Size), seq
	return nil
}

// settle checks the checkpoints that end here.
func (au *auditor) settle() error {
	for ; len(au.due) > 0 && au.due[0].Size == au.tree.Size(); au.due = au.due[1:] {
		if c, root := au.due[0], au.tree.Root(); root != c.Root {
			return &Fraud{Summary: rootsDiffer(c.Statement, root), Checkpoint: c.checkpoint, Start: au.start}
		}
		au.report.Covered = au.tree.Size()
		au.report.Checkpoints++
	}
	return nil
}

func (au *auditor) checkInput(raw []byte) error {
	r := &au.record
	if err := r.Decode(raw); err != nil {
		return err
	}
	if len(r.Signature) > 0 {
		au.report.Signed++
	}
	if au.Clients == nil || r.Kind != record.KindInput {
		return nil
	}
	cluster, err := au.Clients.VerifyRecord(r, append([]string{au.Verifier.Cluster}, au.FormerClusters...))
	if err != nil {
		return err
	}
	if !au.used.add(sender{cluster, r.Client}, r.Number) {
		return fmt.Errorf("request %d of client %q is in the journal twice", r.Number, r.Client)
	}
	au.report.Verified++
	return nil
}

// VerifyRecord checks that a record's input was signed for one of the clusters,
// and returns which.
func (r *Registry) VerifyRecord(rec *record.Record, clusters []string) (string, error) {
	if len(rec.Signature) == 0 {
		return "", fmt.Errorf("the input of client %q is not signed", rec.Client)
	}
	err := fmt.Errorf("no cluster to check the signature of client %q against", rec.Client)
	for _, cluster := range slices.Backward(clusters) { // so that the error names the first
		if err = r.Verify(cluster, rec.Client, rec.Number, rec.Input, rec.Signature); err == nil {
			return cluster, nil
		}
	}
	return "", err
}

type sender struct{ cluster, client string }

// usedNumbers keeps sorted runs, so a client that counts up takes constant room.
type usedNumbers map[sender][]run

type run struct{ first, last uint64 }

// add reports whether the number is new.
func (u usedNumbers) add(s sender, n uint64) bool {
	runs := u[s]
	i, _ := slices.BinarySearchFunc(runs, n, func(r run, n uint64) int { return cmp.Compare(r.last, n) })
	switch {
	case i < len(runs) && runs[i].first <= n:
		return false
	case i > 0 && runs[i-1].last+1 == n:
		runs[i-1].last = n
	default:
		u[s] = slices.Insert(runs, i, run{n, n})
	}
	return true
}

// seqOf is zero for bytes that are too short to be a record.
func seqOf(raw []byte) uint64 {
	if len(raw) < 8 {
		return 0
	}
	return binary.LittleEndian.Uint64(raw)
}

func checkSeq(raw []byte, want uint64) error {
	if got := seqOf(raw); got != want {
		return fmt.Errorf("the journal has seq %d where seq %d is needed", got, want)
	}
	return nil
}

func errShort(last, want uint64) error {
	return fmt.Errorf("the journal ends at seq %d, and a checkpoint covers %d records", last, want)
}
