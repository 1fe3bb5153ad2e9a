// Command dragonboat is dragonboat on its Tan log as a peer. Writes start inside
// the leader's process, without a session, and its state machine does nothing.
package main

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/lni/dragonboat/v4"
	"github.com/lni/dragonboat/v4/config"
	"github.com/lni/dragonboat/v4/plugin/tan"
	"github.com/lni/dragonboat/v4/statemachine"

	"github.com/sequencer/sequencer/bench/peer"
	"github.com/sequencer/sequencer/internal/load"
)

const shard = 1

func main() { peer.Main(serve) }

func serve(c peer.Config) (peer.Process, error) {
	host, err := dragonboat.NewNodeHost(config.NodeHostConfig{NodeHostDir: c.Dir, RTTMillisecond: 100,
		RaftAddress: c.PeerAddrs[c.Node], Expert: config.ExpertConfig{LogDBFactory: tan.Factory}})
	if err != nil {
		return peer.Process{}, err
	}
	self, members := uint64(c.Node+1), map[uint64]dragonboat.Target{}
	for i, addr := range c.PeerAddrs {
		members[uint64(i+1)] = addr
	}
	err = host.StartReplica(members, false, func(uint64, uint64) statemachine.IStateMachine { return nothing{} },
		config.Config{ShardID: shard, ReplicaID: self, ElectionRTT: 10, HeartbeatRTT: 1, CheckQuorum: true})
	session := host.GetNoOPSession(shard)
	propose := func(payload []byte) (*dragonboat.RequestState, error) {
		for ; ; time.Sleep(100 * time.Microsecond) {
			if request, err := host.Propose(session, payload, 30*time.Second); !errors.Is(err, dragonboat.ErrSystemBusy) {
				return request, err
			}
		}
	}
	return peer.Process{
		Leading: func() bool {
			leader, _, known, err := host.GetLeaderID(shard)
			return err == nil && known && leader == self
		},
		Target: func(ctx context.Context, p load.Plan) (load.Target, error) {
			return peer.InOrder(ctx, p, propose, wait), nil
		},
	}, err
}

func wait(request *dragonboat.RequestState) error {
	defer request.Release()
	if result := <-request.AppliedC(); !result.Completed() {
		return errors.New("the proposal was dropped or timed out")
	}
	return nil
}

// nothing is a state machine without state.
type nothing struct{}

func (nothing) Update(statemachine.Entry) (statemachine.Result, error) {
	return statemachine.Result{}, nil
}
func (nothing) Lookup(any) (any, error) { return nil, nil }
func (nothing) Close() error            { return nil }

func (nothing) SaveSnapshot(io.Writer, statemachine.ISnapshotFileCollection, <-chan struct{}) error {
	return nil
}

func (nothing) RecoverFromSnapshot(io.Reader, []statemachine.SnapshotFile, <-chan struct{}) error {
	return nil
}
