package node_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/consensus"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/transport/wire"
)

func TestClustersSurviveAPowerLoss(t *testing.T) {
	for _, size := range []int{1, 3, 5, 7} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			c := newCluster(t, 1, size)
			c.count(60)
			for _, m := range c.members {
				m.PowerOff()
				m.Start()
			}
			if seq := c.count(1); seq != 61 {
				t.Fatalf("the input after the power loss took seq %d", seq)
			}
			c.converge(61)
		})
	}
}

func TestFoundingWaitsForEveryFounder(t *testing.T) {
	c := newCluster(t, 1, 3)
	c.members[2].Kill()
	c.run(10 * time.Second)
	if s := c.members[0].status(); s.Role != wire.RoleJoining || !strings.Contains(s.Problem, "founders") {
		t.Fatalf("with a founder missing: %+v", s)
	}
	c.members[2].Start()
	c.converge(c.count(1))
}

func TestADeadLeaderIsReplacedWellBeforeTheTimeout(t *testing.T) {
	for seed := range uint64(50) {
		c := newCluster(t, seed, 3)
		c.converge(c.count(3))
		c.leader().Kill()
		killedAt := c.world.Now()
		c.count(1)
		if outage := c.world.Now() - killedAt; outage > smallLimits().ElectionTimeout/4 {
			t.Errorf("seed %d: writes stopped for %v", seed, outage)
		}
	}
}

func TestALaggingNodeInstallsASnapshotAndBackfills(t *testing.T) {
	c := newCluster(t, 1, 3)
	c.converge(c.count(1))
	lagging := c.follower()
	lagging.Kill()
	seq := c.count(200)
	lagging.Start()
	c.converge(seq)
	if s := lagging.status(); s.SnapshotsInstalled == 0 || s.FirstSeq != 1 {
		t.Fatalf("after catching up: %+v", s)
	}
}

func TestAKeyOutlivesSessionsSnapshotsAndRestarts(t *testing.T) {
	c := newCluster(t, 1, 3)
	q := inputs(counter.Input(5))
	q.Key = "once"
	first, _ := c.submit(q)
	c.count(100)
	for _, m := range c.members {
		m.Restart()
	}
	c.user.Restart()
	c.run(time.Second)
	again, err := c.submit(q)
	if err != nil || again[0].Seq != 1 || string(again[0].Replies[0]) != string(first[0].Replies[0]) {
		t.Fatalf("first %v, then %v, %v", first, again, err)
	}
	q.Inputs[0].Payload = counter.Input(6)
	if _, err := c.submit(q); codeOf(err) != wire.CodeKeyReused {
		t.Fatalf("the key with another body: %v", err)
	}
	c.converge(101)
}

func TestShutdownHandsOver(t *testing.T) {
	c := newCluster(t, 1, 3)
	c.converge(c.count(1))
	old := c.leader()
	old.Do(func(env.Env) { old.node.Shutdown() })
	began := c.world.Now()
	c.await("the exit", func() bool { return old.node == nil })
	c.count(1)
	if took := c.world.Now() - began; old.stopped != nil || took > smallLimits().ElectionTimeout/4 {
		t.Fatalf("stopped with %v, and writes resumed after %v", old.stopped, took)
	}
}

func TestALeaderWithAStuckDiskGivesWay(t *testing.T) {
	c := newCluster(t, 1, 3)
	c.converge(c.count(1))
	release := c.leader().Disk().Stall()
	seq := c.count(2)
	release()
	c.converge(seq)
}

// script is a state machine that does what its input says.
type script struct{ node wire.NodeID }

func (s script) Apply(ctx *machine.Context, input []byte) {
	switch string(input) {
	case "ring in a minute":
		ctx.SetTimer(1, ctx.Time().Add(time.Minute), []byte("ring"))
	case "panic":
		panic("as asked")
	case fmt.Sprint("differ on ", s.node):
		ctx.Emit([]byte("odd"))
	}
}

