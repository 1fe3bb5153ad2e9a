// Command hashicorp is hashicorp/raft on raft-wal as a peer, tuned for throughput.
// Writes start inside the leader's process, and its state machine does nothing.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"

	"github.com/sequencer/sequencer/bench/peer"
	"github.com/sequencer/sequencer/internal/load"
)

func main() { peer.Main(serve) }

func serve(c peer.Config) (none peer.Process, _ error) {
	config := raft.DefaultConfig()
	config.LocalID, config.LogLevel = raft.ServerID(fmt.Sprint(c.Node)), "ERROR"
	config.MaxAppendEntries, config.BatchApplyCh = 1024, true
	store, err := wal.Open(c.Dir)
	if err != nil {
		return none, err
	}
	cache, err := raft.NewLogCache(16384, store)
	if err != nil {
		return none, err
	}
	transport, err := raft.NewTCPTransport(c.PeerAddrs[c.Node], nil, 3, 10*time.Second, os.Stderr)
	if err != nil {
		return none, err
	}
	r, err := raft.NewRaft(config, nothing{}, cache, store, raft.NewInmemSnapshotStore(), transport)
	if err != nil {
		return none, err
	}
	var members raft.Configuration
	for i, addr := range c.PeerAddrs {
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(fmt.Sprint(i)), Address: raft.ServerAddress(addr)})
	}
	if c.Node == 0 {
		err = r.BootstrapCluster(members).Error()
	}
	return peer.Process{
		Leading: func() bool { return r.State() == raft.Leader },
		Target: func(ctx context.Context, p load.Plan) (load.Target, error) {
			apply := func(payload []byte) (raft.ApplyFuture, error) { return r.Apply(payload, 0), nil }
			return peer.InOrder(ctx, p, apply, raft.ApplyFuture.Error), nil
		},
	}, err
}

// nothing is a state machine without state, and its snapshot.
type nothing struct{}

func (nothing) Apply(*raft.Log) any                  { return nil }
func (nothing) ApplyBatch(logs []*raft.Log) []any    { return make([]any, len(logs)) }
func (nothing) Snapshot() (raft.FSMSnapshot, error)  { return nothing{}, nil }
func (nothing) Restore(r io.ReadCloser) error        { return r.Close() }
func (nothing) Persist(sink raft.SnapshotSink) error { return sink.Close() }
func (nothing) Release()                             {}
