package client_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/examples/log"
	"github.com/sequencer/sequencer/internal/localcluster"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/realnet/trust"
	"github.com/sequencer/sequencer/transport/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t testing.TB, nodes int, config node.Config) *localcluster.Cluster {
	cluster := localcluster.Start(nodes, config, nil)
	t.Cleanup(cluster.Close)
	return cluster
}

func connect(t testing.TB, addrs string, o client.Options) *client.Client {
	c := must.Get(client.New(addrs, o))
	t.Cleanup(func() { c.Close() })
	return c
}

// muteAddr takes connections and says nothing.
func muteAddr(t *testing.T) string {
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

func codeOf(err error) wire.Code {
	if r, ok := errors.AsType[*client.Refusal](err); ok && !errors.Is(err, client.ErrOutcomeUnknown) {
		return r.Code
	}
	return 0
}

func TestConcurrentSubmitsAndAFollowerSurviveTheLeader(t *testing.T) {
	const writers, each = 8, 200
	cluster, ctx := start(t, 3, node.Config{App: log.App()}), t.Context()
	c := connect(t, cluster.Addrs(), client.Options{})
	must.Get(c.Submit(ctx, []byte("first")))
	leader := must.Get(c.Status(ctx)).Leader

	var (
		running sync.WaitGroup
		bySeq   sync.Map
	)
	for w := range writers {
		running.Go(func() {
			for i := range each {
				input := fmt.Sprint(w, "/", i)
				receipt, err := c.Submit(ctx, []byte(input))
				if err != nil {
					t.Error(err)
					return
				}
				bySeq.Store(receipt.Seq, input)
			}
		})
	}
	var followed []string
	limited, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for r, err := range c.Follow(limited, 2) {
		if err != nil {
			t.Fatal(err)
		}
		if followed = append(followed, string(r.Input)); len(followed) == 100 {
			cluster.Hosts[leader-1].Close()
		} else if len(followed) == writers*each {
			break
		}
	}
	running.Wait()
	for i, input := range followed {
		if acked, _ := bySeq.Load(uint64(i + 2)); acked != input {
			t.Fatalf("seq %d has %q, and was acknowledged for %q", i+2, input, acked)
		}
	}
	if seq := must.Get(c.Query(ctx, nil)).Seq; seq != 1+writers*each {
		t.Errorf("the journal ends at %d", seq)
	}
}

func TestSubmitAsyncWaitsForRoomAndKeepsItsOrder(t *testing.T) {
	const count = 400_000 // more than the queue holds
	c := connect(t, start(t, 1, node.Config{App: log.App()}).Addrs(), client.Options{Timeout: time.Minute})
	var next, wrong uint64
	done := func(receipts []client.Receipt, err error) {
		if next++; err != nil || receipts[0].Seq != next {
			wrong++
		}
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range count {
		if err := c.SubmitAsync(t.Context(), []byte{}, done); err != nil {
			t.Fatal(err)
		}
	}
	if err := c.Flush(t.Context()); err != nil || next != count || wrong > 0 {
		t.Fatalf("%v, with %d answers of which %d are wrong", err, next, wrong)
	}
	if runtime.ReadMemStats(&after); after.Mallocs-before.Mallocs > count/2 {
		t.Errorf("client and node made %d allocations", after.Mallocs-before.Mallocs)
	}
}

func TestARefusalTakesNoSeqAndLosesNoNeighbour(t *testing.T) {
	c, ctx := connect(t, start(t, 1, node.Config{App: counter.App()}).Addrs(), client.Options{}), t.Context()
	for _, bad := range []struct {
		client.Request
		want wire.Code
	}{
		{client.Request{}, wire.CodeInvalid},
		{client.Request{Inputs: []client.Input{{Payload: []byte("five")}}}, wire.CodeInvalid},
		{client.Request{Inputs: []client.Input{{Payload: counter.Input(1)}, {Payload: []byte("five")}}}, wire.CodeInvalid},
		{client.Request{Inputs: []client.Input{{Payload: counter.Input(1), Signature: []byte("short")}}}, wire.CodeInvalid},
		{client.Request{Inputs: []client.Input{{Payload: make([]byte, wire.MaxRequestBytes+1)}}}, wire.CodeTooLarge},
		{client.Request{Inputs: make([]client.Input, wire.MaxInputs+1)}, wire.CodeTooLarge},
		{client.Request{Inputs: make([]client.Input, 1), Key: strings.Repeat("k", 300)}, wire.CodeTooLarge},
	} {
		if _, err := c.SubmitRequest(ctx, bad.Request); codeOf(err) != bad.want {
			t.Errorf("got %v, want %v", err, bad.want)
		}
	}
	if receipt, err := c.Submit(ctx, counter.Input(1)); err != nil || receipt.Seq != 1 {
		t.Errorf("got %+v, %v", receipt, err)
	}
}

func TestADeadlineSaysThatNothingWasSent(t *testing.T) {
	addr := muteAddr(t)
	c := connect(t, addr, client.Options{Timeout: 50 * time.Millisecond})
	_, err := c.Submit(context.Background(), nil)
	if codeOf(err) != wire.CodeUnavailable || !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), addr) {
		t.Errorf("got %v", err)
	}
	if _, _, err := c.Bounds(context.Background()); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("reading got %v", err)
	}
}

