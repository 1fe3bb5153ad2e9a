package signer_test

import (
	"testing"

	"go.uber.org/mock/gomock"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/gateways/internal/mocks"
	"github.com/sequencer/sequencer/gateways/internal/sourcetest"
	"github.com/sequencer/sequencer/gateways/signer"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/kit"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/proofs"
)

func TestTheCodecIsAskedOnlyAboutTheCallersOwnRecords(t *testing.T) {
	keys := newStage(t, 1)
	kit.Explore(t, 10, func(t *kit.Runner) {
		journal, codec := sourcetest.In(t, t.World), kit.Mock(t, "codec", mocks.NewMockOutputCodec)
		kit.Start(t, "signer", func(e env.Env) *signer.Signer {
			return signer.Start(e, signer.Config{Source: journal.Follow(0, 1), Key: keys.key, Codec: codec})
		})
		alice := kit.Start(t, "alice", func(e env.Env) *proofs.Client {
			return proofs.NewClient(e, transport.Config{Seeds: []env.Addr{"signer"}}, keys.verifier)
		}, sim.As(env.Identity{Name: "alice"}))
		withheld := func(submitter string) string {
			journal.Append(submitter, "input")
			reply := kit.NewReply[proofs.Proven](t)
			alice.Invoke(func(c *proofs.Client) { c.Proof(journal.Last(), true, patience, reply.Done) })
			proven := reply.Check()
			t.Check(proven.Leaf, kit.Equal(evidence.LeafHash(journal.Frames[journal.Last()-1].Raw())))
			return proven.Withheld
		}
		routeTo := func(client string) {
			codec.EXPECT().Route(gomock.Any(), gomock.Any()).Do(func(_ *record.Record, send func(machine.Message)) {
				send(machine.Message{Topic: "fills", Client: client})
			})
		}

		t.Check(withheld("bob"), kit.Contains("not this client's"))
		routeTo("alice")
		t.Check(withheld("alice"), kit.Equal(""))
		routeTo("bob")
		t.Check(withheld("alice"), kit.Contains("outputs for others"))
	})
}
