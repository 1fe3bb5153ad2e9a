package evidence

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sequencer/sequencer/core/record"
)

// Errors of Proof.VerifyInput. Test for them with errors.Is.
var (
	// ErrNoRecord says that a proof holds only the hash of its record.
	ErrNoRecord = errors.New("the proof does not include the record")
	// ErrOtherInput says that a sound proof is about something else.
	ErrOtherInput = errors.New("the record is not the retained one")
)

// Proof shows that a signed tree has a certain record at Seq.
type Proof struct {
	Seq uint64 `json:"seq"`
	// Record is the raw bytes. It is missing if they are trimmed or private.
	Record     []byte     `json:"record,omitempty"`
	Leaf       Hash       `json:"leaf"`
	Hashes     []Hash     `json:"hashes"`
	Checkpoint Checkpoint `json:"checkpoint"`
}

// Verify checks the checkpoint, the path to it from the leaf, and that the
// record, if there is one, is that leaf.
func (p *Proof) Verify(v Verifier) (Statement, error) {
	s, err := v.Open(p.Checkpoint)
	if err != nil {
		return s, err
	}
	return s, p.Check(s)
}

// Check is Verify for a caller who has opened the checkpoint already.
func (p *Proof) Check(s Statement) error {
	switch {
	case p.Seq == 0 || p.Seq > s.Size:
		return fmt.Errorf("a checkpoint of %d records does not cover seq %d", s.Size, p.Seq)
	case len(p.Record) > 0 && LeafHash(p.Record) != p.Leaf:
		return fmt.Errorf("the record is not the one that is proven at seq %d", p.Seq)
	case tlog.CheckRecord(p.Hashes, int64(s.Size), s.Root, int64(p.Seq-1), p.Leaf) != nil:
		return fmt.Errorf("the proof's hashes do not lead from seq %d to the signed root", p.Seq)
	}
	return nil
}

// Retained is what a client keeps of an input that was acknowledged.
type Retained struct {
	Seq    uint64
	Client string // empty for anyone
	Input  []byte
	// Replies, unless nil, are those of the receipt, which the record must hold too.
	Replies [][]byte
}

// Match returns an ErrOtherInput unless raw is the record of this input.
func (want Retained) Match(raw []byte) error {
	var r record.Record
	if err := r.Decode(raw); err != nil {
		return err
	}
	switch {
	case r.Seq != want.Seq:
		return fmt.Errorf("%w: it is at seq %d, not %d", ErrOtherInput, r.Seq, want.Seq)
	case r.Kind != record.KindInput:
		return fmt.Errorf("%w: seq %d is a %s", ErrOtherInput, r.Seq, r.Kind)
	case want.Client != "" && r.Client != want.Client:
		return fmt.Errorf("%w: seq %d is from client %q, not %q", ErrOtherInput, r.Seq, r.Client, want.Client)
	case !bytes.Equal(r.Input, want.Input):
		return fmt.Errorf("%w: seq %d has the %d bytes %.60q, not the %d bytes %.60q",
			ErrOtherInput, r.Seq, len(r.Input), r.Input, len(want.Input), want.Input)
	case want.Replies != nil && !slices.EqualFunc(r.Replies(), want.Replies, bytes.Equal):
		return fmt.Errorf("%w: seq %d has the replies %.60q, not %.60q", ErrOtherInput, r.Seq, r.Replies(), want.Replies)
	}
	return nil
}

// VerifyInput is Verify, and also checks that the record holds the input that
// the client retained.
func (p *Proof) VerifyInput(v Verifier, want Retained) (Statement, error) {
	s, err := p.Verify(v)
	if err != nil {
		return s, err
	}
	return s, p.Holds(want)
}

// Holds checks a verified proof against the input that the client retained.
func (p *Proof) Holds(want Retained) error {
	switch {
	case p.Seq != want.Seq:
		return fmt.Errorf("%w: the proof is of seq %d, not %d", ErrOtherInput, p.Seq, want.Seq)
	case len(p.Record) == 0:
		return ErrNoRecord
	}
	return want.Match(p.Record)
}

// treeBefore is the tree of the records before a checked proof's. Its peaks are
// the hashes that join the path from the left.
func (p *Proof) treeBefore(size uint64) Tree {
	index := p.Seq - 1
	split := bits.Len64(index ^ (size - 1)) // above it, every sibling is on the left
	var peaks []Hash
	for level, sibling := range p.Hashes {
		if level >= split || index>>level&1 == 1 {
			peaks = append(peaks, sibling)
		}
	}
	return must(TreeOf(index, peaks))
}

// Rebuild makes the proof of seq under a checkpoint from the journal alone,
// which it reads from seq 1. If the journal contradicts the checkpoint, the error
// is a *Fraud.
func Rebuild(v Verifier, c Checkpoint, seq uint64, journal Journal) (*Proof, error) {
	s, err := v.Open(c)
	if err != nil {
		return nil, err
	}
	if seq == 0 || seq > s.Size {
		return nil, fmt.Errorf("a checkpoint of %d records does not cover seq %d", s.Size, seq)
	}
	p := &Proof{Seq: seq, Checkpoint: c}
	fill := func(nodes Nodes) { p.Leaf, p.Hashes = nodes.Leaf(seq), nodes.Inclusion(seq, s.Size) }
	found := map[Node]Hash{}
	for _, n := range Needs(fill) {
		found[n] = Hash{}
	}
	keep := func(n Node, h Hash) {
		if _, needed := found[n]; needed {
			found[n] = h
		}
	}
	var tree Tree
	for raw, err := range journal {
		if err != nil {
			return nil, err
		}
		if err := checkSeq(raw, tree.Size()+1); err != nil {
			return nil, err
		}
		if tree.Append(LeafHash(raw), keep); tree.Size() == seq {
			p.Record = bytes.Clone(raw)
		}
		if tree.Size() == s.Size {
			if tree.Root() != s.Root {
				return nil, &Fraud{Summary: rootsDiffer(s, tree.Root()), Checkpoint: c}
			}
			fill(func(n Node) Hash { return found[n] })
			return p, nil
		}
	}
	return nil, errShort(tree.Size(), s.Size)
}

// Consistency shows what the root of the first Size records is in a signed tree.
type Consistency struct {
	Size       uint64     `json:"size"`
	Root       Hash       `json:"root"`
	Hashes     []Hash     `json:"hashes"`
	Checkpoint Checkpoint `json:"checkpoint"`
}

// Extends checks that c's checkpoint continues the older one. If it proves the
// opposite, the error is a *Fraud.
func (c *Consistency) Extends(v Verifier, older Checkpoint) error {
	before, err := v.Open(older)
	if err != nil {
		return err
	}
	after, err := v.Open(c.Checkpoint)
	if err != nil {
		return err
	}
	switch {
	case c.Size != before.Size || c.Size > after.Size:
		return fmt.Errorf("a proof about %d records cannot tie a checkpoint of %d to one of %d", c.Size, before.Size, after.Size)
	case c.Size == 0 && c.Root != new(Tree).Root(),
		c.Size > 0 && tlog.CheckTree(c.Hashes, int64(after.Size), after.Root, int64(c.Size), c.Root) != nil:
		return fmt.Errorf("the proof's hashes do not lead from %d records to the signed root of %d", c.Size, after.Size)
	case c.Root != before.Root:
		summary := fmt.Sprintf("the checkpoints of %d and of %d records of cluster %q give the first %d records different roots",
			before.Size, after.Size, v.Cluster, before.Size)
		return &Fraud{Summary: summary, Checkpoint: older, Later: c}
	}
	return nil
}
