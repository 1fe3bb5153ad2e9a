package node_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

// cluster is nodes and one client in a simulated world.
type cluster struct {
	t       *testing.T
	world   *sim.World
	members []*member
	user    *sim.Process
	client  *transport.Client
}

type member struct {
	*sim.Process
	config  node.Config
	node    *node.Node
	stopped error // the reason for its last stop
}

func smallLimits() node.Limits {
	l := node.DefaultLimits()
	l.SnapshotBytes, l.BatchBytes, l.WALSegmentBytes, l.JournalSegmentBytes, l.JournalCacheBytes = 4096, 1024, 8192, 2048, 512
	l.ScrubInterval = 100 * time.Millisecond
	return l
}

func newCluster(t *testing.T, seed uint64, size int, adjust ...func(*node.Config)) *cluster {
	c := &cluster{t: t, world: sim.New(seed)}
	var founders []wire.Member
	var seeds []env.Addr
	for id := 1; id <= size; id++ {
		founders = append(founders, wire.Member{ID: wire.NodeID(id), Addr: env.Addr(fmt.Sprint("node", id))})
		seeds = append(seeds, founders[id-1].Addr)
	}
	for range founders {
		c.add(founders, adjust...)
	}
	c.user = c.world.Add("user", func(e env.Env) { c.client = transport.NewClient(e, transport.Config{Seeds: seeds}) })
	c.world.OnExit(func(p *sim.Process, exit sim.Exit) {
		if i := slices.IndexFunc(c.members, func(m *member) bool { return m.Process == p }); i >= 0 {
			c.members[i].node, c.members[i].stopped = nil, exit.Err
		}
	})
	c.run(time.Millisecond)
	return c
}

func (c *cluster) add(founders []wire.Member, adjust ...func(*node.Config)) *member {
	id := wire.NodeID(len(c.members) + 1)
	m := &member{config: node.Config{Cluster: "test", ID: id, Founders: founders, App: counter.App(), Limits: smallLimits()}}
	for _, f := range adjust {
		f(&m.config)
	}
	m.Process = c.world.Add(fmt.Sprint("node", id), func(e env.Env) { m.node = node.Start(e, m.config) }, sim.Unsupervised())
	c.members = append(c.members, m)
	return m
}

func withApp(app machine.App) func(*node.Config) { return func(c *node.Config) { c.App = app } }

func (m *member) status() wire.Status {
	if m.node == nil {
		return wire.Status{}
	}
	return m.node.Status()
}

func (c *cluster) run(d time.Duration) {
	c.t.Helper()
	if err := c.world.RunFor(d); err != nil {
		c.t.Fatal(err, "\n", c.world.Failure().Stack)
	}
}

func (c *cluster) await(what string, done func() bool) {
	c.t.Helper()
	if err := c.world.RunUntil(done, time.Minute); err != nil {
		for _, m := range c.members {
			c.t.Logf("%+v (stopped: %v)", m.status(), m.stopped)
		}
		if f := c.world.Failure(); f != nil {
			c.t.Log(f.Stack)
		}
		c.t.Fatalf("waiting for %s: %v", what, err)
	}
}

func (c *cluster) leader() (leader *member) {
	c.t.Helper()
	c.await("a leader", func() bool {
		i := slices.IndexFunc(c.members, func(m *member) bool { s := m.status(); return s.Role == wire.RoleLeader && s.Ready })
		if i >= 0 {
			leader = c.members[i]
		}
		return i >= 0
	})
	return leader
}

func (c *cluster) follower() *member {
	c.t.Helper()
	return c.members[int(c.leader().config.ID)%len(c.members)]
}

func (c *cluster) submit(q wire.Request) (receipts []wire.Receipt, err error) {
	c.t.Helper()
	answered := false
	c.user.Do(func(env.Env) {
		if err = c.client.Submit(&q, 0, func(r []wire.Receipt, e error) { receipts, err, answered = r, e, true }); err != nil {
			answered = true
		}
	})
	c.await("a receipt", func() bool { return answered })
	return receipts, err
}

func inputs(payloads ...[]byte) (q wire.Request) {
	for _, p := range payloads {
		q.Inputs = append(q.Inputs, wire.Input{Payload: p})
	}
	return q
}

// count adds one to the counter, n times, and returns the last seq.
func (c *cluster) count(n int) (seq uint64) {
	c.t.Helper()
	for range n {
		receipts, err := c.submit(inputs(counter.Input(1)))
		if err != nil {
			c.t.Fatal(err)
		}
		seq = receipts[0].Seq
	}
	return seq
}

func (c *cluster) admin(a wire.Admin) (err error) {
	c.t.Helper()
	answered := false
	c.user.Do(func(env.Env) { c.client.Admin(a, 20*time.Second, func(e error) { err, answered = e, true }) })
	c.await("an answer to the operator", func() bool { return answered })
	return err
}

// converge waits until the members are voters with the same journal, up to seq.
func (c *cluster) converge(seq uint64, members ...*member) {
	c.t.Helper()
	if members == nil {
		members = c.members
	}
	c.await("convergence", func() bool {
		return !slices.ContainsFunc(members, func(m *member) bool {
			s := m.status()
			return s.Role != wire.RoleLeader && s.Role != wire.RoleFollower || !s.Ready || s.Problem != "" ||
				s.Journal.Seq != seq || s.Journal != members[0].status().Journal
		})
	})
}

func codeOf(err error) wire.Code {
	if refusal := new(wire.Refusal); errors.As(err, &refusal) {
		return refusal.Code
	}
	return 0
}
