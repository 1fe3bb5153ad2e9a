package input_test

import (
	"errors"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/gateways/input"
	"github.com/sequencer/sequencer/gateways/internal/mocks"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/kit"
	"github.com/sequencer/sequencer/transport/api"
	"github.com/sequencer/sequencer/transport/wire"
)

// signedCall is alice's call to a gateway whose codec and keys are mocks, in front
// of one node. Its exchange has the messages that carry inputs and their outcomes.
func signedCall(t *kit.Runner, steps ...kit.Step) *api.SubmitResponse {
	app := counter.App()
	keys := kit.Mock(t, "keys", mocks.NewMockVerifier)
	kit.Start(t, "node", func(e env.Env) *node.Node {
		return node.Start(e, node.Config{Cluster: clusterID, ID: 1, Founders: []wire.Member{{ID: 1, Addr: "node"}}, App: app, Keys: keys, Limits: node.DefaultLimits()})
	})
	config := input.Config{Cluster: clusterID, App: app, Nodes: []env.Addr{"node"}, Keys: keys}
	config.App.Input = kit.Mock(t, "codec", mocks.NewMockInputCodec)
	kit.Start(t, "gateway", func(e env.Env) *input.Gateway { return input.Start(e, config) })
	alice := kit.Start(t, "alice", func(e env.Env) *api.Client { return api.NewClient(e, []env.Addr{"gateway"}, time.Minute) }, sim.As(env.Identity{Name: "alice"}))
	t.Pass(t.Between(2*time.Second, 3*time.Second))

	t.Watch(func(m sim.Message) string {
		if m.Service == api.ServiceSubmit {
			return "public"
		}
		switch decoded, _ := wire.Decode(m.Data); decoded.(type) {
		case *wire.Submit:
			return "Submit"
		case *wire.Receipts:
			return "Receipts"
		}
		return ""
	})
	t.Settle = 5 * time.Second
	t.Expect(kit.Message("alice", "gateway", "public"))
	t.Expect(steps...)
	t.Expect(kit.Message("gateway", "alice", "public"))
	response := kit.NewReply[*api.SubmitResponse](t)
	alice.Invoke(func(c *api.Client) {
		c.Submit(&api.SubmitRequest{Inputs: []*api.Input{{Body: []byte("five"), Number: 7, Signature: make([]byte, 64)}}}, response.Set)
	})
	t.Verify()
	return response.Check()
}

func decoded() []kit.Step {
	return []kit.Step{
		kit.Call("gateway", "codec", "DecodeInput", "five"),
		kit.Return("codec", "gateway", counter.Input(5), nil),
		kit.Call("gateway", "keys", "Verify", clusterID, "alice", 7, counter.Input(5), make([]byte, 64)),
	}
}

func TestAnInputIsDecodedVerifiedOnceProposedAndAnswered(t *testing.T) {
	kit.Explore(t, 20, func(t *kit.Runner) {
		response := signedCall(t, append(decoded(),
			kit.Message("gateway", "node", "Submit"),
			kit.Message("node", "gateway", "Receipts"),
			kit.Call("gateway", "codec", "EncodeReply", 1, kit.Any()),
			kit.Return("codec", "gateway", "done", nil),
		)...)
		t.Check(response.Receipts, kit.Equal([]*api.Receipt{{Seq: 1, Body: []byte("done")}}))
	})
}

func TestAForgeryGetsNoFurtherThanTheKeys(t *testing.T) {
	kit.Explore(t, 20, func(t *kit.Runner) {
		response := signedCall(t, append(decoded(), kit.Return("keys", "gateway", errors.New("forged")))...)
		t.Check(response.Error.GetCode(), kit.Equal(api.Code_CODE_DENIED))
	})
}

func TestAMalformedBodyGetsNoFurtherThanTheCodec(t *testing.T) {
	kit.Explore(t, 20, func(t *kit.Runner) {
		response := signedCall(t,
			kit.Call("gateway", "codec", "DecodeInput", "five"),
			kit.Return("codec", "gateway", nil, "not a number"),
		)
		t.Check(response.Error, kit.Contains("not a number"))
	})
}
