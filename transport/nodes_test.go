package transport_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/examples/log"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

// realStage has nodes in place of the mock servers.
func realStage(t *testing.T, seed uint64, limits node.Limits) (s *stage, nodes []*sim.Process) {
	s = &stage{World: sim.New(seed), t: t}
	founders := []wire.Member{{ID: 1, Addr: "server1"}, {ID: 2, Addr: "server2"}, {ID: 3, Addr: "server3"}}
	for _, m := range founders {
		nodes = append(nodes, s.Add(string(m.Addr), func(e env.Env) {
			node.Start(e, node.Config{Cluster: "test", ID: m.ID, Founders: founders, App: log.App(), Limits: limits})
		}))
	}
	s.process = s.Add("client", func(env.Env) {})
	s.pass(2 * time.Second)
	return s, nodes
}

func TestSubmitAndFollowAgainstRealNodesUnderFaults(t *testing.T) {
	limits := node.DefaultLimits()
	limits.MaxPendingBytes, limits.SnapshotBytes, limits.WALSegmentBytes = 300, 2048, 8192
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s, nodes := realStage(t, seed, limits)
			u, reader, r := s.submitter(configWith(transport.Limits{BatchBytes: 100})), s.follow(record.Position{}), s.Rand("test")
			u.submit(1, 0)
			u.finish(time.Second) // the one seed has now named the others
			for range 12 {
				u.submit(200, 0)
				s.pass(time.Duration(r.IntN(10_000)) * time.Microsecond)
				victim := nodes[r.IntN(3)]
				heal := victim.Start
				switch r.IntN(4) {
				case 0:
					victim.Kill()
				case 1:
					victim.PowerOff()
				case 2:
					victim.Pause()
					heal = victim.Resume
				case 3:
					heal = s.Partition(victim)
				}
				u.finish(10 * time.Second) // with the fault in place
				s.await(10*time.Second, func() bool { return len(reader.got) >= u.submitted })
				heal()
				s.pass(time.Second)
			}
			s.inputs = reader.got
			u.wantAllOnceInOrder()
		})
	}
}

func TestTheMembershipStreamOutlivesItsLeader(t *testing.T) {
	s, nodes := realStage(t, 1, node.DefaultLimits())
	u := s.submitter(configWith(transport.Limits{}))
	var sizes []int
	s.do(func(env.Env) {
		u.client.WatchMembers(func(m wire.Membership, err error) bool {
			sizes = append(sizes, len(m.Members))
			return err == nil
		})
	})
	s.pass(5 * time.Second)
	nodes[0].Kill()
	s.do(func(env.Env) { u.client.Admin(wire.Admin{Op: wire.OpRemoveMember, Node: 1}, 0, func(error) {}) })
	if s.pass(5 * time.Second); !slices.Equal(sizes, []int{3, 2}) {
		t.Errorf("the memberships had %v members", sizes)
	}
}
