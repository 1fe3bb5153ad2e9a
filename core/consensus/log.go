package consensus

import (
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/sequencer/sequencer/core/wal"
	"github.com/sequencer/sequencer/transport/wire"
)

// memoryLog holds the entries after base. Snapshots keep it short, so the WAL is
// read only at a restart.
type memoryLog struct {
	base    wal.Mark
	entries []*pb.Entry
}

// entryCost is roughly the memory that an entry takes.
func entryCost(e *pb.Entry) int {
	const overhead = 160
	return overhead + len(e.Data)
}

// newEntry makes an entry and its fields in one allocation.
func newEntry(index, term uint64, kind uint8, data []byte) *pb.Entry {
	e := &struct {
		pb.Entry
		index, term uint64
		kind        pb.EntryType
	}{index: index, term: term, kind: pb.EntryType(kind)}
	e.Index, e.Term, e.Type, e.Data = &e.index, &e.term, &e.kind, data
	return &e.Entry
}

func (l *memoryLog) last() uint64 { return l.base.Index + uint64(len(l.entries)) }

func (l *memoryLog) term(index uint64) (uint64, error) {
	switch {
	case index < l.base.Index:
		return 0, raft.ErrCompacted
	case index == l.base.Index:
		return l.base.Term, nil
	case index > l.last():
		return 0, raft.ErrUnavailable
	}
	return l.entries[index-l.base.Index-1].GetTerm(), nil
}

// append adds entries, which replace those at and after the first one's index.
func (l *memoryLog) append(entries []*pb.Entry) {
	if keep := int(entries[0].GetIndex() - l.base.Index - 1); keep < len(l.entries) {
		l.entries = l.entries[:keep:keep] // raft may still hold the replaced ones
	}
	l.entries = append(l.entries, entries...)
}

// compact drops the entries up to through, except the newest keepBytes of them.
func (l *memoryLog) compact(through uint64, keepBytes int) {
	drop := int(through - l.base.Index)
	for ; drop > 0 && entryCost(l.entries[drop-1]) <= keepBytes; drop-- {
		keepBytes -= entryCost(l.entries[drop-1])
	}
	if drop > 0 {
		l.base = wal.Mark{Index: l.entries[drop-1].GetIndex(), Term: l.entries[drop-1].GetTerm()}
		l.entries = slices.Clone(l.entries[drop:])
	}
}

// raftStorage shows a Replica to raft.
type raftStorage struct{ *Replica }

func (s raftStorage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	state := s.state
	return &pb.HardState{Term: &state.Term, Vote: &state.Vote, Commit: &state.Commit}, confState(s.members), nil
}

func (s raftStorage) FirstIndex() (uint64, error)       { return s.log.base.Index + 1, nil }
func (s raftStorage) LastIndex() (uint64, error)        { return s.log.last(), nil }
func (s raftStorage) Term(index uint64) (uint64, error) { return s.log.term(index) }

func (s raftStorage) Entries(lo, hi, maxBytes uint64) ([]*pb.Entry, error) {
	if lo <= s.log.base.Index {
		return nil, raft.ErrCompacted
	}
	entries := s.log.entries[lo-s.log.base.Index-1 : hi-s.log.base.Index-1]
	size := uint64(0)
	for i, e := range entries {
		if size += uint64(entryHeaderBytes + len(e.Data)); size > maxBytes && i > 0 {
			return entries[:i:i], nil
		}
	}
	return slices.Clip(entries), nil
}

// Snapshot only names the snapshot: the follower fetches it. One that is older
// than the membership is no use, since a newcomer must find itself in it.
func (s raftStorage) Snapshot() (*pb.Snapshot, error) {
	if s.snapshot.Index < s.members.Index {
		s.host.NeedSnapshot()
		return nil, raft.ErrSnapshotTemporarilyUnavailable
	}
	return raftSnapshot(s.snapshot, s.members), nil
}

func raftSnapshot(at wal.Mark, members wire.Membership) *pb.Snapshot {
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: &at.Index, Term: &at.Term, ConfState: confState(members)}}
}

func confState(members wire.Membership) *pb.ConfState {
	state := &pb.ConfState{AutoLeave: new(false)}
	for _, m := range members.Members {
		switch id := raftID(m.ID, m.Incarnation); {
		case m.Voter:
			state.Voters = append(state.Voters, id)
		case m.Incarnation != 0:
			state.Learners = append(state.Learners, id)
		}
	}
	return state
}
