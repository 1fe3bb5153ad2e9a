package invariant

import "github.com/sequencer/sequencer/evidence"

// Statements holds every checkpoint that any signer gives out against the true
// journal. All that agree with it agree with each other.
type Statements struct {
	fail      Fail
	journal   *Journal
	cluster   string
	blockSize uint64

	tree  evidence.Tree
	nodes map[evidence.Node]evidence.Hash
	seen  map[evidence.Statement]evidence.Checkpoint
}

// NewStatements returns a checker for signers that share one key.
func NewStatements(fail Fail, j *Journal, cluster string, blockSize uint64) *Statements {
	return &Statements{
		fail: fail, journal: j, cluster: cluster, blockSize: blockSize,
		nodes: map[evidence.Node]evidence.Hash{}, seen: map[evidence.Statement]evidence.Checkpoint{},
	}
}

// Signed takes a checkpoint as it leaves a signer, and returns its size. The
// signature itself is for the receiver to check.
func (st *Statements) Signed(signer string, c evidence.Checkpoint) uint64 {
	s, err := c.Unverified()
	earlier, repeated := st.seen[s]
	switch {
	case err != nil || s.Cluster != st.cluster:
		st.fail(SignaturesAgree, "%s signed %q, which is no checkpoint of this cluster", signer, c)
	case s.Size > st.journal.Last():
		st.fail(SignaturesAgree, "%s signed a tree of %d records, but the journal ends at seq %d", signer, s.Size, st.journal.Last())
	case s.First != 0 && (s.Size%st.blockSize != 0 || s.Size-s.First+1 != st.blockSize):
		st.fail(BlocksComplete, "%s signed seqs %d to %d as a block, and blocks have %d records", signer, s.First, s.Size, st.blockSize)
	case repeated && earlier != c:
		st.fail(BlocksComplete, "%s signed %q, and the same statement was signed before as %q", signer, c, earlier)
	case !repeated && s.Root != st.root(s.Size):
		st.fail(SignaturesAgree, "%s signed a tree of %d records that is not the journal's", signer, s.Size)
	}
	st.seen[s] = c
	return s.Size
}

// Backed takes the largest size that a signer has signed, and the size that a power
// loss would leave it with. Between the two, it could be led to sign something else.
func (st *Statements) Backed(signer string, signed, durable uint64) {
	if durable < signed {
		st.fail(SignaturesAgree, "%s has signed a tree of %d records while a power loss would leave it one of %d", signer, signed, durable)
	}
}

func (st *Statements) root(size uint64) evidence.Hash {
	keep := func(n evidence.Node, h evidence.Hash) { st.nodes[n] = h }
	for st.tree.Size() < size {
		st.tree.Append(evidence.LeafHash(st.journal.Frame(st.tree.Size()+1).Raw()), keep)
	}
	return evidence.Nodes(func(n evidence.Node) evidence.Hash { return st.nodes[n] }).Root(size)
}
