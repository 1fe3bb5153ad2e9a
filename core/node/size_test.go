package node_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/transport/wire"
)

const mebibyte = 1 << 20

// verbose is a state machine that says a mebibyte to everything.
type verbose struct {
	script
	speech []byte
}

func (v verbose) Apply(ctx *machine.Context, _ []byte)               { ctx.Reply(v.speech) }
func (v verbose) Query(machine.QueryContext, []byte) ([]byte, error) { return v.speech, nil }

func withVerbose(c *node.Config) {
	c.App = machine.App{Name: "verbose", New: func() machine.StateMachine { return verbose{speech: make([]byte, mebibyte)} }}
}

func withDefaultLimits(c *node.Config) { c.Limits = node.DefaultLimits() }

// pipeline submits a payload n times at once, and wants the seqs from first on.
func (c *cluster) pipeline(payload []byte, n int, first uint64) {
	c.t.Helper()
	next, q := first, inputs(payload)
	c.user.Do(func(env.Env) {
		for range n {
			_ = c.client.Submit(&q, 0, func(r []wire.Receipt, err error) {
				if err != nil || r[0].Seq != next {
					c.t.Errorf("want seq %d, got %v, %v", next, r, err)
				}
				next++
			})
		}
	})
	c.await("the receipts", func() bool { return next == first+uint64(n) })
}

// largestEntry notes the most bytes of records that one log entry has yielded.
type largestEntry int

func (l *largestEntry) Changed(wire.Status)     {}
func (l *largestEntry) Applied(f record.Frames) { *l = max(*l, largestEntry(len(f))) }

func TestASmallBatchCannotYieldUnboundedRecords(t *testing.T) {
	var largest largestEntry
	c := newCluster(t, 1, 1, withVerbose, withDefaultLimits, func(c *node.Config) { c.Observer = &largest })
	c.pipeline([]byte("x"), 40, 1)
	if largest > 34*mebibyte {
		t.Fatalf("one entry held %d MiB of records in memory", largest/mebibyte)
	}
}

// countRedials counts the connections that the user opens from now on.
func (c *cluster) countRedials() *int {
	redials := new(int)
	c.world.OnSend(func(m sim.Message) {
		if m.From == c.user && m.Index == 0 {
			*redials++
		}
	})
	return redials
}

func TestLargeRepeatedReceiptsDoNotCutOffTheirReader(t *testing.T) {
	const requests = 24
	c := newCluster(t, 1, 1, withVerbose, withDefaultLimits)
	q := inputs([]byte("x"))
	q.Key = "again and again"
	if _, err := c.submit(q); err != nil {
		t.Fatal(err)
	}
	redials, answers := c.countRedials(), 0
	c.user.Do(func(env.Env) {
		for range requests {
			_ = c.client.Submit(&q, 0, func(r []wire.Receipt, err error) {
				if answers++; err != nil || r[0].Seq != 1 || len(r[0].Replies[0]) != mebibyte {
					t.Errorf("repeat %d is not the first receipt: %v", answers, err)
				}
			})
		}
	})
	c.await("the receipts", func() bool { return answers == requests })
	if *redials > 0 {
		t.Fatalf("a client that reads its receipts was cut off %d times", *redials)
	}
}

func TestLargeAnswersDoNotCutOffTheirReader(t *testing.T) {
	const queries = 40
	c := newCluster(t, 1, 1, withVerbose)
	c.count(1)
	redials := c.countRedials()
	answers := 0
	c.user.Do(func(env.Env) {
		for range queries {
			c.client.Query(wire.Query{}, 0, func(_ *wire.Answer, err error) {
				if answers++; err != nil {
					t.Error(err)
				}
			})
		}
	})
	c.await("the answers", func() bool { return answers == queries })
	if *redials > 0 {
		t.Fatalf("a client that reads its answers was cut off %d times", *redials)
	}
}

func TestLargeInputsCrossEachLinkOnce(t *testing.T) {
	const count = 16
	c := newCluster(t, 1, 2, withScript, withDefaultLimits)
	c.converge(c.count(1))
	leader, follower, sent := c.leader(), c.follower(), 0
	c.world.OnSend(func(m sim.Message) {
		if m.From == leader.Process && m.To == follower.Process {
			sent += len(m.Data)
		}
	})
	c.pipeline(make([]byte, mebibyte), count, 2)
	c.run(time.Second)
	if sent/mebibyte != count {
		t.Fatalf("the leader sent %d MiB to replicate %d", sent/mebibyte, count)
	}
}

func TestLimitsThatAnEntryCannotCarryAreRefused(t *testing.T) {
	for name, change := range map[string]func(*node.Limits){
		"MaxKeys":    func(l *node.Limits) { l.MaxKeys = math.MaxInt },
		"SessionTTL": func(l *node.Limits) { l.SessionTTL = math.MaxInt64 },
	} {
		config := node.Config{Cluster: "test", ID: 1, Limits: node.DefaultLimits()}
		withScript(&config)
		change(&config.Limits)
		if err := config.Validate(); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("with the largest %s: %v", name, err)
		}
	}
}
