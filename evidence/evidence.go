// Package evidence makes and checks the proofs about a journal: clients'
// signatures on their inputs, signed checkpoints of one RFC 6962 tree over the
// raw records, inclusion and consistency proofs, and fraud proofs.
//
// The record with sequence number seq is the tree's leaf at index seq-1, so the
// size of a tree is also the last seq that it covers. Checkpoints are C2SP signed
// notes, which other transparency-log tools can read.
//
// The package does no I/O, and of this module it imports only core/record.
package evidence

import (
	"iter"

	"golang.org/x/mod/sumdb/tlog"
)

// Hash is a SHA-256 hash in the tree. In text and JSON it is base64.
type Hash = tlog.Hash

// HashSize is the length of a Hash.
const HashSize = tlog.HashSize

// MaxSize bounds the size of a tree, well inside what tlog's arithmetic takes.
const MaxSize = 1 << 60

// BlockSize is the number of records in a block.
const BlockSize = 1024

// Journal yields raw records in order. Each need only stay valid until the next.
// An error ends it.
type Journal = iter.Seq2[[]byte, error]

// LeafHash is the hash of a record's raw bytes.
func LeafHash(raw []byte) Hash { return tlog.RecordHash(raw) }
