package output_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/gateways/internal/sourcetest"
	"github.com/sequencer/sequencer/gateways/output"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/transport"
)

// codec reads an input as messages of the form topic, or topic@client. A body
// names its message, and comes in a buffer that is reused.
type codec struct {
	routed int
	buffer []byte
}

func (c *codec) Route(r *record.Record, send func(machine.Message)) {
	c.routed++
	for i, word := range strings.Fields(string(r.Input)) {
		if word == "panic" {
			panic("secret")
		}
		topic, client, _ := strings.Cut(word, "@")
		c.buffer = fmt.Appendf(c.buffer[:0], "%d.%d %s", r.Seq, i, word)
		send(machine.Message{Topic: topic, Client: client, Body: c.buffer})
	}
}

type stage struct {
	*sourcetest.World
	t        testing.TB
	codec    codec
	inputs   []string
	gateways map[env.Addr]*output.Gateway
}

func newStage(t testing.TB, seed uint64) *stage {
	return &stage{World: sourcetest.New(t, seed), t: t, gateways: map[env.Addr]*output.Gateway{}}
}

func (s *stage) write(inputs ...string) {
	for _, input := range inputs {
		s.inputs = append(s.inputs, input)
		s.Append("writer", input)
	}
}

func (s *stage) writeRandom(random *rand.Rand, records int) {
	words := []string{"a", "a", "ab", "b", "a@alice", "ab@alice", "a@bob", "b@bob"}
	for range records {
		input := ""
		for range random.IntN(5) {
			input += words[random.IntN(len(words))] + " "
		}
		s.write(input)
	}
}

func (s *stage) gateway(name string, source transport.Config, limits output.Limits) *sim.Process {
	c := output.Config{Source: source, Codec: &s.codec, Limits: limits}
	if err := c.Validate(); err != nil {
		s.t.Fatal(err)
	}
	return s.Add(name, func(e env.Env) { s.gateways[e.Addr()] = output.Start(e, c) }, sim.Unsupervised())
}

// A subscriber resumes after its last message when it is restarted.
type subscriber struct {
	*sim.Process
	client, topic string
	from          uint64
	cursor        transport.Cursor
	bodies        []string
	last          transport.Delivery
	deliveries    int
	err           error
}

func (s *stage) subscribe(client, topic string, from uint64, gateways ...env.Addr) *subscriber {
	sub := &subscriber{client: client, topic: topic, from: from, cursor: transport.Cursor{Seq: from}}
	sub.Process = s.Add(fmt.Sprint(client, len(s.Processes())), func(e env.Env) {
		transport.Subscribe(e, transport.Config{Seeds: gateways}, topic, sub.cursor, func(d transport.Delivery, err error) {
			if sub.from == 0 {
				sub.from, sub.cursor = d.Next.Seq, d.Next
			}
			for _, m := range d.Messages {
				sub.bodies, sub.cursor = append(sub.bodies, string(m.Body)), m.Next
			}
			sub.last, sub.err = d, err
			sub.deliveries++
		})
	}, sim.As(env.Identity{Name: client}))
	return sub
}

// want is the model: what the subscriber should have, from the inputs alone.
func (s *stage) want(sub *subscriber) (bodies []string) {
	prefix, isPrefix := strings.CutSuffix(sub.topic, "*")
	for seq := sub.from; seq <= s.Last(); seq++ {
		for i, word := range strings.Fields(s.inputs[seq-1]) {
			topic, client, _ := strings.Cut(word, "@")
			if (topic == sub.topic || isPrefix && strings.HasPrefix(topic, prefix)) && (client == "" || client == sub.client) {
				bodies = append(bodies, fmt.Sprintf("%d.%d %s", seq, i, word))
			}
		}
	}
	return bodies
}

func (s *stage) awaitAll(subs ...*subscriber) {
	s.t.Helper()
	for _, sub := range subs {
		s.Await(sub.Name()+" to reach the end", func() bool { return sub.last.Next.Seq > s.Last() || sub.err != nil })
		if diff := cmp.Diff(s.want(sub), sub.bodies); diff != "" || sub.err != nil {
			s.t.Fatalf("%s on %q from %d has error %v and (-want +got):\n%s", sub.Name(), sub.topic, sub.from, sub.err, diff)
		}
	}
}
