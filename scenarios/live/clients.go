package live

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/realnet"
	"github.com/sequencer/sequencer/realnet/harness"
	"github.com/sequencer/sequencer/scenarios/workload"
	"github.com/sequencer/sequencer/sim"
)

// opTimeout is shorter than a fault usually lasts, so that some outcomes stay unknown.
const opTimeout = 3 * time.Second

// clients is the workload's clients, all on one loop.
type clients struct {
	host    *realnet.Host
	loop    *realnet.Process
	run     *workload.Run
	all     []*workload.Client
	arrival env.Timer
}

// startClients starts operations at random times, whether or not earlier ones
// have ended, until finish.
func startClients(c *cluster, config Config, now func() time.Duration) (*clients, error) {
	host, err := realnet.NewHost(realnet.HostConfig{Routes: c.route(c.Cluster, clientsName, c.servers), Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	setup := workload.Setup{Nodes: addrs(c.Nodes...), InputGateways: addrs(c.input), OutputGateways: addrs(c.output), Now: now}
	cs := &clients{host: host, run: config.Workload.Start(setup)}
	cs.loop, err = host.Start(realnet.ProcessConfig{Name: clientsName}, func(e env.Env) {
		for i, route := range []workload.Route{workload.Direct, workload.Direct, workload.Relayed, workload.Unary, workload.Stream} {
			cs.all = append(cs.all, cs.run.NewClient(e, workload.ClientConfig{Number: i + 1, Route: route, Timeout: opTimeout}))
		}
		r := sim.NewRand(config.Seed, "operations")
		ops := config.Workload.Generator(r, workload.Shape{Founders: config.Nodes})
		next := now()
		cs.arrival = env.After(e, 0, func() {
			if err := cs.all[r.IntN(len(cs.all))].Do(ops.Next(workload.Any)); err != nil {
				e.Stop(err)
			}
			next += time.Duration(r.ExpFloat64() / config.Rate * float64(time.Second))
			cs.arrival.Reset(next - now())
		})
	})
	if err != nil {
		host.Close()
		return nil, err
	}
	return cs, nil
}

func addrs(servers ...*harness.Server) (list []env.Addr) {
	for _, s := range servers {
		if s != nil {
			list = append(list, env.Addr(s.Addr))
		}
	}
	return list
}

// finish stops the traffic, lets it drain, and makes the final reads.
func (cs *clients) finish(ctx context.Context) error {
	cs.loop.Post(cs.arrival.Stop)
	err := harness.Poll(ctx, func() error {
		counted := make(chan int, 1)
		if err := cs.loop.Call(ctx, func() {
			pending := 0
			for _, c := range cs.all {
				pending += c.Pending()
			}
			counted <- pending
		}); err != nil {
			return err
		}
		if pending := <-counted; pending > 0 {
			return fmt.Errorf("%d operations have not ended", pending)
		}
		return nil
	})
	if err != nil {
		return err
	}
	finished := make(chan struct{})
	cs.loop.Post(func() { cs.all[0].Finish(func() { close(finished) }) })
	select {
	case <-finished:
		return nil
	case <-ctx.Done():
		return errors.New("the final reads did not succeed")
	}
}

// stop ends the loop, after which the run may be read.
func (cs *clients) stop() error {
	cs.host.Close()
	<-cs.loop.Done()
	return cs.loop.Err()
}
