package drill

import (
	"bytes"
	"slices"
	"testing"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/transport"
)

// outputRestart kills one of two output gateways again and again under load. Its
// subscriber gets exactly what the other's does, which is what the journal holds.
func outputRestart(t *testing.T, start Starter) {
	c := start(t, Spec{App: counter.App(), Zones: []string{"a", "a", "a"}, Outputs: 2})
	gateways := c.Addrs(Output)
	steady, restarted := listen(c, gateways[0]), listen(c, gateways[1])
	l := startLoad(c, c.Addrs(Node))
	for range 3 {
		at := restarted.reached(c) + 1 + c.Rand().Uint64N(100)
		c.Await("the seq to restart at", func() bool { return restarted.covers(at) })
		c.Kill(gateways[1])
		l.advance(t, c.Rand().IntN(100))
		c.Start(gateways[1])
	}
	l.stop(t)
	last := uint64(l.sent)

	var want [][]byte
	for f := range sameJournal(t, c, c.Addrs(Node), last).All() {
		var r record.Record
		if err := r.Decode(f.Raw()); err != nil {
			t.Fatal(err)
		}
		want = append(want, r.Replies()...) // the counter broadcasts its reply
	}
	for i, s := range []*listener{steady, restarted, listen(c, gateways[1])} {
		name := [...]string{"the steady gateway's", "the restarted gateway's", "a late"}[i]
		c.Await("the last message", func() bool { return s.covers(last) })
		c.Do(func(env.Env) { s.subscription.Stop() })
		if s.failure != nil || !slices.EqualFunc(s.bodies, want, bytes.Equal) {
			t.Fatalf("%s subscriber has %d messages that are not the journal's %d (%v)", name, len(s.bodies), len(want), s.failure)
		}
	}
}

// A listener subscribes to the counter from seq 1, at one gateway. Its fields
// belong to the client's loop.
type listener struct {
	subscription *transport.Subscription
	bodies       [][]byte
	failure      error
}

func listen(c Cluster, gateway env.Addr) *listener {
	s := new(listener)
	c.Do(func(e env.Env) {
		s.subscription = transport.Subscribe(e, transport.Config{Seeds: []env.Addr{gateway}}, counter.Topic, transport.Cursor{Seq: 1},
			func(d transport.Delivery, err error) {
				for _, m := range d.Messages {
					s.bodies = append(s.bodies, m.Body)
				}
				s.failure = err
			})
	})
	return s
}

func (s *listener) covers(seq uint64) bool {
	return s.subscription.Cursor().Seq > seq || s.failure != nil
}

func (s *listener) reached(c Cluster) (seq uint64) {
	c.Do(func(env.Env) { seq = s.subscription.Cursor().Seq - 1 })
	return seq
}
