package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/internal/load"
	"github.com/sequencer/sequencer/realnet/harness"
)

// ourCluster is seqnode processes with default settings. Its loads come from
// "seqctl bench", and so through the public SDK in a process of their own.
type ourCluster struct {
	*harness.Cluster
	bench *bench
	term  uint64 // once it was ready
	// acked has, for each load's client name, how many inputs were acknowledged.
	acked map[string]uint64
}

func (b *bench) startOurs(ctx context.Context, app string, nodes int, nodeArgs ...string) (*ourCluster, error) {
	dir, err := b.dataDir()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	c := &ourCluster{bench: b, acked: map[string]uint64{}}
	c.Cluster, err = harness.StartCluster(ctx, harness.ClusterConfig{Program: b.programs[harness.Seqnode], Dir: dir, App: app, Nodes: nodes,
		NodeArgs: func(*harness.Cluster, *harness.Server) []string { return nodeArgs }})
	if err != nil {
		return nil, err
	}
	// The founder leads alone at first.
	err = harness.Poll(ctx, func() error {
		status, err := c.Nodes[0].Status(ctx)
		if err != nil {
			return err
		}
		for _, n := range c.Nodes {
			if m, _ := status.Membership.Find(n.ID); !m.Voter {
				return fmt.Errorf("%s has no vote", n.Name)
			}
		}
		c.term = status.Term
		return nil
	})
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *ourCluster) addGateway(ctx context.Context, kind string, args ...string) (*harness.Server, error) {
	gateway, err := c.AddGateway(kind, kind, args...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	return gateway, gateway.WaitReady(ctx)
}

// seqctlBench runs a plan against addrs.
func (b *bench) seqctlBench(ctx context.Context, addrs string, p load.Plan, args ...string) (r load.Result, err error) {
	_, err = outputJSON(ctx, &r, b.programs[harness.Seqctl], append([]string{"bench", "--json", "--addr", addrs, "--timeout", "1m",
		"--inflight", fmt.Sprint(p.Inflight), "--rate", fmt.Sprint(p.Rate), "--size", fmt.Sprint(p.Size),
		"--warmup", p.Warmup.String(), "--duration", p.Duration.String()}, args...)...)
	return r, err
}

func (c *ourCluster) load(ctx context.Context, p load.Plan) (load.Result, error) {
	return c.loadThrough(ctx, c.Addrs(), p)
}

// loadThrough runs a load that finish will look for in the journals.
func (c *ourCluster) loadThrough(ctx context.Context, addrs string, p load.Plan) (load.Result, error) {
	name := fmt.Sprint("load", len(c.acked))
	r, err := c.bench.seqctlBench(ctx, addrs, p, "--client", name)
	c.acked[name] = r.Sent // seqctl fails unless all were acknowledged
	return r, err
}

func (c *ourCluster) outage(ctx context.Context) (float64, error) {
	leader, err := c.Leader(ctx)
	if err != nil {
		return 0, err
	}
	running, cancel := context.WithCancel(ctx)
	killed := make(chan error, 1)
	go func() {
		err := c.awaitSeq(running, leader, 1)
		time.Sleep(killAfter)
		leader.Kill()
		killed <- err
	}()
	r, err := c.load(ctx, load.Plan{Inflight: 1, Size: inputSize, Duration: 3 * killAfter})
	if cancel(); err != nil {
		return 0, err
	}
	c.term = 0
	return r.MaxGap, <-killed
}

// awaitSeq waits until a node's journal has a record.
func (c *ourCluster) awaitSeq(ctx context.Context, node *harness.Server, seq uint64) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	return harness.Poll(ctx, func() error {
		status, err := node.Status(ctx)
		if err == nil && status.Journal.Seq < seq {
			return fmt.Errorf("%s is at seq %d of %d", node.Name, status.Journal.Seq, seq)
		}
		return err
	})
}

// state returns the leader's last seq, and how many terms have passed since the start.
func (c *ourCluster) state(ctx context.Context) (lastSeq, elections uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	leader, err := c.Leader(ctx)
	if err != nil {
		return 0, 0, err
	}
	status, err := leader.Status(ctx)
	if err != nil {
		return 0, 0, err
	}
	return status.Journal.Seq, status.Term - c.term, nil
}

func (c *ourCluster) catchUp(ctx context.Context) (float64, error) {
	reader, err := client.New(c.Addrs(), client.Options{})
	if err != nil {
		return 0, err
	}
	defer reader.Close()
	records, began := 0.0, time.Now()
	for _, err := range reader.Records(ctx, 1) {
		if records++; err != nil {
			return 0, err
		}
	}
	return records / time.Since(began).Seconds(), nil
}

func (c *ourCluster) finish(ctx context.Context) error {
	last, elections, err := c.state(ctx)
	if err != nil {
		return err
	}
	if c.term != 0 && elections > 0 {
		c.bench.printf("\n**The sequencer's term rose by %d under load alone.**\n", elections)
	}
	var addrs []string
	for _, n := range c.Nodes {
		if n.Running() {
			addrs = append(addrs, n.Addr)
		}
	}
	return verifyJournals(ctx, addrs, last, c.acked)
}

func (c *ourCluster) close() { closeGroup(c.Group) }

func closeGroup(g *harness.Group) {
	g.Close()
	if err := os.RemoveAll(g.Dir()); err != nil {
		log.Print(err)
	}
}

// withOurs runs measure on a new cluster.
func (b *bench) withOurs(ctx context.Context, app string, nodes int, measure func(*ourCluster) error, nodeArgs ...string) error {
	c, err := b.startOurs(ctx, app, nodes, nodeArgs...)
	if err != nil {
		return err
	}
	defer c.close()
	return measure(c)
}
