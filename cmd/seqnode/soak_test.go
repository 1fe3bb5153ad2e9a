package main

import (
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/examples/log"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/realnet/harness"
)

var soakScale = flag.Float64("soak", 0, "run the soaks, at this share of their full size")

const mebibyte = 1 << 20

// scaled skips the test unless the soaks were asked for.
func scaled(t *testing.T, full int) int {
	if *soakScale <= 0 {
		t.Skip(`a soak: see "make soak"`)
	}
	return max(1, int(float64(full)**soakScale))
}

func metric(s *harness.Server, name string) float64 {
	_, page, _ := fetch(http.DefaultClient, s.URL("/metrics"), "") // zero while it is down
	if m := regexp.MustCompile(`(?m)^` + name + `(?:\{.*\})? (\S+)$`).FindStringSubmatch(page); m != nil {
		return must.Get(strconv.ParseFloat(m[1], 64))
	}
	return 0
}

// peakMemory is the most resident memory that any of the servers has during run.
func peakMemory(t *testing.T, servers []*harness.Server, run func()) (mebibytes float64) {
	ctx, finished := context.WithCancel(t.Context())
	var sampler sync.WaitGroup
	sampler.Go(func() {
		for last := false; !last; time.Sleep(200 * time.Millisecond) {
			last = ctx.Err() != nil
			for _, s := range servers {
				mebibytes = max(mebibytes, metric(s, "process_resident_memory_bytes")/mebibyte)
			}
		}
	})
	run()
	finished()
	sampler.Wait()
	if mebibytes == 0 {
		t.Fatal("no server reported its memory")
	}
	return mebibytes
}

// pump submits numbered inputs of a size while more says so, and counts the
// acknowledgements.
func pump(ctx context.Context, c *client.Client, size, inFlight int, acked *atomic.Int64, more func(sent int) bool) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	window, payload := make(chan struct{}, inFlight), make([]byte, size)
	done := func(_ []client.Receipt, err error) {
		if <-window; err != nil {
			fail(err)
		} else {
			acked.Add(1)
		}
	}
	for sent := 0; more(sent) && ctx.Err() == nil; sent++ {
		window <- struct{}{}
		binary.BigEndian.PutUint64(payload, uint64(sent))
		if err := c.SubmitAsync(ctx, payload, done); err != nil {
			fail(err)
		}
	}
	fail(c.Flush(ctx))
	if err := context.Cause(ctx); err != context.Canceled { //nolint:errorlint // only fail(nil) gives this very value
		return err
	}
	return nil
}

func submitMany(t *testing.T, c *harness.Cluster, size, count int) {
	t.Helper()
	must.Succeed(t, pump(t.Context(), connect(t, c.Addrs(), client.Options{}), size, 8192, new(atomic.Int64), func(sent int) bool { return sent < count }))
}

func TestSoakMemoryAndRestartDoNotGrowWithTheJournal(t *testing.T) {
	const memoryLimit, restartLimit = 256, 2 * time.Second
	most := scaled(t, 50_000_000)
	c, have := startCluster(t, "log"), 0
	for _, records := range []int{most / 10, most} {
		memory := peakMemory(t, c.Nodes, func() { submitMany(t, c, 16, records-have) })
		have = records
		var slowest time.Duration
		for _, n := range c.Nodes {
			n.Kill()
			began := time.Now()
			restart(t, n)
			slowest = max(slowest, time.Since(began))
			if status := must.Get(n.Status(soon(t))); status.Journal.Seq != uint64(records) {
				t.Errorf("%s is ready at seq %d of %d", n.Name, status.Journal.Seq, records)
			}
		}
		t.Logf("%d records: at most %.0f MiB resident; at most %v from SIGKILL to ready", records, memory, slowest.Round(time.Millisecond))
		if memory >= memoryLimit || slowest >= restartLimit {
			t.Errorf("the limits are %d MiB and %v", memoryLimit, restartLimit)
		}
	}
}

