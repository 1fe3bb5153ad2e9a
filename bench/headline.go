package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequencer/sequencer/internal/load"
)

const openLoopRate = 25_000

var inflights = []int{1, 64, 1024, 8192}

func acksPerSecond(r load.Result) float64 { return r.AcksPerSecond }

func (b *bench) headline(ctx context.Context) error {
	var plans []load.Plan
	for _, n := range inflights {
		plans = append(plans, b.plan(n))
	}
	open := b.plan(1 << 16)
	open.Rate = openLoopRate
	// The heaviest loads come last, so that their write-back falls on no other.
	plans = slices.Insert(plans, 1, open)

	type key struct{ system, inflight int }
	systems, results := b.systems(func(system) bool { return true }), map[key][]load.Result{}
	err := b.alternate(ctx, systems, func(i int, c cluster) error {
		for _, p := range plans {
			if s := systems[i]; p.Inflight < s.minInflight || p.Rate > 0 && !s.openLoop {
				continue
			}
			r, err := c.load(ctx, p)
			if err != nil {
				return err
			}
			log.Printf("%s, %d in flight, rate %d: %s", systems[i].name, p.Inflight, p.Rate, rate(r))
			results[key{i, p.Inflight}] = append(results[key{i, p.Inflight}], r)
		}
		return nil
	})
	if err != nil {
		return err
	}

	columns := []string{"System"}
	for _, n := range inflights {
		columns = append(columns, fmt.Sprint(n, " in flight"))
	}
	b.table("Throughput and latency", fmt.Sprintf("%s Three processes on loopback, %d-byte inputs, synced before the acknowledgement; "+
		"the median of %d alternating runs of %v. Every input that the sequencer acknowledged was then found in all three journals, once.",
		rateLegend, inputSize, b.rounds, b.duration), append(columns, "Open loop, "+count(openLoopRate)+" a second", "Leaves out")...)
	curves, ours, best := make([]curve, len(systems)), make([]float64, len(inflights)), make([]float64, len(inflights))
	for i, s := range systems {
		cells := slices.Repeat([]string{""}, len(inflights)+1)
		curves[i].name = s.name
		for j, n := range inflights {
			if runs := results[key{i, n}]; runs != nil {
				r := medianBy(runs, acksPerSecond)
				cells[j], curves[i].points = rate(r), append(curves[i].points, r)
				if i == 0 {
					ours[j] = r.AcksPerSecond
				} else {
					best[j] = max(best[j], r.AcksPerSecond)
				}
			}
		}
		if runs := results[key{i, open.Inflight}]; runs != nil {
			cells[len(inflights)] = rate(medianBy(runs, func(r load.Result) float64 { return r.P99 }))
		}
		b.row(slices.Concat([]string{s.title}, cells, []string{s.leavesOut})...)
	}
	if !slices.Contains(best, 0) {
		cells := []string{"sequencer ÷ the best peer"}
		for j := range best {
			cells = append(cells, figure(ours[j]/best[j]))
		}
		b.row(append(cells, "", "")...)
	}
	b.printf("\n![Latency against throughput](latency.svg)\n")
	return os.WriteFile(filepath.Join(b.out, "latency.svg"), plot(curves), 0o644)
}

// compare reports one figure for each system that takes part.
func (b *bench) compare(ctx context.Context, title, explanation, unit string, takesPart func(system) bool, measure func(cluster) (float64, error)) error {
	systems := b.systems(takesPart)
	values := make([][]float64, len(systems))
	err := b.alternate(ctx, systems, func(i int, c cluster) error {
		v, err := measure(c)
		log.Printf("%s: %s %s", systems[i].name, figure(v), unit)
		values[i] = append(values[i], v)
		return err
	})
	if err != nil {
		return err
	}
	b.table(title, explanation, "System", "Median, "+unit, "Each run", "sequencer ÷ it")
	for i, s := range systems {
		var each []string
		for _, v := range values[i] {
			each = append(each, figure(v))
		}
		b.row(s.title, figure(median(values[i])), strings.Join(each, "; "), fmt.Sprintf("%.3g", median(values[0])/median(values[i])))
	}
	return nil
}

func (b *bench) failover(ctx context.Context) error {
	return b.compare(ctx, "Write outage", "The longest time without an acknowledgement, for one writer, when the leader gets SIGKILL. "+
		"Servers have their default timeouts. The peers' clients are connected to a survivor, and retry after 50 ms.", "ms",
		func(s system) bool { return s.failover }, func(c cluster) (float64, error) { return c.outage(ctx) })
}

func (b *bench) catchUp(ctx context.Context) error {
	return b.compare(ctx, "Subscriber catch-up", "One reader takes each record, from the start, after a load of 1024 in flight: "+
		"the SDK's Records, and an ordered JetStream consumer.", "records a second",
		func(s system) bool { return s.catchUp }, func(c cluster) (float64, error) {
			if _, err := c.load(ctx, b.plan(1024)); err != nil {
				return 0, err
			}
			return c.catchUp(ctx)
		})
}

func (b *bench) gateway(ctx context.Context) error {
	const inflight = 8192
	ways := []string{"SDK, straight to the leader", "SDK, through the gateway", "Public streaming gRPC, through the gateway"}
	results := make([][]load.Result, len(ways))
	for round := range b.rounds {
		err := b.withOurs(ctx, "log", 3, func(c *ourCluster) error {
			gateway, err := c.addGateway(ctx, "input")
			if err != nil {
				return err
			}
			p := b.plan(inflight)
			for turn := range ways {
				var r load.Result
				way := (round + turn) % len(ways) // the first has the cleanest disk
				switch way {
				case 0:
					r, err = c.load(ctx, p)
				case 1:
					r, err = c.loadThrough(ctx, gateway.Addr, p)
				default:
					r, err = drive(ctx, p, 1, gateway.Addr, streamingGRPC)
				}
				if results[way] = append(results[way], r); err != nil {
					return err
				}
			}
			return c.finish(ctx)
		})
		if err != nil {
			return err
		}
	}
	b.table("Through the input gateway", fmt.Sprintf("%s One stream with %d inputs of %d bytes in flight; the gateway is a fourth server process.",
		rateLegend, inflight, inputSize), "Path", "Rate", "Share of the direct rate")
	for i, way := range ways {
		r := medianBy(results[i], acksPerSecond)
		b.row(way, rate(r), fmt.Sprintf("%.0f%%", 100*r.AcksPerSecond/medianBy(results[0], acksPerSecond).AcksPerSecond))
	}
	return nil
}
