package output_test

import (
	"fmt"
	"testing"

	"go.uber.org/mock/gomock"
	"pgregory.net/rapid"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/gateways/internal/mocks"
	"github.com/sequencer/sequencer/gateways/internal/sourcetest"
	"github.com/sequencer/sequencer/gateways/output"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/kit"
	"github.com/sequencer/sequencer/transport"
)

// An addressed record has one message, for everyone if Client is empty.
type addressed struct{ Topic, Client string }

func TestASubscriberGetsItsOwnMessagesThroughFaults(t *testing.T) {
	load := kit.Load[addressed]{
		Ops: rapid.SliceOfN(rapid.Custom(func(t *rapid.T) addressed {
			return addressed{rapid.SampledFrom([]string{"a", "b"}).Draw(t, "topic"), rapid.SampledFrom([]string{"", "alice", "bob"}).Draw(t, "client")}
		}), 10, 60),
		Faults: sourcetest.Faults(), Aim: fault.Aim{Groups: []string{"gateway", "source"}}, Probes: output.Probes(),
	}
	load.Explore(t, 100, func(t *kit.Runner) {
		journal, codec := sourcetest.In(t, t.World), kit.Mock(t, "codec", mocks.NewMockOutputCodec)
		codec.EXPECT().Route(gomock.Any(), gomock.Any()).AnyTimes().Do(func(r *record.Record, send func(machine.Message)) {
			send(machine.Message{Topic: string(r.Input), Client: r.Client, Body: fmt.Append(nil, r.Seq)})
		})
		kit.Start(t, "gateway", func(e env.Env) *output.Gateway {
			return output.Start(e, output.Config{Source: journal.Follow(0, 1), Codec: codec, Limits: output.Limits{CacheBytes: 500}})
		})
		var got, want []string
		var next transport.Cursor
		kit.Start(t, "alice", func(e env.Env) *transport.Subscription {
			return transport.Subscribe(e, transport.Config{Seeds: []env.Addr{"gateway"}}, "a", transport.Cursor{Seq: 1}, func(d transport.Delivery, err error) {
				t.Check(err, kit.Equal(nil))
				for _, m := range d.Messages {
					got = append(got, string(m.Body))
				}
				next = d.Next
			})
		}, sim.As(env.Identity{Name: "alice"}))

		load.Play(t, func(m addressed) {
			if journal.Append(m.Client, m.Topic); m.Topic == "a" && m.Client != "bob" {
				want = append(want, fmt.Sprint(journal.Last()))
			}
		})
		t.Await("alice to reach the end", func() bool { return next.Seq > journal.Last() })
		t.Check(got, kit.Equal(want))
	})
}
