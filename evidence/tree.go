package evidence

import (
	"fmt"
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"
)

// Node names a complete subtree: the Index'th one of those with 2^Level leaves.
type Node struct {
	Level int
	Index uint64
}

// Tree is the right edge of a Merkle tree, which is enough to extend it and to
// know its root. The zero value is the empty tree, and a copy is independent.
type Tree struct {
	size  uint64
	peaks [61]Hash // one for each bit that is set in size, and zero elsewhere
}

// TreeOf is the inverse of Size and Peaks.
func TreeOf(size uint64, peaks []Hash) (Tree, error) {
	if size > MaxSize || len(peaks) != bits.OnesCount64(size) {
		return Tree{}, fmt.Errorf("a tree of %d records cannot have %d complete subtrees", size, len(peaks))
	}
	t := Tree{size: size}
	for _, peak := range peaks {
		t.peaks[bits.TrailingZeros64(size)] = peak
		size &= size - 1
	}
	return t, nil
}

// Size is the number of leaves.
func (t *Tree) Size() uint64 { return t.size }

// Peaks returns the hashes of the largest complete subtrees, smallest first.
func (t *Tree) Peaks() []Hash {
	var peaks []Hash
	for rest := t.size; rest > 0; rest &= rest - 1 {
		peaks = append(peaks, t.peaks[bits.TrailingZeros64(rest)])
	}
	return peaks
}

// Peak returns the hash of n, if that is one of the largest complete subtrees.
func (t *Tree) Peak(n Node) (Hash, bool) {
	if count := t.size >> n.Level; count&1 == 1 && n.Index == count-1 {
		return t.peaks[n.Level], true
	}
	return Hash{}, false
}

// Append adds a leaf. Unless completed is nil, it is called with each subtree
// that is now complete, from the leaf upwards.
func (t *Tree) Append(leaf Hash, completed func(Node, Hash)) {
	node, hash := Node{Index: t.size}, leaf
	for {
		if completed != nil {
			completed(node, hash)
		}
		if node.Index&1 == 0 {
			break
		}
		hash, t.peaks[node.Level] = tlog.NodeHash(t.peaks[node.Level], hash), Hash{}
		node = Node{Level: node.Level + 1, Index: node.Index / 2}
	}
	t.peaks[node.Level] = hash
	t.size++
}

// Root is the hash of the whole tree.
func (t *Tree) Root() Hash {
	return Nodes(func(n Node) Hash { return t.peaks[n.Level] }).Root(t.size)
}

// Nodes looks up the hashes of complete subtrees, from which roots and proofs
// are made. Its methods panic unless 1 <= seq, old <= size <= MaxSize.
type Nodes func(Node) Hash

// Needs returns the nodes that compute looks up, so that they can be fetched
// before it is called again with their real hashes.
func Needs(compute func(Nodes)) []Node {
	var needs []Node
	compute(func(n Node) Hash {
		needs = append(needs, n)
		return Hash{}
	})
	return needs
}

// Root is the root of the tree of the first size records.
func (nodes Nodes) Root(size uint64) Hash { return must(tlog.TreeHash(int64(size), nodes.reader())) }

// Leaf is the hash of the record at seq.
func (nodes Nodes) Leaf(seq uint64) Hash { return nodes(Node{Index: seq - 1}) }

// Inclusion is the path from the record at seq to the root at size.
func (nodes Nodes) Inclusion(seq, size uint64) []Hash {
	return must(tlog.ProveRecord(int64(size), int64(seq-1), nodes.reader()))
}

// Consistency is the path from the root at old to the root at size.
func (nodes Nodes) Consistency(old, size uint64) []Hash {
	return must(tlog.ProveTree(int64(size), int64(old), nodes.reader()))
}

func (nodes Nodes) reader() tlog.HashReaderFunc {
	return func(indexes []int64) ([]Hash, error) {
		hashes := make([]Hash, len(indexes))
		for i, index := range indexes {
			level, n := tlog.SplitStoredHashIndex(index)
			hashes[i] = nodes(Node{Level: level, Index: uint64(n)})
		}
		return hashes, nil
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
