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
	// Start, for a trimmed journal, is the proof of its oldest record. It vouches
	// for the hashes of the records that are gone.
	Start *Proof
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

// Run reads the journal to its end, or to the first thing that is wrong. If a
// checkpoint contradicts it, the error is a *Fraud.
func (a Audit) Run(journal Journal) (Report, error) {
	tree, due, err := a.begin()
	report := Report{First: tree.Size() + 1}
	if err != nil {
		return report, err
	}
	settle := func() error {
		for ; len(due) > 0 && due[0].Size == tree.Size(); due = due[1:] {
			if root := tree.Root(); root != due[0].Root {
				return &Fraud{Summary: rootsDiffer(due[0].Statement, root), Checkpoint: due[0].checkpoint, Start: a.Start}
			}
			report.Covered = tree.Size()
			report.Checkpoints++
		}
		return nil
	}
	if err := settle(); err != nil {
		return report, err
	}
	var r record.Record
	used := usedNumbers{}
	for raw, err := range journal {
		if err != nil {
			return report, err
		}
		if err := checkSeq(raw, tree.Size()+1); err != nil {
			return report, err
		}
		if err = r.Decode(raw); err == nil {
			err = a.checkInput(&r, used, &report)
		}
		if err != nil {
			return report, fmt.Errorf("seq %d: %w", tree.Size()+1, err)
		}
		tree.Append(LeafHash(raw), nil)
		report.Records++
		if err := settle(); err != nil {
			return report, err
		}
	}
	if len(due) > 0 {
		return report, errShort(tree.Size(), due[len(due)-1].Size)
	}
	return report, nil
}

// begin returns the tree before the first record, and the checkpoints by size.
func (a Audit) begin() (tree Tree, due []opened, err error) {
	if a.Start != nil {
		s, err := a.Start.Verify(a.Verifier)
		if err != nil {
			return tree, nil, err
		}
		tree = a.Start.treeBefore(s.Size)
	}
	for _, c := range a.Checkpoints {
		s, err := a.Verifier.Open(c)
		if err != nil {
			return tree, nil, err
		}
		if s.Size < tree.Size() {
			return tree, nil, fmt.Errorf("a checkpoint of %d records ends before the journal starts, at seq %d", s.Size, tree.Size()+1)
		}
		due = append(due, opened{s, c})
	}
	slices.SortStableFunc(due, func(x, y opened) int { return cmp.Compare(x.Size, y.Size) })
	return tree, due, nil
}

func (a Audit) checkInput(r *record.Record, used usedNumbers, report *Report) error {
	if len(r.Signature) > 0 {
		report.Signed++
	}
	if a.Clients == nil || r.Kind != record.KindInput {
		return nil
	}
	cluster, err := a.Clients.VerifyRecord(r, append([]string{a.Verifier.Cluster}, a.FormerClusters...))
	if err != nil {
		return err
	}
	if !used.add(sender{cluster, r.Client}, r.Number) {
		return fmt.Errorf("request %d of client %q is in the journal twice", r.Number, r.Client)
	}
	report.Verified++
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
