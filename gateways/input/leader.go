package input

import (
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport/wire"
)

// A leaderSearch finds the leader for native callers as they arrive. It asks the
// gateway's own client for the members, which only the leader gives, and so
// keeps no opinion that could go stale. Callers that arrive meanwhile share it.
type leaderSearch struct {
	gateway  *Gateway
	waiting  []func(env.Addr)
	asking   bool
	patience env.Timer
}

func (s *leaderSearch) init(g *Gateway) { s.gateway, s.patience = g, g.env.NewTimer(s.answer) }

// find calls found with the leader, or after Limits.LeaderWait with the best guess.
func (s *leaderSearch) find(found func(env.Addr)) {
	limits := &s.gateway.config.Limits
	if s.waiting = append(s.waiting, found); len(s.waiting) == 1 {
		s.patience.Reset(limits.LeaderWait)
	}
	if !s.asking {
		s.asking = true
		s.gateway.cluster.Members(limits.RequestTimeout, func(wire.Membership, error) {
			s.asking = false
			s.answer()
		})
	}
}

func (s *leaderSearch) answer() {
	waiting := s.waiting
	s.waiting = nil
	s.patience.Stop()
	for _, found := range waiting {
		found(s.gateway.cluster.Addr())
	}
}
