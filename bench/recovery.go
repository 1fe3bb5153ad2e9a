package main

import (
	"context"
	"fmt"
	"time"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/examples/kv"
	"github.com/sequencer/sequencer/internal/load"
	"github.com/sequencer/sequencer/realnet/harness"
)

// recovery measures what a large state costs the writers and a returning node.
func (b *bench) recovery(ctx context.Context) error {
	const valueSize = 16 << 10
	keys, value := uint64(b.stateMiB<<20/valueSize), string(load.Payload(valueSize))
	b.table("A large state", fmt.Sprintf("A kv store of %d MiB on three nodes. A gap is the longest time without an acknowledgement.", b.stateMiB), "What", "Result")
	return b.withOurs(ctx, "kv", 3, func(c *ourCluster) error {
		return c.withSDK(func(sdk *client.Client) error {
			absent := c.Nodes[2]
			absent.Kill()
			// A snapshot waits for as much log as the state is large, so the second
			// pass and a bit bring on one of the whole state.
			filling, filled := context.WithCancel(ctx)
			defer filled()
			r := load.Run(filling, load.Plan{Inflight: 16, Duration: time.Hour}, submitting(ctx, sdk, func(n uint64) []byte {
				if n >= keys*5/2 {
					filled()
				}
				return kv.Do(kv.Put(fmt.Sprint(n%keys), value)).Encode()
			}))
			b.row("writing it two and a half times over with a node down, snapshots included", fmt.Sprintf("%s; gap %s ms", rate(r), figure(r.MaxGap)))

			for _, what := range []string{"that node's return: snapshot install and journal backfill", "its restart after SIGKILL"} {
				last, _, err := c.state(ctx)
				if err != nil {
					return err
				}
				writing, stop := context.WithCancel(ctx)
				meanwhile := make(chan load.Result, 1)
				go func() {
					small := kv.Do(kv.Put("small", "value")).Encode()
					meanwhile <- load.Run(writing, load.Plan{Inflight: 1024, Rate: 1000, Duration: time.Hour}, submitting(ctx, sdk, func(uint64) []byte { return small }))
				}()
				took, err := c.restart(ctx, absent, last)
				if stop(); err != nil {
					return err
				}
				r = <-meanwhile
				b.row(what, fmt.Sprintf("%s s; 1,000 writes a second meanwhile: %s; gap %s ms", figure(took.Seconds()), rate(r), figure(r.MaxGap)))
			}
			_, elections, err := c.state(ctx)
			b.row("elections in all", fmt.Sprint(elections))
			return err
		})
	})
}

// restart kills a node if it is up, and times it until it is ready and has a record.
func (c *ourCluster) restart(ctx context.Context, node *harness.Server, seq uint64) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	node.Kill()
	began := time.Now()
	err := node.Start()
	if err == nil {
		err = node.WaitReady(ctx)
	}
	if err == nil {
		err = c.awaitSeq(ctx, node, seq)
	}
	return time.Since(began), err
}
