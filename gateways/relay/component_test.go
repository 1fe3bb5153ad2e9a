package relay_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/gateways/internal/sourcetest"
	"github.com/sequencer/sequencer/gateways/relay"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/kit"
	"github.com/sequencer/sequencer/transport"
)

func TestAnyInputsComeOutAsTheyWereJournaled(t *testing.T) {
	load := kit.Load[string]{
		Ops:    rapid.SliceOfN(rapid.String(), 1, 40),
		Faults: sourcetest.Faults(), Aim: fault.Aim{Groups: []string{"relay", "source"}}, Probes: relay.Probes(),
	}
	load.Explore(t, 50, func(t *kit.Runner) {
		journal := sourcetest.In(t, t.World)
		kit.Start(t, "relay", func(e env.Env) *relay.Relay {
			return relay.Start(e, relay.Config{Source: journal.Follow(0, 1), Limits: relay.Limits{CacheBytes: 500}})
		})
		reader := kit.Start(t, "reader", func(e env.Env) *transport.Follower {
			return transport.NewFollower(e, transport.Config{Seeds: []env.Addr{"relay"}}, record.Position{})
		})
		load.Play(t, func(input string) { journal.Append("alice", input) })

		var got record.Frame
		for want := slices.Concat(journal.Frames...); len(got) < len(want); {
			page := kit.NewReply[transport.Page](t)
			reader.Invoke(func(f *transport.Follower) { f.Next(page.Done) })
			got = append(got, page.Check().Frames...)
		}
		t.Check(got, kit.Equal(slices.Concat(journal.Frames...)))
	})
}
