package input_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/gateways/input"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/transport/api"
	"github.com/sequencer/sequencer/transport/wire"
)

func with(r *api.SubmitRequest, change func(*api.SubmitRequest)) *api.SubmitRequest {
	change(r)
	return r
}

func keyed(key string, delta int) *api.SubmitRequest {
	return with(add(delta), func(r *api.SubmitRequest) { r.IdempotencyKey = key })
}

func TestSubmit(t *testing.T) {
	c := newCluster(t, 1, nil)
	c.forbidAtNodes([]byte("666"))
	for _, step := range []struct {
		name    string
		request *api.SubmitRequest
		want    string
	}{
		{"plain", request(`{ "delta": 5 }`), `{"seq":1,"total":5}`},
		{"malformed", request(`{"delta":666`), "invalid"},
		{"empty", request(), "invalid"},
		{"raw, and refused by the check", with(request(`{ "delta":666}`), func(r *api.SubmitRequest) { r.Raw = true }), "invalid"},
		{"a batch with one bad input", request(`{"delta":666}`, `x`), "invalid"},
		{"too many inputs", request(make([]string, wire.MaxInputs+1)...), "too-large"},
		{"as another client", with(add(666), func(r *api.SubmitRequest) { r.Client = "bob" }), "denied"},
		{"a long key", keyed(strings.Repeat("k", 257), 666), "too-large"},
		{"a batch", request(`{"delta":1}`, `{"delta":2}`), `{"seq":2,"total":6}{"seq":3,"total":8}`},
		{"an old seq", with(add(1), func(r *api.SubmitRequest) { r.ExpectSeq = 3 }), "seq-conflict"},
		{"the next seq", with(add(1), func(r *api.SubmitRequest) { r.ExpectSeq = 4 }), `{"seq":4,"total":9}`},
	} {
		if got := summary(c.submit(0, step.request)); got != step.want {
			t.Errorf("%s: %s, want %s", step.name, got, step.want)
		}
	}
	var answer *api.QueryResponse
	c.as("alice", func(e env.Env) {
		api.NewClient(e, c.addrs, time.Minute).Query(new(api.QueryRequest), func(r *api.QueryResponse) { answer = r })
	})
	c.await("the answer", func() bool { return answer != nil })
	if string(answer.Body) != `{"seq":4,"total":9}` || c.journal[0].Client != "alice" {
		t.Errorf("the query gave %v, and seq 1 is %q's", answer, c.journal[0].Client)
	}
	if stats := c.first.Stats(); stats.Accepted != 3 || stats.Refused != 8 || stats.InFlight != 0 || stats.Connections != 0 {
		t.Errorf("%+v", stats)
	}
}

func TestKeyHoldsAcrossGatewaysAndRestarts(t *testing.T) {
	c := newCluster(t, 2, nil)
	first := summary(c.submit(0, keyed("k", 5)))
	c.submit(0, add(1))
	c.stopNodes()()
	c.gateways[0].Restart()
	c.pass(time.Second)
	got := []string{first, summary(c.submit(1, keyed("k", 5))), summary(c.submit(0, keyed("k", 5))), summary(c.submit(1, keyed("k", 6)))}
	const receipt = `{"seq":1,"total":5}`
	if want := []string{receipt, receipt, receipt, "key-reused"}; !slices.Equal(got, want) || len(c.journal) != 2 {
		t.Errorf("got %q and %d records, want %q and 2", got, len(c.journal), want)
	}
}

