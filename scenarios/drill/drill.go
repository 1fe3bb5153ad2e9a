//sim:real a drill drives the simulator from outside, and Wayward reads the clock on purpose

// Package drill holds the acceptance drills. Each is a test that is written once,
// against Cluster, and runs twice: in the simulator on any seed, and against the
// compiled programs as separate processes.
//
// It is for tests only, and may import anything of this module.
package drill

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/evidence"
)

// A Drill starts the clusters that it needs, and fails t if they misbehave.
type Drill struct {
	Name string
	Run  func(t *testing.T, start Starter)
}

// All returns the drills.
func All() []Drill {
	return []Drill{
		{"replay", replay},
		{"failover", failover},
		{"proofs", proving},
		{"output-restart", outputRestart},
		{"zone-loss", zoneLoss},
	}
}

// Spec describes a cluster.
type Spec struct {
	App machine.App
	// Zones has the zone of each node. Only the simulator puts distance between them.
	Zones []string
	// How many gateways of each kind to start. The signers share one key.
	Inputs, Outputs, Signers int
}

// A Starter returns a running cluster, which ends with the test. It may not have
// a leader yet.
type Starter func(t *testing.T, spec Spec) Cluster

// Kind is a kind of process.
type Kind string

// The kinds of process.
const (
	Node   Kind = "node"
	Input  Kind = "input"
	Output Kind = "output"
	Signer Kind = "signer"
)

// Cluster is a cluster, and one client process whose loop the drill borrows. A
// process is named by its address, which it keeps through restarts. A method that
// cannot do its job fails the test.
type Cluster interface {
	// Addrs lists the processes of a kind. Node 1 comes first.
	Addrs(Kind) []env.Addr
	// Verifier has the cluster's id and the signers' public key.
	Verifier() evidence.Verifier
	// Rand is for the drill's own choices.
	Rand() *rand.Rand

	// Do runs fn on the client's loop, and waits for it to return.
	Do(fn func(env.Env))
	// Await lets time pass until done, which it asks on the client's loop.
	Await(what string, done func() bool)
	// Sleep lets time pass.
	Sleep(time.Duration)

	// Kill ends a process at once, as SIGKILL does, and Start starts it again.
	Kill(env.Addr)
	Start(env.Addr)
	// Pause freezes a process, as SIGSTOP does. It falls silent, and its
	// connections stay open.
	Pause(env.Addr)
	Resume(env.Addr)

	// Journal reads a node's journal from its disk, whether or not it is running.
	Journal(node env.Addr) record.Frames
	// Replay runs a stopped node's journal through a fresh state machine, and
	// returns the first difference.
	Replay(node env.Addr) error
}
