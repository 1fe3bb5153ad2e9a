package client_test

import (
	"context"
	"encoding/binary"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/examples/log"
	"github.com/sequencer/sequencer/internal/must"
)

func TestASlowConsumerGetsMoreThanItsInboxHolds(t *testing.T) {
	const count, size = 200, 128 << 10
	cluster := start(t, 1, node.Config{App: log.App()})
	cluster.StartReaders(log.App())
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	c := connect(t, cluster.Addrs(), client.Options{})
	next := uint64(0)
	for d, err := range c.Deliveries(ctx, log.Topic, client.Cursor{}) {
		if err != nil {
			t.Fatal(err)
		}
		if next == 0 { // the subscription is in place, and fills up meanwhile
			for next = 1; next <= count; next++ {
				must.Get(c.Submit(ctx, binary.BigEndian.AppendUint64(make([]byte, size), next)))
			}
			next = 1
		}
		for _, m := range d.Messages {
			if m.Seq != next || binary.BigEndian.Uint64(m.Body[size:]) != next {
				t.Fatalf("got seq %d, want %d", m.Seq, next)
			}
			next++
		}
		if next > count {
			break
		}
	}
}

func TestAnAddressWithoutTheGatewayIsNamed(t *testing.T) {
	other := start(t, 1, node.Config{App: counter.App()})
	key := other.StartReaders(counter.App())
	cluster := start(t, 1, node.Config{App: counter.App()})
	c := connect(t, cluster.Addrs(), client.Options{Cluster: "local", Timeout: 300 * time.Millisecond})
	for _, err := range c.Subscribe(t.Context(), counter.Topic, client.Cursor{}) {
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("subscribing: %v", err)
		}
	}
	verdicts := make(chan client.Verdict, 1)
	watch := must.Get(must.Get(c.Proofs(t.Context(), key.Public())).Watch(300*time.Millisecond, func(v client.Verdict) { verdicts <- v }))
	if err := watch.Add(client.Retained{Seq: 1}); err != nil {
		t.Fatal(err)
	}
	if v := <-verdicts; !errors.Is(v.Err, client.ErrOverdue) || !strings.Contains(v.Err.Error(), cluster.Addrs()) {
		t.Errorf("watching: %v", v.Err)
	}

	c = connect(t, cluster.Addrs(), client.Options{Signers: other.Addrs()})
	must.Get(must.Get(c.Proofs(t.Context(), key.Public())).Head(t.Context(), 0))
	if _, err := must.Get(c.Proofs(t.Context(), evidence.PublicKey{})).Head(t.Context(), 0); err == nil {
		t.Error("a checkpoint passes without its key")
	}
}

func TestReconcileFindsAReceiptThatTheJournalLacks(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t, 1, node.Config{App: log.App()}).Addrs(), client.Options{})
	must.Get(c.Submit(t.Context(), []byte("one")))
	got := must.Get(c.Reconcile(t.Context(), []client.Retained{{Seq: 1, Input: []byte("one")}, {Seq: 2, Input: []byte("two")}}))
	if got.Matched != 1 || len(got.Broken) != 1 || !errors.Is(got.Broken[0].Err, evidence.ErrNotJournaled) {
		t.Errorf("got %+v", got)
	}
}
