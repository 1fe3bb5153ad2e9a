package node

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/sequencer/sequencer/core/consensus"
	"github.com/sequencer/sequencer/core/journal"
	"github.com/sequencer/sequencer/core/snapshot"
	"github.com/sequencer/sequencer/core/statefile"
	"github.com/sequencer/sequencer/core/wal"
)

// ErrBeyondRepair says that a node has lost data and has no peer to get it from.
var ErrBeyondRepair = errors.New("the only node of the cluster is damaged")

// boot reads the identity, the journal, the snapshot and the WAL, in that order.
func (n *Node) boot() {
	statefile.Load(n.env, IdentityFile, func(data []byte, err error) {
		var damage error
		switch {
		case errors.Is(err, statefile.ErrDamaged):
			damage, err = err, nil
		case errors.Is(err, fs.ErrNotExist):
			err = nil
		case err == nil:
			if n.identity, err = n.config.parseIdentity(data); n.identity.Incarnation == 0 && !n.identity.Restored {
				damage = errors.New("an earlier repair was cut short")
			}
		}
		if err != nil {
			n.fail(err)
			return
		}
		n.openJournal(func() { n.loadSnapshot(damage) })
	})
}

func (n *Node) openJournal(next func()) {
	options := journal.Options{
		SegmentBytes: n.limits.JournalSegmentBytes, CacheBytes: n.limits.JournalCacheBytes,
		ScrubInterval: n.limits.ScrubInterval, Damaged: n.recordDamaged,
	}
	journal.Open(n.env, JournalDir, options, func(j *journal.Journal, err error) {
		n.journal = j
		n.orFail("opening the journal", next)(err)
	})
}

func (n *Node) loadSnapshot(damage error) {
	snapshot.Load(n.env, SnapshotDir, func(image snapshot.Image, err error) {
		loaded := func(s *stored, err error) {
			switch {
			case n.identity.Restored && (errors.Is(err, snapshot.ErrDamaged) || err == nil && image == nil):
				n.fail(fmt.Errorf("%w: its restore did not finish, or its snapshot has been damaged since", ErrNotOurs))
			case errors.Is(err, snapshot.ErrDamaged):
				n.damaged(err, s)
			case err != nil:
				n.fail(fmt.Errorf("loading the snapshot: %w", err))
			case damage != nil:
				n.damaged(damage, s)
			case n.identity.Incarnation == 0:
				n.firstBoot(s)
			default:
				n.openWAL(s)
			}
		}
		if err != nil || image == nil {
			loaded(&stored{state: n.state}, err)
			return
		}
		n.decode(image, loaded)
	})
}

// firstBoot is for a directory that no node has used: an empty or a restored one.
func (n *Node) firstBoot(s *stored) {
	if s.members.Index != 0 || n.journal.Last().Seq > s.state.position.Seq {
		n.damaged(fmt.Errorf("the file %s is missing", IdentityFile), s)
		return
	}
	n.identity = n.newIdentity()
	n.createWAL(s)
}

// createWAL begins an incarnation.
func (n *Node) createWAL(s *stored) {
	wal.Create(n.env, WALDir, wal.Options{SegmentBytes: n.limits.WALSegmentBytes}, func(log *wal.Log, err error) {
		n.orFail("creating the WAL", func() {
			n.saveIdentity(n.identity, func() { n.run(s, log, wal.Recovered{}) })
		})(err)
	})
}

func (n *Node) openWAL(s *stored) {
	wal.Open(n.env, WALDir, wal.Options{SegmentBytes: n.limits.WALSegmentBytes}, func(log *wal.Log, r wal.Recovered, err error) {
		switch {
		case errors.Is(err, wal.ErrDamaged):
			n.damaged(err, s)
		case err != nil:
			n.fail(fmt.Errorf("opening the WAL: %w", err))
		case r.Base.Index > s.at.Index:
			log.Close()
			n.damaged(fmt.Errorf("the WAL starts after index %d, but the snapshot ends at %d", r.Base.Index, s.at.Index), s)
		default:
			n.run(s, log, r)
		}
	})
}

func (n *Node) run(s *stored, log *wal.Log, recovered wal.Recovered) {
	if len(s.members.Members) <= 1 && n.journal.Last().Seq < s.state.position.Seq {
		n.fail(fmt.Errorf("%w: its journal ends at seq %d, before its snapshot at %d; %s",
			ErrBeyondRepair, n.journal.Last().Seq, s.state.position.Seq, n.restoreHint()))
		return
	}
	n.adopt(s)
	if n.mesh == nil {
		n.listen()
	}
	config := consensus.Config{
		ID: n.config.ID, Incarnation: n.identity.Incarnation,
		Heartbeat: n.limits.Heartbeat, ElectionTimeout: n.limits.ElectionTimeout,
		MessageBytes: n.limits.BatchBytes, WindowBytes: n.limits.WindowBytes,
	}
	var err error
	from := consensus.Stored{WAL: log, Recovered: recovered, Snapshot: s.at, Members: s.members}
	if n.replica, err = consensus.Start(n.env, config, host{n}, n.mesh, from); err != nil {
		n.fail(err)
		return
	}
	n.mend()
	n.startFounding()
}

// damaged handles a node that may have lost a vote or an acknowledged entry. It
// takes a new incarnation, which has promised nothing, and touches no file until
// a leader enlists that: only then is a quorum known to have all the data.
func (n *Node) damaged(cause error, s *stored) {
	probeDamaged.Hit(n.env)
	alone := len(n.config.Founders) == 1
	if s != nil && s.members.Index != 0 {
		// The WAL may have held the addition of others, but they would need our vote.
		alone = alone && len(s.members.Members) == 1
	}
	if alone {
		n.fail(fmt.Errorf("%w: %w; %s", ErrBeyondRepair, cause, n.restoreHint()))
		return
	}
	n.damage, n.identity = cause, n.newIdentity()
	n.identity.Rejoined = true
	n.listen()
	n.env.Log().Error("lost the log", "problem", n.problem())
}

// rejoin discards the damaged log. The journal holds only committed records, and stays.
func (n *Node) rejoin() {
	probeRejoined.Hit(n.env)
	n.damage = nil
	n.repairs++
	void := n.identity
	void.Incarnation = 0
	n.saveIdentity(void, func() {
		snapshot.Remove(n.env, SnapshotDir, n.orFail("removing the snapshot", func() {
			n.createWAL(&stored{state: n.state})
		}))
	})
}

func (n *Node) restoreHint() string {
	return `start a new cluster from this directory or from a backup with "seqctl restore"`
}
