package signer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/gateways/internal/feed"
	"github.com/sequencer/sequencer/internal/diskio"
	"github.com/sequencer/sequencer/transport/wire"
)

// errBeyondRepair says that retrying will not help.
var errBeyondRepair = errors.New("the signer's hashes are damaged")

// A tileID names width hashes of a row, from a multiple of 2^tileHeight on.
type tileID struct {
	row   int
	first uint64
	width int
}

// A tile is a run of a row's hashes, and then each level of nodes above them.
type tile struct {
	levels [][]evidence.Hash
	peaks  []evidence.Hash
}

func newTile(hashes []evidence.Hash, height int) *tile {
	t := &tile{levels: make([][]evidence.Hash, height+1)}
	for level := range t.levels {
		t.levels[level] = make([]evidence.Hash, 0, len(hashes)>>level)
	}
	var tree evidence.Tree
	keep := func(n evidence.Node, h evidence.Hash) { t.levels[n.Level] = append(t.levels[n.Level], h) }
	for _, h := range hashes {
		tree.Append(h, keep)
	}
	t.peaks = tree.Peaks()
	return t
}

// tiles looks up the nodes of the committed tree. It believes a tile only once it
// hashes to nodes that are known already, which in the end are the state's.
type tiles struct {
	env       env.Env
	store     *store
	history   *feed.History
	pageBytes int
	cache     *memo[tileID, *tile]
	repairs   uint64
}

// compute calls fn once to learn which nodes it needs, and again with them.
func (ts *tiles) compute(fn func(evidence.Nodes), done func(error)) {
	found := map[evidence.Node]evidence.Hash{}
	var steps []diskio.Step
	for _, n := range evidence.Needs(fn) {
		steps = append(steps, func(done func(error)) {
			ts.node(n, func(h evidence.Hash, err error) {
				found[n] = h
				done(err)
			})
		})
	}
	diskio.Run(func(err error) {
		if err == nil {
			fn(func(n evidence.Node) evidence.Hash { return found[n] })
		}
		done(err)
	}, steps...)
}

func (ts *tiles) node(n evidence.Node, done func(evidence.Hash, error)) {
	committed := &ts.store.committed
	if h, ok := committed.tree.Peak(n); ok {
		done(h, nil)
		return
	}
	height := committed.tileHeight
	row, level := n.Level/height, n.Level%height
	id := tileID{row: row, first: n.Index << level >> height << height}
	id.width = int(min(1<<height, ts.store.rowLength(row)-id.first))
	ts.cache.get(id, func(done func(*tile, error)) { ts.load(id, done) }, func(t *tile, err error) {
		if err != nil {
			done(evidence.Hash{}, err)
			return
		}
		done(t.levels[level][n.Index-id.first>>level], nil)
	})
}

func (ts *tiles) load(id tileID, done func(*tile, error)) {
	height := ts.store.committed.tileHeight
	var peaks []evidence.Hash
	ts.compute(func(nodes evidence.Nodes) {
		peaks = nil
		for level := range height + 1 {
			if id.width>>level&1 == 1 {
				peaks = append(peaks, nodes(evidence.Node{Level: id.row*height + level, Index: (id.first+uint64(id.width))>>level - 1}))
			}
		}
	}, func(err error) {
		if err != nil {
			done(nil, err)
			return
		}
		ts.try(id, id.row, peaks, nil, done)
	})
}

// try makes a tile from the row source, and failing that from each row below it,
// down to journalRow. readErr is why an earlier row, which may be intact, was not read.
func (ts *tiles) try(id tileID, source int, peaks []evidence.Hash, readErr error, done func(*tile, error)) {
	ts.gather(id, source, func(hashes []evidence.Hash, err error) {
		t := newTile(hashes, ts.store.committed.tileHeight)
		refusal, _ := errors.AsType[*wire.Refusal](err)
		switch {
		case err == nil && len(hashes) == id.width && slices.Equal(t.peaks, peaks):
			if source != id.row {
				ts.repair(id, hashes)
			}
			done(t, nil)
		case source != journalRow:
			ts.try(id, source-1, peaks, cmp.Or(readErr, err), done)
		case readErr != nil && err != nil:
			done(nil, fmt.Errorf("cannot read the hashes, nor rebuild them from the records: %w", readErr))
		case refusal != nil && refusal.Code == wire.CodeTrimmed:
			done(nil, fmt.Errorf("%w in %s, and their records are trimmed: copy that file from another signer", errBeyondRepair, ts.store.rowPath(id.row)))
		default:
			if err == nil {
				ts.history.Distrust()
			}
			done(nil, fmt.Errorf("%s is damaged, and no source has given the records to rebuild it", ts.store.rowPath(id.row)))
		}
	})
}

// journalRow stands for the records themselves, below row 0.
const journalRow = -1

// gather computes the hashes of a tile from those of the row source. It returns
// too few if that row is cut short.
func (ts *tiles) gather(id tileID, source int, done func([]evidence.Hash, error)) {
	climb := (id.row - max(source, 0)) * ts.store.committed.tileHeight
	start, count := id.first<<climb, uint64(id.width)<<climb
	var group evidence.Tree // of those that make up the next hash
	var hashes []evidence.Hash
	var seen uint64
	var accept func([]evidence.Hash, error)
	more := func() { ts.readRow(source, start+seen, count-seen, accept) }
	accept = func(read []evidence.Hash, err error) {
		for _, h := range read {
			if group.Append(h, nil); group.Size() == 1<<climb {
				hashes, group = append(hashes, group.Peaks()...), evidence.Tree{}
			}
		}
		if seen += uint64(len(read)); err != nil || len(read) == 0 || seen == count {
			done(hashes, err)
			return
		}
		more()
	}
	more()
}

// readRow returns up to count hashes from index on.
func (ts *tiles) readRow(row int, index, count uint64, done func([]evidence.Hash, error)) {
	if row != journalRow {
		ts.store.read(row, index, int(min(count, 1<<maxTileHeight)), done)
		return
	}
	ts.history.Fetch(ts.store.committed.cluster, index+1, ts.pageBytes, func(frames record.Frames, refusal *wire.Refusal) {
		if refusal != nil {
			done(nil, refusal)
			return
		}
		var leaves []evidence.Hash
		for f := range frames.All() {
			if uint64(len(leaves)) < count {
				leaves = append(leaves, evidence.LeafHash(f.Raw()))
			}
		}
		done(leaves, nil)
	})
}

func (ts *tiles) repair(id tileID, hashes []evidence.Hash) {
	probeRepaired.Hit(ts.env)
	ts.repairs++
	ts.env.Log().Warn("rebuilt damaged hashes", "file", ts.store.rowPath(id.row), "index", id.first)
	var data []byte
	for _, h := range hashes {
		data = append(data, h[:]...)
	}
	ts.store.write(id.row, id.first, data)(func(err error) {
		if errors.Is(err, diskio.ErrSync) { // after any other, the tile is just rebuilt again
			ts.env.Stop(fmt.Errorf("%s: %w", ts.store.rowPath(id.row), err))
		}
	})
}
