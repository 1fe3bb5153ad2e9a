package evidence

import (
	"errors"
	"fmt"
)

// ErrNeedsJournal says that a fraud proof sets a signed statement against the
// published journal, and so cannot be checked without a copy of that.
var ErrNeedsJournal = errors.New("this fraud proof is about the published journal, and needs a copy of it")

// Fraud shows that a signer said something false. It is an error, and its JSON
// can be handed to anyone who has the public key. It takes one of four forms:
//
//   - Checkpoint and Later: two checkpoints of different histories.
//   - Proof and Other: two different records proven at one seq.
//   - Proof alone: a proven record that is not the journal's.
//   - Checkpoint alone: a root that is not the journal's. For a trimmed journal,
//     Start is the proof of its oldest record.
type Fraud struct {
	// Summary is for people. Verify does not rely on it.
	Summary    string       `json:"summary"`
	Checkpoint Checkpoint   `json:"checkpoint,omitempty"`
	Later      *Consistency `json:"later,omitempty"`
	Proof      *Proof       `json:"proof,omitempty"`
	Other      *Proof       `json:"other,omitempty"`
	Start      *Proof       `json:"start,omitempty"`
}

func (f *Fraud) Error() string { return "fraud: " + f.Summary }

// Verify returns what the fraud proof shows, or an error if it shows nothing.
// The journal is read only for the forms that need it, and may be nil.
func (f *Fraud) Verify(v Verifier, journal Journal) (string, error) {
	var err error
	switch {
	case f.Later != nil:
		err = f.Later.Extends(v, f.Checkpoint)
	case f.Proof != nil && f.Other != nil:
		err = Agree(v, f.Proof, f.Other)
	case f.Proof == nil && f.Checkpoint == "":
		err = errors.New("the fraud proof holds no signed statement")
	case journal == nil:
		err = ErrNeedsJournal
	case f.Proof != nil:
		err = f.Proof.AgreesWith(v, journal)
	default:
		audit := Audit{Verifier: v, Checkpoints: []Checkpoint{f.Checkpoint}}
		if f.Start != nil {
			audit.Start = func(uint64) (*Proof, error) { return f.Start, nil }
		}
		_, err = audit.Run(journal)
	}
	if found, ok := errors.AsType[*Fraud](err); ok {
		return found.Summary, nil
	}
	if err == nil {
		err = errors.New("the statements in the fraud proof contradict nothing")
	}
	return "", err
}

// Agree checks two proofs of one seq. If both hold and their records differ, the
// error is a *Fraud.
func Agree(v Verifier, a, b *Proof) error {
	for _, p := range []*Proof{a, b} {
		if _, err := p.Verify(v); err != nil {
			return err
		}
	}
	switch {
	case a.Seq != b.Seq:
		return fmt.Errorf("the proofs are of seq %d and seq %d", a.Seq, b.Seq)
	case a.Leaf != b.Leaf:
		summary := fmt.Sprintf("two different records are proven at seq %d of cluster %q", a.Seq, v.Cluster)
		return &Fraud{Summary: summary, Proof: a, Other: b}
	}
	return nil
}

// AgreesWith checks a proof against the journal, which may start at any seq up to
// the proof's. If the proof holds and the record there differs, the error is a
// *Fraud.
func (p *Proof) AgreesWith(v Verifier, journal Journal) error {
	if _, err := p.Verify(v); err != nil {
		return err
	}
	for raw, err := range journal {
		switch {
		case err != nil:
			return err
		case seqOf(raw) < p.Seq:
			continue
		case seqOf(raw) > p.Seq:
			return checkSeq(raw, p.Seq)
		case LeafHash(raw) != p.Leaf:
			summary := fmt.Sprintf("the record proven at seq %d of cluster %q is not the journal's", p.Seq, v.Cluster)
			return &Fraud{Summary: summary, Proof: p}
		}
		return nil
	}
	return fmt.Errorf("the journal ends before seq %d", p.Seq)
}

func rootsDiffer(s Statement, journal Hash) string {
	return fmt.Sprintf("the first %d records of cluster %q have the root %s in the journal, and %s in the checkpoint",
		s.Size, s.Cluster, journal, s.Root)
}
