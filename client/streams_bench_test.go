package client_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/examples/log"
	"github.com/sequencer/sequencer/internal/localcluster"
	"github.com/sequencer/sequencer/internal/must"
)

// These run a node, its gateways and the client in one process, over loopback and
// real files, with inputs of 128 bytes.

const history = 500_000

func fill(b *testing.B, c *client.Client, count int) {
	payload, done := make([]byte, 128), func(_ []client.Receipt, err error) { must.Get(0, err) }
	for range count {
		must.Get(0, c.SubmitAsync(b.Context(), payload, done))
	}
	must.Get(0, c.Flush(b.Context()))
}

func startLog(b *testing.B, records int) (*localcluster.Cluster, *client.Client) {
	cluster := start(b, 1, node.Config{App: log.App(), Limits: node.DefaultLimits()})
	c := connect(b, cluster.Addrs(), client.Options{})
	fill(b, c, records)
	return cluster, c
}

func perSecond(b *testing.B, each int, unit string) {
	b.ReportMetric(float64(b.N*each)/b.Elapsed().Seconds(), unit+"/s")
}

func BenchmarkSubscriberCatchUp(b *testing.B) {
	cluster, c := startLog(b, history)
	must.Get(must.Get(c.Proofs(b.Context(), cluster.StartReaders(log.App()).Public())).Head(b.Context(), history))
	for b.Loop() {
		for m, err := range c.Subscribe(b.Context(), log.Topic, client.Cursor{Seq: 1}) {
			if must.Get(m, err).Seq == history {
				break
			}
		}
	}
	perSecond(b, history, "messages")
}

func BenchmarkFanOut(b *testing.B) {
	const burst = 1000
	for _, count := range []int{1, 100, 1000} {
		b.Run(fmt.Sprint(count, " subscribers"), func(b *testing.B) {
			cluster, c := startLog(b, 0)
			cluster.StartReaders(log.App())
			ctx, cancel := context.WithCancel(b.Context())
			var running, behind sync.WaitGroup
			behind.Add(count)
			for range count {
				running.Go(func() {
					left := 0
					for d, err := range c.Deliveries(ctx, log.Topic, client.Cursor{}) {
						if left -= len(d.Messages); left == 0 && err == nil {
							left = burst
							behind.Done()
						}
					}
				})
			}
			for behind.Wait(); b.Loop(); behind.Wait() {
				behind.Add(count)
				fill(b, c, burst)
			}
			cancel()
			running.Wait()
			perSecond(b, count*burst, "messages")
		})
	}
}

// BenchmarkSigner times a new signer, from its start to the last block.
func BenchmarkSigner(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		cluster, c := startLog(b, history)
		b.StartTimer()
		proofs := must.Get(c.Proofs(b.Context(), cluster.StartReaders(log.App()).Public()))
		for seq := uint64(evidence.BlockSize); seq <= history; seq += evidence.BlockSize {
			must.Get(proofs.Block(b.Context(), seq))
		}
	}
	perSecond(b, history, "records")
}

// BenchmarkProve fetches and verifies proofs all over the journal, one at a time.
func BenchmarkProve(b *testing.B) {
	cluster, c := startLog(b, history)
	proofs := must.Get(c.Proofs(b.Context(), cluster.StartReaders(log.App()).Public()))
	must.Get(proofs.Head(b.Context(), history))
	for want := (client.Retained{Input: make([]byte, 128)}); b.Loop(); {
		want.Seq = (want.Seq+7919)%history + 1
		must.Get(proofs.Prove(b.Context(), want))
	}
	perSecond(b, 1, "proofs")
}
