package consensus

import (
	"encoding/binary"

	"go.etcd.io/raft/v3"
)

// reader holds linearizable reads until it is safe to serve them. Those that
// arrive in one turn share a round of heartbeats, and never join an earlier one:
// replies that left before a read began say nothing about who leads now.
type reader struct {
	unasked   []func()
	rounds    []readRound // oldest first
	lastRound uint64
}

type readRound struct {
	id    uint64
	index uint64 // zero until a quorum has confirmed this leader
	reads []func()
}

// Read calls serve once this leader has applied everything that was committed
// before now. If it loses the lead first, serve is never called.
func (r *Replica) Read(serve func()) {
	r.unasked = append(r.unasked, serve)
	r.flusher.Request()
}

func (r *Replica) dropReads() { r.unasked, r.rounds = nil, nil }

// askAgain starts the waiting reads over, for a change of members: raft confirms a
// round only on a response, and a leader that is left alone gets none.
func (r *Replica) askAgain() {
	for _, round := range r.rounds {
		r.unasked = append(r.unasked, round.reads...)
	}
	r.rounds = nil
}

func (r *Replica) confirmReads(states []raft.ReadState) {
	for _, state := range states {
		id := binary.LittleEndian.Uint64(state.RequestCtx)
		for i := range r.rounds {
			if r.rounds[i].id == id {
				r.rounds[i].index = state.Index
			}
		}
	}
}

// serveReads runs when raft has nothing more to report, so the role is current.
func (r *Replica) serveReads() {
	for len(r.rounds) > 0 && r.rounds[0].index != 0 && r.rounds[0].index <= r.applied.Index {
		reads := r.rounds[0].reads
		r.rounds = shift(r.rounds)
		for _, serve := range reads {
			serve()
		}
	}
	if len(r.unasked) == 0 {
		return
	}
	if !r.Established() {
		probeReadHeld.Hit(r.env)
		return
	}
	probeReadAsked.Hit(r.env)
	r.lastRound++
	r.rounds = append(r.rounds, readRound{id: r.lastRound, reads: r.unasked})
	r.unasked = nil
	r.raft.ReadIndex(binary.LittleEndian.AppendUint64(nil, r.lastRound))
	r.flusher.Request()
}