func TestWithoutAQuorumTheOutcomeIsUnknown(t *testing.T) {
	cluster := start(t, 2, node.Config{App: log.App()})
	c := connect(t, cluster.Addrs(), client.Options{})
	must.Get(c.Submit(t.Context(), nil))
	cluster.Hosts[2-must.Get(c.Status(t.Context())).Leader].Close()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := c.Submit(ctx, nil); !errors.Is(err, client.ErrOutcomeUnknown) || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestCancelAndCloseEndEveryCall(t *testing.T) {
	c := connect(t, muteAddr(t), client.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(10*time.Millisecond, cancel)
	if _, err := c.Submit(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	var (
		failed  atomic.Int32
		waiting sync.WaitGroup
	)
	count := func(err error) {
		if err != nil {
			failed.Add(1)
		}
	}
	count(c.SubmitAsync(t.Context(), nil, func(_ []client.Receipt, err error) { count(err) }))
	waiting.Go(func() { _, err := c.Query(t.Context(), nil); count(err) })
	waiting.Go(func() {
		for _, err := range c.Follow(t.Context(), 1) {
			count(err)
		}
	})
	time.Sleep(10 * time.Millisecond)
	c.Close()
	waiting.Wait()
	if _, err := c.Submit(t.Context(), nil); failed.Load() != 3 || !errors.Is(err, client.ErrClosed) {
		t.Errorf("%d of 3 calls failed, and a later one got %v", failed.Load(), err)
	}
}

func TestASignedInputAppliesOnceFromAnyClient(t *testing.T) {
	key := must.Get(evidence.ParsePrivateKey([]byte(must.Get(evidence.GenerateKey(rand.Reader, "alice")))))
	registry := must.Get(evidence.ParseRegistry([]byte(key.Public().String())))
	addrs, ctx := start(t, 1, node.Config{App: log.App(), Keys: registry}).Addrs(), t.Context()
	signing, plain := connect(t, addrs, client.Options{Signer: key}), connect(t, addrs, client.Options{Name: "alice"})

	must.Get(signing.Submit(ctx, []byte("signed by default")))
	kept := client.Request{Inputs: []client.Input{must.Get(signing.Sign(ctx, []byte("kept")))}}
	for _, c := range []*client.Client{signing, plain} {
		if receipts, err := c.SubmitRequest(ctx, kept); err != nil || receipts[0].Seq != 2 {
			t.Errorf("got %v, %v", receipts, err)
		}
	}
	if _, err := plain.Submit(ctx, []byte("unsigned")); codeOf(err) != wire.CodeDenied {
		t.Errorf("got %v", err)
	}
}

func TestCredentialsNameTheClientAndLimitIt(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	authority := must.Get(trust.OpenAuthority(dir))
	if err := errors.Join(
		authority.Issue(env.Identity{Name: "node", Rights: []env.Right{wire.RightPeer}}, []string{"127.0.0.1"}, time.Hour),
		authority.Issue(env.Identity{Name: "auditor", Rights: []env.Right{wire.RightJournal}}, nil, time.Hour),
	); err != nil {
		t.Fatal(err)
	}
	server, auditor := authority.Config("node"), authority.Config("auditor")
	server.Tokens = filepath.Join(dir, "tokens")
	token := must.Get(trust.AddToken(server.Tokens, env.Identity{Name: "alice"}))
	cluster := localcluster.Start(1, node.Config{App: log.App()}, must.Get(trust.Load(server)))
	defer cluster.Close()
	with := func(name string, tls client.TLS) *client.Client {
		tls.CA = server.CA
		return connect(t, cluster.Addrs(), client.Options{Name: name, TLS: &tls})
	}

	alice := with("", client.TLS{Token: token})
	must.Get(alice.Submit(ctx, nil))
	var authors []string
	for r, err := range with("", client.TLS{Cert: auditor.Cert, Key: auditor.Key}).Records(ctx, 0) {
		authors = append(authors, must.Get(r, err).Client)
	}
	if fmt.Sprint(authors) != "[alice]" {
		t.Errorf("the journal has records of %q", authors)
	}
	_, _, readErr := alice.Bounds(ctx)
	_, tokenErr := with("", client.TLS{Token: "wrong"}).Submit(ctx, nil)
	_, nameErr := with("bob", client.TLS{Token: token}).Submit(ctx, nil)
	for i, err := range []error{readErr, tokenErr, nameErr, alice.Trim(ctx, 1)} {
		if codeOf(err) != wire.CodeDenied {
			t.Errorf("call %d got %v", i, err)
		}
	}
}

func TestTheMembershipStreamShowsARemoval(t *testing.T) {
	c := connect(t, start(t, 3, node.Config{App: log.App()}).Addrs(), client.Options{})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var index uint64
	for m, err := range c.WatchMembers(ctx) {
		if err != nil || m.Index < index {
			t.Fatalf("got %+v, %v after index %d", m, err, index)
		}
		if _, listed := m.Find(3); !listed {
			return
		}
		if err := c.RemoveMember(ctx, 3); err != nil {
			t.Fatal(err)
		}
		index = m.Index + 1
	}
}

func TestBadAddressesAreNamed(t *testing.T) {
	for _, addrs := range []string{"", " , ", "localhost", "127.0.0.1:7001,node2:port", "127.0.0.1:0"} {
		if _, err := client.New(addrs, client.Options{}); err == nil || !strings.Contains(err.Error(), "address") {
			t.Errorf("%q: got %v", addrs, err)
		}
	}
}