// signing returns alice's key, and has the cluster demand signatures.
func signing(t *testing.T) (*evidence.PrivateKey, func(*input.Config)) {
	text, err := evidence.GenerateKey(rand.NewChaCha8([32]byte{}), "alice")
	if err != nil {
		t.Fatal(err)
	}
	key, err := evidence.ParsePrivateKey([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	registry := new(evidence.Registry)
	registry.Add("alice", key.Public())
	return key, func(c *input.Config) { c.Keys = registry }
}

func TestSignedStreamKeepsItsOrderAndStopsForgeries(t *testing.T) {
	key, demand := signing(t)
	c := newCluster(t, 3, demand)
	c.forbidAtNodes([]byte("666"))
	sign := func(number uint64, signed, sent int) *api.SubmitRequest {
		return with(add(sent), func(r *api.SubmitRequest) {
			r.Inputs[0].Number = number
			r.Inputs[0].Signature = key.SignInput(clusterID, "alice", number, counter.Input(int64(signed)))
		})
	}
	requests := []*api.SubmitRequest{sign(1, 1, 666), add(666)}
	want := []string{"denied", "denied"}
	for n := 1; n <= 40; n++ {
		requests, want = append(requests, sign(uint64(n), 1, 1)), append(want, fmt.Sprintf(`{"seq":%d,"total":%d}`, n, n))
	}
	requests, want = append(requests, sign(40, 1, 1)), append(want, want[len(want)-1]) // a replay
	s := c.stream(&api.SubmitStreamRequest{Requests: requests, InputOnDisconnect: true, Last: true})
	c.await("the stream's end", func() bool { return s.closed && len(c.journal) == 41 })
	if !slices.Equal(s.answers, want) || !s.farewell.Last {
		t.Errorf("got %q, and then %v", s.answers, s.farewell)
	}
	if len(c.journal[0].Signature) == 0 || c.journal[40].Kind != record.KindDisconnect {
		t.Errorf("first and last records: %+v, %+v", c.journal[0], c.journal[40])
	}
}

func TestDisconnectInputOutlastsAnOutage(t *testing.T) {
	c := newCluster(t, 4, nil)
	asking := c.stream(&api.SubmitStreamRequest{Requests: []*api.SubmitRequest{add(5)}, InputOnDisconnect: true})
	other := c.stream(new(api.SubmitStreamRequest))
	c.await("the answer", func() bool { return len(asking.answers) == 1 })
	restart := c.stopNodes()
	asking.process.Kill()
	other.process.Kill()
	c.pass(time.Minute)
	restart()
	c.pass(time.Minute)
	if len(c.journal) != 2 || c.journal[1].Kind != record.KindDisconnect || c.journal[1].Client != "alice" {
		t.Errorf("the journal is %+v", c.journal)
	}
}

func TestStreamIsTurnedAway(t *testing.T) {
	c := newCluster(t, 5, func(c *input.Config) { c.App.OnDisconnect = nil })
	for want, first := range map[api.Code]*api.SubmitStreamRequest{
		api.Code_CODE_INVALID:   {InputOnDisconnect: true, Requests: []*api.SubmitRequest{add(1)}},
		api.Code_CODE_DENIED:    {Client: "bob", Requests: []*api.SubmitRequest{add(1)}},
		api.Code_CODE_TOO_LARGE: {Requests: slices.Repeat([]*api.SubmitRequest{{}}, api.StreamWindowRequests+1)},
	} {
		s := c.stream(first)
		c.await("the stream's end", func() bool { return s.closed })
		if s.farewell.GetError().GetCode() != want || len(c.journal) > 0 {
			t.Errorf("got %v and %d records, want %v", s.farewell, len(c.journal), want)
		}
	}
}

func TestOutcomeIsUnknownOnlyOnceSent(t *testing.T) {
	c := newCluster(t, 6, nil)
	c.submit(0, add(1))
	var heal []func()
	for _, n := range c.nodes {
		heal = append(heal, c.Impair(n, c.gateways[0], sim.Impairment{Clog: true}))
	}
	sent, unsent := c.submit(0, keyed("k", 2)).Error, c.submit(0, add(666)).Error
	if sent.GetCode() != api.Code_CODE_OUTCOME_UNKNOWN || !sent.Retryable || unsent.GetCode() != api.Code_CODE_UNAVAILABLE {
		t.Fatalf("sent: %v; never sent: %v", sent, unsent)
	}
	for _, h := range heal {
		h()
	}
	if got := summary(c.submit(0, keyed("k", 2))); got != `{"seq":2,"total":3}` || len(c.journal) != 2 {
		t.Errorf("the retry gave %s, with %d records", got, len(c.journal))
	}
}

func TestBoundsRefuseAtOnce(t *testing.T) {
	c := newCluster(t, 7, func(c *input.Config) { c.Limits = input.Limits{MaxInFlight: 2, MaxConnections: 1} })
	s := c.stream(&api.SubmitStreamRequest{Requests: []*api.SubmitRequest{add(1), add(1), add(1)}})
	c.await("the answers", func() bool { return len(s.answers) == 3 })
	if second := c.submit(0, add(1)).Error; s.answers[2] != "overloaded" || !second.GetRetryable() || len(c.journal) != 2 {
		t.Errorf("the stream got %q, and a second connection %v", s.answers, second)
	}
}

// faultyCodec panics on one body, and renders a reply as its seq demands.
type faultyCodec struct{ machine.InputCodec }

func (c faultyCodec) DecodeInput(body []byte) ([]byte, error) {
	if string(body) == "boom" {
		panic("boom")
	}
	return c.InputCodec.DecodeInput(body)
}

func (faultyCodec) EncodeReply(seq uint64, _ [][]byte) ([]byte, error) {
	if seq == 1 {
		return nil, errors.New("cannot")
	}
	return make([]byte, 32<<20), nil
}

func TestFaultyCodecLosesNoReceipt(t *testing.T) {
	c := newCluster(t, 8, func(c *input.Config) { c.App.Input = faultyCodec{c.App.Input} })
	if got := summary(c.submit(0, request("boom"))); got != "invalid" {
		t.Errorf("a panic gave %s", got)
	}
	if r := c.submit(0, add(5)).Receipts; len(r) != 1 || len(r[0].Replies) != 1 {
		t.Errorf("a reply that cannot be rendered gave %v", r)
	}
	if r := c.submit(0, add(5)).Receipts; len(r) != 1 || r[0].Seq != 2 || !r[0].Incomplete {
		t.Errorf("a reply over the size limit gave %v", r)
	}
}

func TestShutdownAnswersWhatItTook(t *testing.T) {
	c := newCluster(t, 9, nil)
	s := c.stream(&api.SubmitStreamRequest{Requests: []*api.SubmitRequest{add(5)}, InputOnDisconnect: true})
	c.await("the request", func() bool { return c.first.Stats().InFlight == 1 })
	c.gateways[0].Do(func(env.Env) { c.first.Shutdown() })
	c.await("the end", func() bool { return s.closed && !c.gateways[0].Up() })
	if !slices.Equal(s.answers, []string{`{"seq":1,"total":5}`}) || !s.farewell.GetError().GetRetryable() || len(c.journal) != 2 {
		t.Errorf("got %q, then %v, with %d records", s.answers, s.farewell, len(c.journal))
	}
}

func TestStalledReaderIsWaitedForUpToTheBound(t *testing.T) {
	const messages, each = 20, 100
	for backlog, whole := range map[int]bool{1 << 20: true, 1 << 10: false} {
		c := newCluster(t, 10, func(c *input.Config) { c.Limits.MaxBacklogBytes = backlog })
		s := c.stream()
		c.pass(time.Second)
		release := c.Impair(c.gateways[0], s.process, sim.Impairment{Clog: true})
		for i := range messages {
			m := &api.SubmitStreamRequest{Requests: slices.Repeat([]*api.SubmitRequest{add(1)}, each), Last: i == messages-1}
			s.process.Do(func(env.Env) { _ = s.conn.Send(api.Encode(m)) }) // it fails once the stream is dropped
			c.pass(100 * time.Millisecond)
		}
		release()
		c.await("the stream's end", func() bool { return s.closed })
		if s.farewell.Last != whole || (len(s.answers) == messages*each) != whole {
			t.Errorf("with a backlog of %d: %d answers, and last is %v", backlog, len(s.answers), s.farewell.Last)
		}
		for i, answer := range s.answers {
			if answer != fmt.Sprintf(`{"seq":%d,"total":%[1]d}`, i+1) {
				t.Fatalf("answer %d is %s", i+1, answer)
			}
		}
	}
}
