// Package input is the input gateway: the process that stands between clients
// and nodes, and keeps malformed requests and bad signatures away from the log.
//
// It serves two protocols. The public API (package api) goes through the
// application's codec and into one session of the gateway's own. The native
// protocol (wire.ServiceClient) is passed through under the caller's name and in
// the caller's session, so that its requests are applied once and in order even
// as it moves between gateways.
//
// The gateway stores nothing. It is written against core/env, and imports
// core/admit, core/machine and transport.
package input

import (
	"errors"
	"time"

	"github.com/sequencer/sequencer/core/admit"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/api"
	"github.com/sequencer/sequencer/transport/wire"
)

// Gateway is a running input gateway. Its methods belong to its process's loop.
type Gateway struct {
	env    env.Env
	config Config
	rules  admit.Rules
	// cluster carries the public API's requests, and finds the leader for all.
	cluster  *transport.Client
	leader   leaderSearch
	streams  []*stream
	backlog  int // bytes in all outboxes
	bytes    int // of the requests in flight
	stats    Stats
	stopping bool
	stopped  bool
}

// Stats counts a gateway's work. Requests are those of the public API.
type Stats struct {
	Connections int
	InFlight    int // requests, queries and disconnect inputs
	// Since the start: requests by outcome, and native messages passed to a node.
	Accepted, Refused, Unknown, Forwarded uint64
}

// Start runs a gateway on e. c must be valid.
func Start(e env.Env, c Config) *Gateway {
	c.Limits = c.Limits.withDefaults()
	g := &Gateway{env: e, config: c}
	g.rules = admit.Rules{Cluster: c.Cluster, Check: c.App.Check, Keys: c.Keys, MaxRequestBytes: c.Limits.MaxRequestBytes}
	g.cluster = transport.NewClient(e, transport.Config{
		Seeds: c.Nodes, Cluster: c.Cluster, App: c.App.Name, Gateway: true, Limits: c.Limits.Transport,
	})
	g.leader.init(g)
	e.Listen(wire.ServiceClient, g.acceptProxy)
	e.Listen(api.ServiceSubmit, g.acceptSubmit)
	e.Listen(api.ServiceSubmitStream, g.acceptStream)
	e.Listen(api.ServiceQuery, g.acceptQuery)
	return g
}

// Stats returns the present counts.
func (g *Gateway) Stats() Stats { return g.stats }

// Ready asks the leader, and calls done with nil if it answers within timeout.
func (g *Gateway) Ready(timeout time.Duration, done func(error)) {
	g.cluster.Members(timeout, func(_ wire.Membership, err error) {
		if g.stopping {
			err = errors.New(reasonStopping)
		}
		done(err)
	})
}

// Shutdown refuses new work, ends the streams, gives the requests in flight
// Limits.DrainTimeout to finish, and stops the process.
func (g *Gateway) Shutdown() {
	g.stopping = true
	for _, s := range g.streams {
		s.end(api.Errorf(api.Code_CODE_UNAVAILABLE, reasonStopping))
	}
	env.After(g.env, g.config.Limits.DrainTimeout, g.stop)
	g.stopIfDrained()
}

const reasonStopping = "this gateway is shutting down"

func (g *Gateway) stopIfDrained() {
	if g.stopping && g.stats.InFlight == 0 {
		g.stop()
	}
}

func (g *Gateway) stop() {
	if !g.stopped {
		g.stopped = true
		// The timer lets the streams flush their last answers first.
		g.cluster.Close(func() { env.After(g.env, 0, func() { g.env.Stop(nil) }) })
	}
}

// refuseConnection says why a new connection cannot be served, if it cannot.
func (g *Gateway) refuseConnection() *wire.Refusal {
	if g.stopping {
		return wire.Refuse(wire.CodeUnavailable, reasonStopping)
	}
	if limit := g.config.Limits.MaxConnections; g.stats.Connections >= limit {
		return wire.Refuse(wire.CodeOverloaded, "this gateway has its limit of %d connections", limit)
	}
	return nil
}

// reserve makes room for one more request in flight, or says why there is none.
func (g *Gateway) reserve(bytes int) *api.Error {
	limits := &g.config.Limits
	if g.stopping {
		return api.Errorf(api.Code_CODE_UNAVAILABLE, reasonStopping)
	}
	if n := g.stats.InFlight; n >= limits.MaxInFlight || n > 0 && g.bytes+bytes > limits.MaxInFlightBytes {
		probeOverloaded.Hit(g.env)
		return api.Errorf(api.Code_CODE_OVERLOADED, "this gateway has too many requests in flight")
	}
	g.stats.InFlight++
	g.bytes += bytes
	return nil
}

func (g *Gateway) release(bytes int) {
	g.stats.InFlight--
	g.bytes -= bytes
	g.stopIfDrained()
}
