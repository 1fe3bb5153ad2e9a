package evidence_test

import (
	"bytes"
	"crypto/sha256"
	"testing"

	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"pgregory.net/rapid"

	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/internal/seeded"
)

// modelRoot is the definition in RFC 6962, section 2.1.
func modelRoot(leaves [][]byte) evidence.Hash {
	switch len(leaves) {
	case 0:
		return sha256.Sum256(nil)
	case 1:
		return sha256.Sum256(append([]byte{0}, leaves[0]...))
	}
	split := 1
	for 2*split < len(leaves) {
		split *= 2
	}
	left, right := modelRoot(leaves[:split]), modelRoot(leaves[split:])
	return sha256.Sum256(append(append([]byte{1}, left[:]...), right[:]...))
}

func plain(hashes []evidence.Hash) (out [][]byte) {
	for _, h := range hashes {
		out = append(out, bytes.Clone(h[:]))
	}
	return out
}

func TestTreeAgainstModel(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var tree evidence.Tree
		var leaves [][]byte
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				for _, leaf := range rapid.SliceOfN(rapid.SliceOfN(rapid.Byte(), 0, 3), 1, 9).Draw(t, "leaves") {
					leaves = append(leaves, leaf)
					tree.Append(evidence.LeafHash(leaf), func(n evidence.Node, h evidence.Hash) {
						if h != modelRoot(leaves[n.Index<<n.Level:(n.Index+1)<<n.Level]) {
							t.Fatalf("node %v is wrong", n)
						}
					})
				}
			},
			"store and load": func(*rapid.T) { tree = must.Get(evidence.TreeOf(tree.Size(), tree.Peaks())) },
			"": func(t *rapid.T) {
				if tree.Size() != uint64(len(leaves)) || tree.Root() != modelRoot(leaves) {
					t.Fatalf("the tree of %d leaves is wrong", len(leaves))
				}
			},
		})
	})
}

func TestAnIndependentVerifierAcceptsEveryProof(t *testing.T) {
	h := history{}.grown(70, "input")
	nodes := h.nodes()
	for size := uint64(1); size <= 70; size++ {
		root := modelRoot(h[:size])
		for seq := uint64(1); seq <= size; seq++ {
			leaf, old := rfc6962.DefaultHasher.HashLeaf(h[seq-1]), nodes.Root(seq)
			if err := proof.VerifyInclusion(rfc6962.DefaultHasher, seq-1, size, leaf, plain(nodes.Inclusion(seq, size)), root[:]); err != nil {
				t.Fatalf("inclusion of %d in %d: %v", seq, size, err)
			}
			if err := proof.VerifyConsistency(rfc6962.DefaultHasher, seq, size, plain(nodes.Consistency(seq, size)), old[:], root[:]); err != nil {
				t.Fatalf("consistency of %d with %d: %v", seq, size, err)
			}
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	var tree evidence.Tree
	raw := make([]byte, 160)
	b.ReportAllocs()
	for b.Loop() {
		tree.Append(evidence.LeafHash(raw), nil)
	}
}