func (script) Query(machine.QueryContext, []byte) ([]byte, error) { return nil, nil }
func (script) Snapshot() func(io.Writer) error                    { return func(io.Writer) error { return nil } }
func (script) Restore(io.Reader) error                            { return nil }

func withScript(c *node.Config) {
	id := c.ID
	withApp(machine.App{Name: "script", New: func() machine.StateMachine { return script{id} }})(c)
}

type recorder struct{ records []record.Record }

func (r *recorder) Changed(wire.Status) {}

func (r *recorder) Applied(frames record.Frames) {
	for f := range frames.All() {
		var rec record.Record
		_ = rec.Decode(f.Raw())
		r.records = append(r.records, rec)
	}
}

func TestATimerFiresAcrossAFailover(t *testing.T) {
	c := newCluster(t, 1, 3, withScript, func(c *node.Config) { c.Observer = new(recorder) })
	if _, err := c.submit(inputs([]byte("ring in a minute"))); err != nil {
		t.Fatal(err)
	}
	c.converge(1)
	c.leader().Kill()
	c.run(2 * time.Minute)
	got := c.leader().config.Observer.(*recorder).records
	if len(got) != 2 || got[1].Kind != record.KindTimer || string(got[1].Input) != "ring" {
		t.Fatalf("journaled %+v", got)
	}
	if late := time.Duration(got[1].Time-got[0].Time) - time.Minute; late < 0 || late > 10*time.Millisecond {
		t.Fatalf("it fired %v late", late)
	}
}

func TestAPanicNamesItsSeq(t *testing.T) {
	c := newCluster(t, 1, 1, withScript)
	q := inputs([]byte("fine"), []byte("panic"))
	c.user.Do(func(env.Env) { _ = c.client.Submit(&q, 0, func([]wire.Receipt, error) {}) })
	c.await("the stop", func() bool { return c.members[0].stopped != nil })
	if cause := new(machine.PanicError); !errors.As(c.members[0].stopped, &cause) || cause.Seq != 2 {
		t.Fatal(c.members[0].stopped)
	}
}

func TestOnlyTheNodeThatDivergesStops(t *testing.T) {
	for _, role := range []string{"leader", "follower"} {
		t.Run(role, func(t *testing.T) {
			c := newCluster(t, 1, 3, withScript)
			c.converge(c.count(5))
			c.run(time.Second)
			odd := c.leader()
			if role == "follower" {
				odd = c.follower()
			}
			if _, err := c.submit(inputs(fmt.Append(nil, "differ on ", odd.config.ID))); err != nil {
				t.Fatal(err)
			}
			c.run(10 * time.Second)
			for _, m := range c.members {
				diverged := new(consensus.DivergedError)
				if errors.As(m.stopped, &diverged) != (m == odd) || m == odd && (diverged.First != 6 || diverged.Last != 6) {
					t.Errorf("%s: %v", m.Name(), m.stopped)
				}
			}
		})
	}
}

func TestADirectoryBelongsToOneNode(t *testing.T) {
	for want, change := range map[string]func(*node.Config){
		`cluster "test"`:        func(c *node.Config) { c.Cluster = "other" },
		"node 1":                func(c *node.Config) { c.ID, c.Founders = 2, nil },
		`application "counter"`: withScript,
	} {
		c := newCluster(t, 1, 1)
		c.count(1)
		m := c.members[0]
		change(&m.config)
		m.Restart()
		c.run(time.Second)
		if !errors.Is(m.stopped, node.ErrNotOurs) || !strings.Contains(m.stopped.Error(), want) {
			t.Errorf("want a refusal that names %s, got %v", want, m.stopped)
		}
	}
}

func TestPeersOfAnotherApplicationAreRefused(t *testing.T) {
	c := newCluster(t, 1, 3, func(c *node.Config) {
		if c.ID == 2 {
			withScript(c)
		}
	})
	c.run(5 * time.Second)
	for _, m := range c.members[:2] {
		if s := m.status(); s.Role != wire.RoleJoining || !strings.Contains(s.Problem, `"script"`) {
			t.Errorf("%+v", s)
		}
	}
}
