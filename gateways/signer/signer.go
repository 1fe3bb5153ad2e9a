// Package signer follows the journal, keeps its Merkle tree on disk, and serves
// checkpoints and proofs (api.ServiceCheckpoint, ServiceProof, ServiceConsistency).
//
// It signs on request. Signatures are deterministic, so every signer with the
// same key gives the same bytes for a block, whenever it is asked. What it signs is
// always a prefix of a tree that it has made durable first, and that tree only
// grows: this is why it never contradicts itself.
//
// The signer is written against core/env. It imports core/machine,
// core/statefile, evidence and transport.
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
	"github.com/sequencer/sequencer/gateways/internal/serve"
	"github.com/sequencer/sequencer/internal/diskio"
	"github.com/sequencer/sequencer/transport/api"
)

const (
	cachedCheckpoints = 64
	// maxUnhashed bounds the pages that wait for the one being hashed.
	maxUnhashed = 8
)

// Signer is a running signer. Its methods belong to its process's loop.
type Signer struct {
	env     env.Env
	config  Config
	server  *serve.Server
	store   store
	tiles   tiles
	history *feed.History
	tail    *feed.Tail // nil until the store is open

	// Records go from unhashed to hashed and added, and from there to the store.
	unhashed []record.Frames
	hashing  bool
	hashed   state
	added    rows

	commitTimer           env.Timer
	commitDue, committing bool
	diskTrouble           error

	waiters     []*waiter
	checkpoints *memo[extent, evidence.Checkpoint]
	signatures  uint64
}

// Status describes a signer. Its Seq is the last record that is committed.
type Status struct {
	feed.Status
	// Counts since the start.
	Signatures, Repairs uint64
}

// Start runs a signer on e. c must be valid.
func Start(e env.Env, c Config) *Signer {
	c.Limits, c.Dir, c.Source.Limits = c.Limits.withDefaults(), cmp.Or(c.Dir, "signer"), c.Source.WithDefaults()
	s := &Signer{
		env: e, config: c,
		server:      serve.NewServer(e, c.Limits.MaxCalls, 0),
		store:       store{env: e, dir: c.Dir, committed: state{tileHeight: c.Limits.TileHeight}},
		history:     feed.NewHistory(e, c.Source),
		checkpoints: newMemo[extent, evidence.Checkpoint](cachedCheckpoints),
	}
	s.tiles = tiles{env: e, store: &s.store, history: s.history, pageBytes: c.Source.PageBytes, cache: newMemo[tileID, *tile](c.Limits.CachedTiles)}
	s.commitTimer = e.NewTimer(s.commit)
	serve.Handle(s.server, api.ServiceCheckpoint, s.getCheckpoint)
	serve.Handle(s.server, api.ServiceProof, s.getProof)
	serve.Handle(s.server, api.ServiceConsistency, s.getConsistency)
	s.store.open(s.opened)
	return s
}

// Status returns the signer's present state.
func (s *Signer) Status() Status {
	status := Status{Signatures: s.signatures, Repairs: s.tiles.repairs}
	if s.tail == nil {
		if status.Problem = "reading the tree"; s.store.committed.cluster != "" && s.store.committed.cluster == s.config.FormerCluster {
			status.Problem = "waiting for a source of the restored cluster"
		}
		return status
	}
	if status.Status = s.tail.Status(s.store.committed.tree.Size()); s.diskTrouble != nil {
		status.Ready, status.Problem = false, "cannot store the tree: "+s.diskTrouble.Error()
	}
	return status
}

func (s *Signer) opened(err error) {
	source, own := s.config.Source, s.store.committed.cluster
	if err == nil && own != "" && source.Cluster != "" && source.Cluster != own {
		if own == s.config.FormerCluster {
			s.inherit(s.opened)
			return
		}
		err = fmt.Errorf("%s holds the tree of cluster %q, not %q: give this signer a new directory or, after a restore, name that as the former cluster",
			s.config.Dir, own, source.Cluster)
	}
	if err != nil {
		s.env.Stop(err)
		return
	}
	s.hashed, source.Cluster = s.store.committed, cmp.Or(own, source.Cluster)
	s.tail = feed.NewTail(s.env, source, s.hashed.position(), 0, s.accept)
	s.advance()
}

func (s *Signer) accept(_ uint64, frames record.Frames) {
	s.hashed.cluster = s.tail.Cluster
	if len(frames) > 0 {
		s.unhashed = append(s.unhashed, frames)
	}
	s.advance()
}

