package signer

import (
	"fmt"

	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/core/statefile"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/internal/flat"
	"github.com/sequencer/sequencer/internal/format"
)

const maxTileHeight = 12

// stateFormat's version covers the files of hashes too.
var stateFormat = format.Format{Name: "signer state", Magic: "SQSG", Version: 1}

// state is the signer's promise. It is durable before anything about it is
// signed, it only ever grows, and every hash read from a tile is checked against
// it. So no two signatures disagree, whatever happens to sources or tiles.
type state struct {
	cluster    string
	tileHeight int
	tree       evidence.Tree
	// runningHash is the journal's own, with which a source is held to this history.
	runningHash uint64
}

func (s *state) position() record.Position {
	return record.Position{Seq: s.tree.Size(), Hash: s.runningHash}
}

func (s *state) encode() []byte {
	b := flat.AppendBytes(nil, s.cluster)
	b = flat.AppendWord(flat.AppendWord(flat.AppendUint(b, s.tileHeight), s.tree.Size()), s.runningHash)
	for _, peak := range s.tree.Peaks() {
		b = append(b, peak[:]...)
	}
	return stateFormat.Wrap(b)
}

func decodeState(data []byte) (s state, err error) {
	if data, err = stateFormat.Unwrap(data, statefile.ErrDamaged); err != nil {
		return s, err
	}
	r := flat.NewReader(data)
	s.cluster = r.Text()
	height, size := r.Uint(), r.Word()
	s.tileHeight, s.runningHash = int(height), r.Word()
	peaks := splitHashes(r.Take(r.Len() - r.Len()%evidence.HashSize))
	if height < 1 || height > maxTileHeight {
		r.Fail(fmt.Errorf("impossible tile height %d", height))
	}
	if err := r.Finish(); err != nil {
		return s, err
	}
	s.tree, err = evidence.TreeOf(size, peaks)
	return s, err
}

// Inspect returns how many records the contents of a state file commit a signer to.
// It is pure.
func Inspect(file []byte) (uint64, error) {
	data, err := statefile.Inspect(file)
	if err != nil {
		return 0, err
	}
	s, err := decodeState(data)
	return s.tree.Size(), err
}

// splitHashes leaves out a last hash that is cut short.
func splitHashes(b []byte) []evidence.Hash {
	hashes := make([]evidence.Hash, len(b)/evidence.HashSize)
	for i := range hashes {
		hashes[i] = evidence.Hash(b[i*evidence.HashSize:])
	}
	return hashes
}
