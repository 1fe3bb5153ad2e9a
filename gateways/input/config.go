package input

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/sequencer/sequencer/core/admit"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

// Config describes an input gateway.
type Config struct {
	Cluster string
	App     machine.App
	// Nodes are the addresses of some members. The gateway learns the others.
	Nodes []env.Addr
	// Keys, if set, demands a signature on every input. Nodes take a gateway's
	// word that a signature is good, so it must be the registry that they have.
	Keys   admit.Verifier
	Limits Limits
}

// Validate names the first thing wrong with c.
func (c Config) Validate() error {
	switch {
	case c.Cluster == "":
		return errors.New("the input gateway needs the cluster's id")
	case len(c.Nodes) == 0:
		return errors.New("the input gateway needs the address of a node")
	case c.Limits.MaxRequestBytes < 0 || c.Limits.MaxRequestBytes > wire.MaxRequestBytes:
		return fmt.Errorf("the limit on a request must be from 1 to %d bytes", wire.MaxRequestBytes)
	}
	return nil
}

// Limits are timeouts and sizes. A zero field takes its value from DefaultLimits.
type Limits struct {
	// MaxRequestBytes bounds the inputs of one request together, after the codec.
	MaxRequestBytes int
	// MaxConnections bounds native connections, streams and unary calls together.
	MaxConnections int
	// MaxInFlight and MaxInFlightBytes bound the public API's unanswered requests.
	MaxInFlight, MaxInFlightBytes int
	// MaxBacklogBytes bounds what waits for room in the send buffers of all
	// connections. One connection may take a quarter of it.
	MaxBacklogBytes int

	// RequestTimeout is how long a request of the public API is retried.
	RequestTimeout time.Duration
	// LeaderWait is how long a native caller waits for the leader to be found.
	// Then it gets whichever node, which can at least tell its status.
	LeaderWait time.Duration
	// IdleTimeout is how long a native caller may be silent.
	IdleTimeout time.Duration
	// DrainTimeout is how long Shutdown waits for requests in flight.
	DrainTimeout time.Duration

	// Transport tunes the gateway's own connection to the leader.
	Transport transport.Limits
}

// DefaultLimits returns the limits for production.
func DefaultLimits() Limits { return Limits{}.withDefaults() }

func (l Limits) withDefaults() Limits {
	return Limits{
		MaxRequestBytes:  cmp.Or(l.MaxRequestBytes, wire.MaxRequestBytes),
		MaxConnections:   cmp.Or(l.MaxConnections, 1<<14),
		MaxInFlight:      cmp.Or(l.MaxInFlight, 1<<16),
		MaxInFlightBytes: cmp.Or(l.MaxInFlightBytes, 64<<20),
		MaxBacklogBytes:  cmp.Or(l.MaxBacklogBytes, 256<<20),
		RequestTimeout:   cmp.Or(l.RequestTimeout, 10*time.Second),
		LeaderWait:       cmp.Or(l.LeaderWait, 300*time.Millisecond),
		IdleTimeout:      cmp.Or(l.IdleTimeout, time.Minute),
		DrainTimeout:     cmp.Or(l.DrainTimeout, 2*time.Second),
		Transport:        l.Transport.WithDefaults(),
	}
}
