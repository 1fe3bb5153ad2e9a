package evidence_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/internal/must"
)

const cluster = "test"

func keyText(name string) string {
	seed := sha256.Sum256([]byte(name))
	return must.Get(evidence.GenerateKey(strings.NewReader(string(seed[:])), name))
}

func key(name string) *evidence.PrivateKey {
	return must.Get(evidence.ParsePrivateKey([]byte(keyText(name))))
}

func verifier() evidence.Verifier {
	return evidence.Verifier{Cluster: cluster, Keys: []evidence.PublicKey{key("signer").Public()}}
}

// A history is raw records, from seq 1.
type history [][]byte

func (h history) with(r record.Record) history {
	if r.Seq = uint64(len(h)) + 1; r.Kind == 0 {
		r.Kind = record.KindInput
	}
	return append(slices.Clip(h), r.Append(nil))
}

func (h history) grown(to int, word string) history {
	for len(h) < to {
		h = h.with(record.Record{Client: "alice", Input: fmt.Appendf(nil, "%s %d", word, len(h)+1)})
	}
	return h
}

func (h history) journal(yield func([]byte, error) bool) {
	for _, raw := range h {
		if !yield(raw, nil) {
			return
		}
	}
}

func (h history) nodes() evidence.Nodes {
	var tree evidence.Tree
	all := map[evidence.Node]evidence.Hash{}
	for _, raw := range h {
		tree.Append(evidence.LeafHash(raw), func(n evidence.Node, hash evidence.Hash) { all[n] = hash })
	}
	return func(n evidence.Node) evidence.Hash { return all[n] }
}

func (h history) head() evidence.Checkpoint {
	size := uint64(len(h))
	return must.Get(key("signer").Sign(evidence.Statement{Cluster: cluster, Size: size, Root: h.nodes().Root(size)}))
}

func (h history) proof(seq uint64) *evidence.Proof {
	return must.Get(evidence.Rebuild(verifier(), h.head(), seq, h.journal))
}

func (h history) start(seq uint64) (*evidence.Proof, error) { return h.proof(seq), nil }

func (h history) consistency(old uint64) *evidence.Consistency {
	nodes := h.nodes()
	return &evidence.Consistency{Size: old, Root: nodes.Root(old), Hashes: nodes.Consistency(old, uint64(len(h))), Checkpoint: h.head()}
}