// advance starts whatever can start now.
func (s *Signer) advance() {
	s.release()
	limits := &s.config.Limits
	uncommitted := s.hashed.tree.Size() - s.store.committed.tree.Size()
	if !s.hashing && len(s.unhashed) > 0 && uncommitted < 2*limits.CommitRecords {
		s.hash()
	}
	s.tail.Pause(len(s.unhashed) >= maxUnhashed)
	switch {
	case s.committing || uncommitted == 0 && s.hashed.cluster == s.store.committed.cluster:
	case uncommitted >= limits.CommitRecords || slices.ContainsFunc(s.waiters, s.hasHashed):
		s.commit()
	case !s.commitDue:
		s.commitDue = true
		s.commitTimer.Reset(limits.CommitInterval)
	}
}

func (s *Signer) hash() {
	pages, next := s.unhashed, s.hashed
	s.unhashed, s.hashing = nil, true
	var added rows
	s.env.Offload(func() { added = next.extend(pages) }, func() {
		s.hashed, s.hashing = next, false
		for row, hashes := range added {
			s.added.add(row, hashes)
		}
		s.advance()
	})
}

// extend adds records to the tree, and returns the new hashes.
func (st *state) extend(pages []record.Frames) (added rows) {
	keep := func(n evidence.Node, h evidence.Hash) {
		if n.Level == 0 || n.Level >= st.tileHeight && n.Level%st.tileHeight == 0 {
			added.add(n.Level/st.tileHeight, h[:])
		}
	}
	for _, page := range pages {
		for f := range page.All() {
			st.tree.Append(evidence.LeafHash(f.Raw()), keep)
			st.runningHash = f.Position().Hash
		}
	}
	return added
}

func (s *Signer) commit() {
	next, added := s.hashed, s.added
	s.added, s.committing, s.commitDue = nil, true, false
	s.commitTimer.Stop()
	var attempt func()
	attempt = func() {
		s.store.commit(next, added, func(err error) {
			switch s.diskTrouble = err; {
			case errors.Is(err, diskio.ErrSync):
				s.env.Stop(fmt.Errorf("%s: %w", s.config.Dir, err))
			case err != nil:
				env.After(s.env, s.config.Limits.CommitInterval, attempt)
			default:
				s.committing = false
				s.advance()
			}
		})
	}
	attempt()
}

// A waiter is a call that needs the records up to seq to be committed.
type waiter struct {
	seq   uint64
	timer env.Timer
	ready func()
}

func (s *Signer) hasHashed(w *waiter) bool { return w.seq <= s.hashed.tree.Size() }

func (s *Signer) hasCommitted(seq uint64) bool {
	return s.tail != nil && s.store.committed.cluster != "" && seq <= s.store.committed.tree.Size()
}

// await calls ready, perhaps at once, when seq is committed, or fails the call.
func (s *Signer) await(conn *serve.Conn, seq uint64, ready func()) {
	if s.hasCommitted(seq) {
		ready()
		return
	}
	w := &waiter{seq: seq, ready: ready}
	w.timer = env.After(s.env, s.config.Limits.Wait, func() {
		s.waiters = slices.DeleteFunc(s.waiters, func(other *waiter) bool { return other == w })
		conn.Fail(s.lacks(seq))
	})
	if s.waiters = append(s.waiters, w); s.tail != nil {
		s.advance()
	}
}

func (s *Signer) release() {
	var ready []*waiter
	s.waiters = slices.DeleteFunc(s.waiters, func(w *waiter) bool {
		if s.hasCommitted(w.seq) {
			ready = append(ready, w)
		}
		return s.hasCommitted(w.seq)
	})
	for _, w := range ready {
		w.timer.Stop()
		w.ready()
	}
}

func (s *Signer) lacks(seq uint64) *api.Error {
	switch status := s.Status(); {
	case !status.Ready:
		return api.Errorf(api.Code_CODE_UNAVAILABLE, "this signer has %d records, and is not ready: %s", status.Seq, status.Problem)
	case seq > s.tail.Last:
		return api.Errorf(api.Code_CODE_NOT_FOUND, "this needs seq %d, and the journal ends at seq %d", seq, s.tail.Last)
	default:
		return api.Errorf(api.Code_CODE_UNAVAILABLE, "this signer has %d records so far, and this needs %d", status.Seq, seq)
	}
}
