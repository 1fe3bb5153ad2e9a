package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/sequencer/sequencer/internal/load"
)

// A system is the sequencer or a peer.
type system struct {
	name, title string
	leavesOut   string // that the sequencer does
	program     string // a peer's package
	variant     string
	// embedded says that writes start in the leader's process.
	embedded bool
	// minInflight leaves out the loads that make no sense for it.
	minInflight int
	// openLoop, failover and catchUp say which other comparisons it is in.
	openLoop, failover, catchUp bool
}

var (
	sequencer = system{name: "sequencer", title: "**sequencer**", leavesOut: "nothing", openLoop: true, failover: true, catchUp: true}
	peers     = []system{
		{name: "nats", title: "NATS JetStream, R3, sync always, message IDs", leavesOut: "a state machine",
			program: "./peers/nats", openLoop: true, failover: true, catchUp: true},
		{name: "nats-fast", title: "NATS JetStream, the same with fast batches", leavesOut: "a state machine, deduplication, a receipt for each input",
			program: "./peers/nats", variant: "fast", minInflight: 2},
		{name: "etcd", title: "etcd Put", leavesOut: "deduplication (and it keeps an index)", program: "./peers/etcd", failover: true},
		{name: "hashicorp", title: "hashicorp/raft, raft-wal", leavesOut: "the client hop, deduplication, a journal",
			program: "./peers/hashicorp", embedded: true, openLoop: true},
		{name: "dragonboat", title: "dragonboat, Tan", leavesOut: "the client hop, deduplication, a journal",
			program: "./peers/dragonboat", embedded: true, openLoop: true},
	}
)

// A cluster is a system's three processes, with empty disks at first.
type cluster interface {
	load(ctx context.Context, p load.Plan) (load.Result, error)
	// outage kills the leader under one writer, and returns the milliseconds
	// without an acknowledgement.
	outage(ctx context.Context) (float64, error)
	// catchUp reads everything from the start, and returns the records per second.
	catchUp(ctx context.Context) (float64, error)
	// finish checks what can be checked of the loads so far.
	finish(ctx context.Context) error
	close()
}

func peerNames() (names []string) {
	for _, s := range peers {
		names = append(names, s.name)
	}
	return names
}

func (b *bench) chosenPeers() []system {
	return slices.DeleteFunc(slices.Clone(peers), func(s system) bool { return !slices.Contains(b.peers, s.name) })
}

// systems returns the sequencer, and then the chosen peers that take part.
func (b *bench) systems(takesPart func(system) bool) []system {
	return slices.DeleteFunc(append([]system{sequencer}, b.chosenPeers()...), func(s system) bool { return !takesPart(s) })
}

// alternate gives each system in turn a new cluster, round after round, so that a
// change in the machine's mood falls on all alike.
func (b *bench) alternate(ctx context.Context, systems []system, measure func(i int, c cluster) error) error {
	for range b.rounds {
		for i, s := range systems {
			if err := b.withCluster(ctx, s, func(c cluster) error { return measure(i, c) }); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
	}
	return nil
}

func (b *bench) withCluster(ctx context.Context, s system, measure func(cluster) error) (err error) {
	var c cluster
	if s == sequencer {
		c, err = b.startOurs(ctx, "log", 3)
	} else {
		c, err = b.startPeer(ctx, s)
	}
	if err != nil {
		return err
	}
	defer c.close()
	if err := measure(c); err != nil {
		return err
	}
	return c.finish(ctx)
}
