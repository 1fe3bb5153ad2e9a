// Package peer is how the benchmark drives another system. Each peer is a program
// that plays a node or a client: it reads a Config and then Commands from stdin,
// as JSON, answers each on stdout, and exits when stdin closes. It imports only
// internal/load.
package peer

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/sequencer/sequencer/internal/load"
)

// Nodes is the size of every peer's cluster.
const Nodes = 3

// Config tells a process its part.
type Config struct {
	// Node is which node to be or, for a Client, which to connect to.
	Node   int
	Client bool
	// Variant picks between a peer's ways of writing.
	Variant string
	Dir     string
	// The addresses at which the nodes serve each other and clients.
	PeerAddrs, ClientAddrs [Nodes]string
}

// Op is what a Command asks for.
type Op string

// The things that a process can be asked.
const (
	OpLeading Op = "leading" // does this node lead?
	OpLoad    Op = "load"    // run the plan
	OpRetry   Op = "retry"   // run the plan, retrying each write until it succeeds
	OpCatchUp Op = "catchup" // read everything that was written
)

// Command is one request to a process.
type Command struct {
	Op   Op
	Plan load.Plan
}

// Reply answers a Config or a Command.
type Reply struct {
	Leading bool
	Result  load.Result
	// RecordsPerSecond answers OpCatchUp.
	RecordsPerSecond float64
}

// Process is a running node or client. It sets the fields that apply to it.
type Process struct {
	Leading func() bool
	// Target's requests may be used until ctx ends.
	Target func(ctx context.Context, p load.Plan) (load.Target, error)
	// Write makes one attempt at the n-th write.
	Write   func(ctx context.Context, n uint64, payload []byte) error
	CatchUp func(ctx context.Context) (records uint64, err error)
}

// Main is the whole of a peer's main function.
func Main(start func(Config) (Process, error)) {
	fmt.Fprintln(os.Stderr, serve(start))
	os.Exit(1)
}

// serve returns only if something fails.
func serve(start func(Config) (Process, error)) error {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	os.Stdout = os.Stderr // for libraries that print
	var config Config
	if err := in.Decode(&config); err != nil {
		return err
	}
	commands := make(chan Command)
	go func() {
		for c := (Command{}); in.Decode(&c) == nil; {
			commands <- c
		}
		os.Exit(0) // also in the middle of a command, so that nothing outlives the benchmark
	}()
	p, err := start(config)
	for reply := (Reply{}); err == nil; reply, err = p.handle(<-commands) {
		if err := out.Encode(reply); err != nil {
			return err
		}
	}
	return err
}

func (p Process) handle(c Command) (Reply, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	switch c.Op {
	case OpLeading:
		return Reply{Leading: p.Leading()}, nil
	case OpLoad:
		target, err := p.Target(ctx, c.Plan)
		if err != nil {
			return Reply{}, err
		}
		return Reply{Result: load.Run(ctx, c.Plan, target)}, nil
	case OpRetry:
		return Reply{Result: load.Run(ctx, c.Plan, p.retrying(ctx, load.Payload(c.Plan.Size)))}, nil
	case OpCatchUp:
		began := time.Now()
		records, err := p.CatchUp(ctx)
		return Reply{RecordsPerSecond: float64(records) / time.Since(began).Seconds()}, err
	}
	return Reply{}, fmt.Errorf("unknown command %q", c.Op)
}

// retrying gives up on each attempt early, so that an outage is as long as the
// cluster makes it, and not as long as its client's timeouts.
func (p Process) retrying(ctx context.Context, payload []byte) load.Target {
	const patience, pause = 50 * time.Millisecond, 2 * time.Millisecond
	return load.Blocking(func(n uint64) (err error) {
		for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(pause) {
			attempt, cancel := context.WithTimeout(ctx, patience)
			err = p.Write(attempt, n, payload)
			if cancel(); err == nil {
				break
			}
		}
		return err
	})
}

// InOrder is the Target for a system that returns futures and completes them in
// order. One goroutine waits for them all, which is cheaper than one for each.
func InOrder[F any](ctx context.Context, p load.Plan, start func(payload []byte) (F, error), wait func(F) error) load.Target {
	type pending struct {
		future F
		done   func(error)
	}
	queue, payload := make(chan pending, p.Inflight), load.Payload(p.Size)
	context.AfterFunc(ctx, func() { close(queue) })
	go func() {
		for next := range queue {
			next.done(wait(next.future))
		}
	}()
	return func(done func(error)) func(uint64) {
		return func(n uint64) {
			// These systems keep the slice.
			future, err := start(load.Stamp(append([]byte(nil), payload...), n))
			if err != nil {
				done(err)
				return
			}
			queue <- pending{future, done}
		}
	}
}
