// Package realnet runs code written against package env on a real machine:
// files, timers, UDP, and connections carried by gRPC streams.
//
// A [Host] is one network address. It serves gRPC, HTTP and WebSocket on a
// single port, and runs any number of processes, each on a goroutine of its own.
// For one process and nothing else, [Run] is all that a program needs.
//
// The package only moves bytes: it never retries, batches or times out on a
// process's behalf, since the simulator would not see that logic. It imports
// core/env and realnet/trust, and knows nothing of the sequencer.
package realnet

import (
	"context"

	"github.com/sequencer/sequencer/core/env"
)

// MaxMessage is the size limit of a message on a connection.
const MaxMessage = 16 << 20

// Run runs one process on a host of its own, until the process stops or ctx
// ends. It returns what the process gave to Stop, or else the context's error.
func Run(ctx context.Context, host HostConfig, process ProcessConfig, main func(env.Env)) error {
	h, err := NewHost(host)
	if err != nil {
		return err
	}
	defer h.Close()
	p, err := h.Start(process, main)
	if err != nil {
		return err
	}
	h.Serve()
	select {
	case <-p.Done():
		return p.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}
