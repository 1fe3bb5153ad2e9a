package node

import (
	"fmt"

	"github.com/sequencer/sequencer/core/consensus"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/core/snapshot"
	"github.com/sequencer/sequencer/core/wal"
)

// A Salvage derives the records after a snapshot from a WAL, with no cluster. It
// takes every entry as committed: the commit index on disk is behind what has
// been acknowledged.
type Salvage struct {
	node    Node // without a journal, a replica or callers
	env     salvageEnv
	entries []wal.Entry
}

// salvageEnv keeps the error with which a node would stop its process.
type salvageEnv struct {
	env.Env
	err error
}

func (e *salvageEnv) Stop(err error) { e.err = err }

// NewSalvage starts at a snapshot. The error is wal.ErrDamaged if the log lacks
// the entries that follow it.
func NewSalvage(e env.Env, app machine.App, image snapshot.Image, log wal.Recovered) (*Salvage, error) {
	from, err := decodeImage(app, image)
	if err != nil {
		return nil, err
	}
	if log.Base.Index > from.at.Index {
		return nil, fmt.Errorf("%w: it starts after index %d, but the snapshot ends at %d", wal.ErrDamaged, log.Base.Index, from.at.Index)
	}
	s := &Salvage{env: salvageEnv{Env: e}, entries: consensus.Proposals(log, from.at)}
	s.node.env, s.node.state = &s.env, from.state
	return s, nil
}

// Next returns the next records, or none at the end. An error follows the records
// that come with it, and is the end.
func (s *Salvage) Next() (frames record.Frames, err error) {
	for len(frames) == 0 && len(s.entries) > 0 && s.env.err == nil {
		s.node.derive(s.entries[0].Term, s.entries[0].Data)
		frames, s.node.frames, s.entries = s.node.frames, nil, s.entries[1:]
	}
	return frames, s.env.err
}
