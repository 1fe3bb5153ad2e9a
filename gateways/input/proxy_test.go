package input_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/gateways/input"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

func hello() *wire.Hello { return &wire.Hello{Version: wire.Version} }

func inputs(delta int64) []wire.Input { return []wire.Input{{Payload: counter.Input(delta)}} }

// last describes the last answer: a refusal's code, or else its type.
func last(answers []wire.Message) string {
	if len(answers) == 0 {
		return "nothing"
	}
	if r, ok := answers[len(answers)-1].(*wire.Refusal); ok {
		return r.Code.String()
	}
	return fmt.Sprintf("%T", answers[len(answers)-1])
}

func TestPassThroughLendsNoRights(t *testing.T) {
	c := newCluster(t, 1, nil)
	trim := &wire.Admin{ID: 1, Op: wire.OpTrim, Seq: 1}
	for _, step := range []struct {
		name     string
		rights   []env.Right
		messages []wire.Message
		want     string
	}{
		{"status", nil, []wire.Message{hello(), &wire.GetStatus{ID: 1}}, "*wire.Status"},
		{"members", nil, []wire.Message{hello(), &wire.WatchMembers{ID: 1}}, "*wire.Members"},
		{"query", nil, []wire.Message{hello(), &wire.Query{ID: 1}}, "*wire.Answer"},
		{"ping", nil, []wire.Message{hello(), &wire.Ping{ID: 1}}, "*wire.Pong"},
		{"admin", []env.Right{wire.RightAdmin}, []wire.Message{hello(), trim}, "*wire.Done"},
		{"no Hello", nil, []wire.Message{&wire.Query{ID: 1}}, "invalid"},
		{"another name", nil, []wire.Message{&wire.Hello{Version: wire.Version, Client: "bob"}}, "denied"},
		{"as a gateway", nil, []wire.Message{&wire.Hello{Version: wire.Version, Gateway: true}}, "denied"},
		{"a second Hello", nil, []wire.Message{hello(), &wire.Hello{Version: wire.Version, Client: "bob"}}, "invalid"},
		{"the journal", nil, []wire.Message{hello(), &wire.Read{ID: 1}}, "invalid"},
	} {
		if got := last(c.native("alice", step.rights, step.messages...)); got != step.want {
			t.Errorf("%s: %s, want %s", step.name, got, step.want)
		}
	}
	for _, call := range []wire.Message{trim, &wire.Query{ID: 1, Client: "bob"}} {
		answers := c.native("alice", nil, hello(), call)
		if len(answers) != 2 || last(answers[:1]) != "denied" || len(answers[1].(*wire.Welcome).Alternatives) > 0 {
			t.Errorf("%+v got %+v, want a refusal and a Welcome that names no node", call, answers)
		}
	}

	opened := c.native("bob", nil, hello(), &wire.OpenSession{ID: 1})[1].(*wire.SessionOpened)
	theft := &wire.Submit{ID: 1, Session: opened.Session, First: 1, Requests: wire.Requests(nil).Append(&wire.Request{Inputs: inputs(1)})}
	c.native("alice", nil, hello(), theft, &wire.CloseSession{ID: 2, Session: opened.Session})
	if len(c.journal) > 0 {
		t.Errorf("alice used bob's session: %+v", c.journal)
	}
	if got := last(c.native("bob", nil, hello(), theft)); got != "*wire.Receipts" || len(c.journal) != 1 {
		t.Errorf("bob's own use of his session got %s", got)
	}
}

func TestGatewayOwnsUpToItsMissingRight(t *testing.T) {
	c := newCluster(t, 1, nil)
	c.addrs[0] = c.Add("plain-gateway", func(e env.Env) {
		input.Start(e, input.Config{Cluster: clusterID, App: counter.App(), Nodes: []env.Addr{"node1"}})
	}, sim.As(env.Identity{Name: "plain", Rights: []env.Right{wire.RightGateway}})).Addr()
	c.pass(time.Second)
	answers := c.native("alice", []env.Right{wire.RightAdmin}, hello(), &wire.Admin{ID: 1, Op: wire.OpTrim, Seq: 1})
	if last(answers) != "denied" || !strings.Contains(answers[1].(*wire.Refusal).Reason, "gateway's own") {
		t.Errorf("got %+v", answers[len(answers)-1])
	}
}

func TestPassThroughStopsBadInputsAndKeepsTheRest(t *testing.T) {
	key, demand := signing(t)
	c := newCluster(t, 2, demand)
	c.forbidAtNodes([]byte("666"))
	signed := func(number uint64, payload, sent string) []wire.Input {
		return []wire.Input{{Payload: []byte(sent), Number: number, Signature: key.SignInput(clusterID, "alice", number, []byte(payload))}}
	}
	const good, forged = `{"delta":1}`, `{"delta":666}`
	var got []string
	c.as("alice", func(e env.Env) {
		client := transport.NewClient(e, transport.Config{Seeds: c.addrs})
		for _, q := range []wire.Request{
			{Inputs: signed(1, good, good)},
			{Inputs: signed(2, good, forged)},
			{Inputs: inputs(666)},
			{Inputs: signed(3, "666", "666")},
			{Inputs: signed(4, forged, forged), Client: "bob"},
			{Inputs: signed(5, forged, forged), Disconnect: true},
			{Inputs: signed(6, good, good)},
		} {
			err := client.Submit(&q, time.Minute, func(receipts []wire.Receipt, err error) {
				if refusal, ok := errors.AsType[*wire.Refusal](err); ok {
					got = append(got, refusal.Code.String())
				} else if err == nil {
					got = append(got, fmt.Sprint(receipts[0].Seq))
				}
			})
			if err != nil {
				t.Error(err)
			}
		}
	})
	c.await("the outcomes", func() bool { return len(got) == 7 })
	if want := []string{"1", "denied", "denied", "invalid", "denied", "denied", "2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPassThroughWithoutALeader(t *testing.T) {
	c := newCluster(t, 3, nil)
	c.nodes[0].Kill()
	c.nodes[1].Kill()
	c.pass(5 * time.Second)
	var status *wire.Status
	c.as("alice", func(e env.Env) {
		transport.NewClient(e, transport.Config{Seeds: c.addrs}).Status(time.Minute, func(s *wire.Status, _ error) { status = s })
	})
	c.await("the survivor's status", func() bool { return status != nil })
	answers := c.native("alice", nil, hello(), &wire.OpenSession{ID: 1})
	if last(answers) != "unavailable" || answers[len(answers)-1].(*wire.Refusal).Leader != "" {
		t.Errorf("got %+v, want a retryable refusal that names no node", answers[len(answers)-1])
	}
}

func TestSilentCallerIsDropped(t *testing.T) {
	c := newCluster(t, 4, nil)
	c.native("alice", nil)
	before := c.first.Stats().Connections
	c.pass(3 * time.Minute)
	if after := c.first.Stats().Connections; before != 1 || after != 0 {
		t.Errorf("%d connections, and later %d", before, after)
	}
}