func TestSoakOverloadKeepsGoodputAndBoundsMemory(t *testing.T) {
	const size, memoryLimit = 128, 512
	period := time.Duration(scaled(t, 15_000)) * time.Millisecond
	c := startCluster(t, "log")
	offer := func(clients, inFlight int) (goodput float64) {
		var acked atomic.Int64
		var stop atomic.Bool
		var pumps, filling sync.WaitGroup
		memory := peakMemory(t, c.Nodes, func() {
			for range clients {
				sdk := connect(t, c.Addrs(), client.Options{})
				filling.Add(1)
				filled := sync.OnceFunc(filling.Done)
				more := func(sent int) bool {
					if sent == inFlight {
						filled()
					}
					return !stop.Load()
				}
				pumps.Go(func() {
					defer filled()
					if err := pump(t.Context(), sdk, size, inFlight, &acked, more); err != nil {
						t.Error(err)
					}
				})
			}
			filling.Wait() // until then the clients, busy queueing, take the nodes' CPU
			time.Sleep(period / 3)
			before := acked.Load()
			time.Sleep(period)
			goodput = float64(acked.Load()-before) / period.Seconds()
			stop.Store(true)
			pumps.Wait()
		})
		t.Logf("%d clients with %d in flight each: %.0f per second, at most %.0f MiB resident", clients, inFlight, goodput, memory)
		if memory >= memoryLimit {
			t.Errorf("the limit is %d MiB", memoryLimit)
		}
		return goodput
	}
	peak := max(offer(1, 1024), offer(1, 8192))
	// Four times what a leader takes in, and each refused request comes again.
	overloaded := offer(16, 65536)
	refusals := metric(leaderOf(t, c), "sequencer_node_overloads_total")
	t.Logf("goodput under overload is %.0f%% of the peak, with %.0f refusals", 100*overloaded/peak, refusals)
	if overloaded <= 0.8*peak {
		t.Error("it must stay above 80%")
	}
}

func TestSoakStalledSubscribersHoldUpNobody(t *testing.T) {
	const size, records = 4096, 4096 // more than the buffers on the way to a subscriber hold
	subscribers := scaled(t, 1000)
	c := startCluster(t, "log")
	output := addGateway(t, c, "output")
	readAll := func(conns []*websocket.Conn) (wait func()) {
		var readers sync.WaitGroup
		for _, conn := range conns {
			readers.Go(func() {
				if err := readInOrder(conn, size, records); err != nil {
					t.Error(err)
				}
			})
		}
		return readers.Wait
	}
	conns := make([]*websocket.Conn, subscribers)
	for i := range conns {
		conns[i] = subscribe(t, output.Addr, log.Topic)
	}
	stalled, active, began := conns[:subscribers/10], conns[subscribers/10:], time.Now()
	memory := peakMemory(t, []*harness.Server{output}, func() {
		defer readAll(active)()
		submitMany(t, c, size, records)
	})
	t.Logf("%d subscribers got all %d messages in order in %v, beside %d stalled; the gateway had at most %.0f MiB resident",
		len(active), records, time.Since(began).Round(time.Millisecond), len(stalled), memory)
	readAll(stalled)()
}

func readInOrder(conn *websocket.Conn, size, count int) error {
	payload := make([]byte, size)
	for i := range uint64(count) {
		_ = conn.SetReadDeadline(time.Now().Add(patience)) // a broken socket fails the read
		_, msg, err := conn.NextReader()
		if err == nil {
			_, err = io.ReadFull(msg, payload)
		}
		if got := binary.BigEndian.Uint64(payload); err != nil || got != i {
			return fmt.Errorf("expected message %d, and got %d (%w)", i, got, err)
		}
	}
	return nil
}

func TestSoakKillsLoseAndRepeatNothing(t *testing.T) {
	kills := scaled(t, 200)
	c := startCluster(t, "counter", "--snapshot-bytes", "256KiB", "--wal-segment-bytes", "256KiB", "--journal-segment-bytes", "1MiB")
	l, began := startLoad(t, bySDK(t, c.Addrs()), bySDK(t, addGateway(t, c, "input").Addr)), time.Now()
	for range kills {
		victim := c.Nodes[rand.IntN(len(c.Nodes))]
		victim.Kill()
		time.Sleep(rand.N(200 * time.Millisecond))
		must.Succeed(t, victim.Start())
		if rand.IntN(4) > 0 { // otherwise the next kill lands during this recovery
			l.advance(rand.Uint64N(2000))
		}
	}
	l.advance(1000)
	l.audit(c, c.Nodes)
	t.Logf("%d kills in %v: all %d acknowledged inputs are in three identical journals, once", kills, time.Since(began).Round(time.Second), l.acked.Load())
}
