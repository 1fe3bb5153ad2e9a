package kv

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/sequencer/sequencer/internal/flat"
)

// A snapshot is a version byte and then blocks, the last of them empty. A block
// is its length in four little-endian bytes, and whole entries with their timers.
const (
	snapshotVersion = 1
	blockHeader     = 4
	blockTarget     = 64 << 10
	maxBlock        = blockTarget + MaxKeyBytes + MaxValueBytes + 64
)

// Snapshot takes constant time: the clone shares the tree's nodes, and later
// writes copy those that they touch.
func (s *store) Snapshot() func(io.Writer) error {
	tree := s.tree.Clone()
	return func(w io.Writer) error {
		_, err := w.Write([]byte{snapshotVersion})
		block := make([]byte, blockHeader, 512)
		flush := func() {
			binary.LittleEndian.PutUint32(block, uint32(len(block)-blockHeader))
			if err == nil {
				_, err = w.Write(block)
			}
			block = block[:blockHeader]
		}
		tree.Ascend(func(e entry) bool {
			if block = flat.AppendUint(e.append(block), e.timer); len(block) >= blockTarget {
				flush()
			}
			return err == nil
		})
		if len(block) > blockHeader {
			flush()
		}
		flush()
		return err
	}
}

func (s *store) Restore(r io.Reader) error {
	if err := s.restore(r); err != nil {
		return fmt.Errorf("kv snapshot: %w", err)
	}
	return nil
}

func (s *store) restore(r io.Reader) error {
	var header [blockHeader]byte
	if _, err := io.ReadFull(r, header[:1]); err != nil {
		return err
	}
	if header[0] != snapshotVersion {
		return fmt.Errorf("it has version %d, and this program reads version %d", header[0], snapshotVersion)
	}
	var block []byte
	for {
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return err
		}
		size := binary.LittleEndian.Uint32(header[:])
		if size == 0 {
			return nil
		}
		if size > maxBlock {
			return fmt.Errorf("impossible block length %d", size)
		}
		block = slices.Grow(block[:0], int(size))[:size]
		if _, err := io.ReadFull(r, block); err != nil {
			return err
		}
		for in := flat.NewReader(block); in.Len() > 0; {
			e := readEntry(&in)
			e.list, e.timer = slices.Clone(e.list), in.Uint()
			if err := in.Err(); err != nil {
				return err
			}
			s.set(e.key, e)
		}
	}
}
