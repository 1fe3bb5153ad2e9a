package main

import (
	"context"
	"fmt"

	"github.com/sequencer/sequencer/internal/load"
	"github.com/sequencer/sequencer/realnet/harness"
)

// A shape is one column of the wide tables.
type shape struct{ size, clients int }

// A thousand clients with a MiB each would only measure the limits that refuse them.
var shapes = []shape{{16, 1}, {16, 1000}, {4 << 10, 1}, {4 << 10, 1000}, {1 << 20, 1}, {1 << 20, 16}}

func shapeColumns(first ...string) []string {
	for _, s := range shapes {
		first = append(first, fmt.Sprintf("%s × %d", sizeName(s.size), s.clients))
	}
	return first
}

// shapeRow measures each shape, for half the usual time.
func (b *bench) shapeRow(labels []string, measure func(load.Plan) (string, error)) error {
	for _, s := range shapes {
		cell, err := measure(load.Plan{Inflight: s.clients, Size: s.size, Warmup: b.duration / 8, Duration: b.duration / 2})
		if err != nil {
			return fmt.Errorf("%v with %+v: %w", labels, s, err)
		}
		labels = append(labels, cell)
	}
	b.row(labels...)
	return nil
}

func rateOf(r load.Result, err error) (string, error) { return rate(r), err }

func (b *bench) interfaces(ctx context.Context) error {
	type way struct {
		name    string
		measure func(c *ourCluster, gateway string, p load.Plan) (string, error)
	}
	through := func(d dialer) func(*ourCluster, string, load.Plan) (string, error) {
		return func(_ *ourCluster, gateway string, p load.Plan) (string, error) {
			return rateOf(drive(ctx, p, p.Inflight, gateway, d))
		}
	}
	ways := []way{
		{"SDK", func(c *ourCluster, _ string, p load.Plan) (string, error) {
			return rateOf(b.seqctlBench(ctx, c.Addrs(), p, "--clients", fmt.Sprint(p.Inflight)))
		}},
		{"HTTP", through(plainHTTP)}, {"unary gRPC", through(unaryGRPC)}, {"streaming gRPC", through(streamingGRPC)}, {"WebSocket", through(webSocket)},
		{"`seqctl submit`, a process for each", func(c *ourCluster, _ string, p load.Plan) (string, error) {
			if p.Inflight > 100 {
				return "", nil
			}
			return rateOf(drive(ctx, p, p.Inflight, c.Addrs(), commandLine(b.programs[harness.Seqctl])))
		}},
	}
	b.table("Interfaces", rateLegend+" Columns are an input's size × clients. Each client has its own connection, and one input in flight. "+
		"The SDK and seqctl go straight to the leader, and the others through an input gateway.", shapeColumns("Interface", "Nodes")...)
	for _, w := range ways {
		for _, nodes := range []int{3, 5} {
			err := b.withOurs(ctx, "log", nodes, func(c *ourCluster) error {
				gateway, err := c.addGateway(ctx, "input")
				if err != nil {
					return err
				}
				return b.shapeRow([]string{w.name, fmt.Sprint(nodes)}, func(p load.Plan) (string, error) { return w.measure(c, gateway.Addr, p) })
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
