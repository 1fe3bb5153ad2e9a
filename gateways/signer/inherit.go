package signer

import (
	"fmt"
	"math/bits"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/transport"
)

// inherit hands the tree of Config.FormerCluster over to the cluster that was
// restored from it. It keeps the hashes of the records that the restored journal
// has trimmed, which could not be had in any other way, and drops the rest.
func (s *Signer) inherit(done func(error)) {
	f := transport.NewFollowerFromOldest(s.env, s.config.Source)
	var accept func(transport.Page, error)
	accept = func(page transport.Page, err error) {
		switch {
		case err != nil:
			env.After(s.env, s.config.Source.PollWait, func() { f.Next(accept) })
		case len(page.Frames) == 0 && (page.Stale || page.Last >= page.First && page.Last > 0):
			f.Next(accept)
		case len(page.Frames) == 0:
			f.Close()
			s.cutBack(page.Last, nil, done)
		default:
			f.Close()
			oldest := record.Frame(page.Frames[:record.FrameSize(page.Frames)])
			s.cutBack(oldest.Seq()-1, oldest.Raw(), done)
		}
	}
	f.Next(accept)
}

// cutBack commits the tree of the first size records under the new cluster's id.
// next, unless it is nil, is the record after them in the restored journal.
func (s *Signer) cutBack(size uint64, next []byte, done func(error)) {
	former := &s.store.committed
	if former.tree.Size() < size {
		done(fmt.Errorf("%s has the hashes of %d records, and the restored journal starts at seq %d", s.config.Dir, former.tree.Size(), size+1))
		return
	}
	var peaks []evidence.Hash
	var parted bool
	s.tiles.compute(func(nodes evidence.Nodes) {
		peaks = nil
		for rest := size; rest > 0; rest &= rest - 1 {
			level := bits.TrailingZeros64(rest)
			peaks = append(peaks, nodes(evidence.Node{Level: level, Index: rest>>level - 1}))
		}
		parted = size > 0 && next != nil && size < former.tree.Size() && nodes.Leaf(size+1) != evidence.LeafHash(next)
	}, func(err error) {
		cut := state{cluster: s.config.Source.Cluster, tileHeight: former.tileHeight}
		if err == nil && parted {
			err = fmt.Errorf("the restored journal starts at seq %d, and by then is no longer that of cluster %q", size+1, former.cluster)
		}
		if err == nil {
			cut.tree, err = evidence.TreeOf(size, peaks)
		}
		if err != nil {
			done(err)
			return
		}
		s.tiles.cache = newMemo[tileID, *tile](s.config.Limits.CachedTiles)
		s.store.save(cut)(done)
	})
}
