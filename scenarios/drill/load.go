package drill

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

// A load is clients that each keep a few inputs to the counter in flight, and
// never give up on one. Its fields belong to the client's loop.
type load struct {
	cluster  Cluster
	stopped  bool
	inFlight int
	sent     int64 // the n-th input adds n
	acks     []ack
	failure  error
}

type ack struct {
	seq     uint64
	delta   int64
	latency time.Duration
}

func startLoad(c Cluster, servers []env.Addr) *load {
	const clients, inFlightEach = 3, 4
	l := &load{cluster: c}
	c.Do(func(e env.Env) {
		for i := range clients {
			// Each starts at another server, so most are redirected.
			first := i % len(servers)
			client := transport.NewClient(e, transport.Config{Seeds: slices.Concat(servers[first:], servers[:first])})
			for range inFlightEach {
				l.submit(e, client)
			}
		}
	})
	return l
}

func (l *load) submit(e env.Env, client *transport.Client) {
	l.sent++
	l.inFlight++
	delta, began := l.sent, e.Now()
	done := func(receipts []wire.Receipt, err error) {
		if l.inFlight--; err != nil {
			l.failure = err
			return
		}
		l.acks = append(l.acks, ack{receipts[0].Seq, delta, e.Now() - began})
		if !l.stopped {
			l.submit(e, client)
		}
	}
	if err := client.Submit(&wire.Request{Inputs: []wire.Input{{Payload: counter.Input(delta)}}}, 0, done); err != nil {
		done(nil, err)
	}
}

// advance waits for at least n more acknowledgements, and returns them.
func (l *load) advance(t *testing.T, n int) (acks []ack) {
	t.Helper()
	from := l.acked()
	var failure error
	l.cluster.Await("acknowledgements", func() bool {
		acks, failure = l.acks[from:], l.failure
		return len(acks) >= n || failure != nil
	})
	if failure != nil {
		t.Fatalf("a submit failed: %v", failure)
	}
	return acks
}

func (l *load) acked() (n int) {
	l.cluster.Do(func(env.Env) { n = len(l.acks) })
	return n
}

// stop waits for every input in flight. The fields are then the drill's to read.
func (l *load) stop(t *testing.T) {
	t.Helper()
	l.cluster.Do(func(env.Env) { l.stopped = true })
	l.cluster.Await("the last acknowledgements", func() bool { return l.inFlight == 0 })
	if l.failure != nil {
		t.Fatalf("a submit failed: %v", l.failure)
	}
}

// audit checks a stopped load against a journal that holds nothing else: it has no
// gap, each input is at the seq in its receipt, and the total is exact.
func (l *load) audit(t *testing.T, journal record.Frames) {
	t.Helper()
	if end, err := journal.Verify(record.Position{}); err != nil || end.Seq != uint64(l.sent) {
		t.Fatalf("%d inputs were acknowledged, and the journal ends at seq %d (%v)", l.sent, end.Seq, err)
	}
	frames := slices.Collect(journal.All())
	decode := func(seq uint64) (rec record.Record) {
		if err := rec.Decode(frames[seq-1].Raw()); err != nil {
			t.Fatal(err)
		}
		return rec
	}
	for _, a := range l.acks {
		if got, want := decode(a.seq).Input, counter.Input(a.delta); !bytes.Equal(got, want) {
			t.Fatalf("%s was acknowledged at seq %d, which holds %s", want, a.seq, got)
		}
	}
	var last counter.Answer
	if err := json.Unmarshal(decode(uint64(l.sent)).Outputs[0].Data, &last); err != nil || last.Total != l.sent*(l.sent+1)/2 {
		t.Fatalf("the total is %d, not %d (%v)", last.Total, l.sent*(l.sent+1)/2, err)
	}
}

// leaderOf returns the node that answers a query.
func leaderOf(t *testing.T, c Cluster) (leader env.Addr) {
	t.Helper()
	var failure error
	c.Do(func(e env.Env) {
		client := transport.NewClient(e, transport.Config{Seeds: c.Addrs(Node)})
		client.Query(wire.Query{}, 0, func(_ *wire.Answer, err error) {
			leader, failure = client.Addr(), err
			client.Close(nil)
		})
	})
	c.Await("a leader", func() bool { return leader != "" })
	if failure != nil {
		t.Fatalf("looking for the leader: %v", failure)
	}
	return leader
}

// sameJournal waits until each node's disk has the records up to last, and
// returns them if they are the same bytes everywhere.
func sameJournal(t *testing.T, c Cluster, nodes []env.Addr, last uint64) (journal record.Frames) {
	t.Helper()
	const pause, patience = 50 * time.Millisecond, 1200
	for i, node := range nodes {
		var own record.Frames
		for tries := 0; ; tries++ {
			own = c.Journal(node)
			if end, _ := own.Verify(record.Position{}); end.Seq >= last {
				break
			} else if tries == patience {
				t.Fatalf("the journal of %s stays at seq %d, short of %d", node, end.Seq, last)
			}
			c.Sleep(pause)
		}
		if i > 0 && !bytes.Equal(own, journal) {
			t.Fatalf("the journals of %s and %s differ", nodes[0], node)
		}
		journal = own
	}
	return journal
}

func without(addrs []env.Addr, gone ...env.Addr) []env.Addr {
	return slices.DeleteFunc(slices.Clone(addrs), func(a env.Addr) bool { return slices.Contains(gone, a) })
}
