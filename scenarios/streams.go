package scenarios

import (
	"fmt"
	"slices"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/gateways/output"
	"github.com/sequencer/sequencer/gateways/relay"
	"github.com/sequencer/sequencer/gateways/signer"
	"github.com/sequencer/sequencer/scenarios/invariant"
	"github.com/sequencer/sequencer/scenarios/workload"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/trial"
	"github.com/sequencer/sequencer/transport"
)

const (
	groupRelay  = "relay"
	groupOutput = "output"
	// An outpost is an output gateway with a single source. When that is cut off it
	// stays reachable and has nothing to say, so its subscribers must leave it.
	groupOutpost    = "outpost"
	groupSubscriber = "subscriber"
)

// The values of the knob "relay". The relay has one node for its source, and is the
// first source of the gateways.
const (
	noRelay = iota
	remoteRelay
	colocatedRelay
)

// streams is the processes that read the journal. Most runs have none.
type streams struct {
	sources     []env.Addr
	codec       machine.OutputCodec
	subscribers []*subscriber
	stalled     *subscriber
	signing
}

func streamKnobs() []trial.Knob {
	seldom := append(make([]int, 10), 1, 2)
	return []trial.Knob{
		{Name: "output-gateways", Default: 1, Choices: []int{1, 1, 2}, Shrink: true},
		{Name: "outpost", Choices: []int{0, 1}},
		{Name: "relay", Choices: []int{noRelay, noRelay, noRelay, remoteRelay, colocatedRelay}},
		{Name: "subscribers", Choices: seldom, Shrink: true},
		{Name: "stalled-subscriber", Choices: []int{0, 1}},
		{Name: "signers", Choices: seldom, Shrink: true},
		{Name: "rolled-back-source", Choices: []int{0, 1, 1}},
	}
}

func streamProbes() []env.Probe {
	return slices.Concat(relay.Probes(), output.Probes(), signer.Probes())
}

func (s settings) publishes(w workload.Workload) bool { return w.Subscribes || s.on("subscribers") }

// planStreams adds to what faults may hit.
func planStreams(g *trial.Generator, w workload.Workload, s settings, aim *fault.Aim) {
	publishes := s.publishes(w)
	if publishes && g.Rand.IntN(2) == 0 {
		g.Set("tight-gateways", 1) // or else a gateway's cache holds the whole run
	}
	if publishes {
		aim.Groups = append(aim.Groups, groupOutput, groupOutput, groupOutput)
		aim.DiskGroups = append(aim.DiskGroups, groupOutput)
	}
	if s.on("subscribers") {
		aim.Groups = append(aim.Groups, groupSubscriber, groupSubscriber)
	}
	if s.on("signers") {
		aim.Groups = append(aim.Groups, groupSigner, groupSigner, groupSigner)
		aim.DiskGroups = append(aim.DiskGroups, groupSigner, groupSigner, groupSigner)
		aim.Paths = append(aim.Paths, signerHashes+"*", signerHashes+"*")
	}
	if s.on("relay") && (publishes || s.on("signers")) {
		aim.Groups = append(aim.Groups, groupRelay)
	}
}

// addStreams runs after the nodes have been added, and before the clients.
func (c *cluster) addStreams() {
	publishes := c.publishes(c.workload)
	if !publishes && !c.on("signers") {
		return
	}
	c.sources, c.codec = c.setup.Nodes, c.workload.App.Output
	if c.on("relay") {
		c.addRelay()
	}
	if c.on("subscribers") {
		c.codec = withPrivateMessages{c.codec}
	}
	if publishes {
		c.addOutputs()
	}
	if c.on("subscribers") {
		c.addSubscribers()
	}
	if c.on("signers") {
		c.addSigners()
	}
}

func (c *cluster) source(seeds []env.Addr, seedsOnly bool) transport.Config {
	return transport.Config{Seeds: seeds, SeedsOnly: seedsOnly, Cluster: clusterID, Limits: c.clientLimits()}
}

func (c *cluster) addRelay() {
	config, options := relay.Config{Source: c.source(c.sources[:1], true)}, []sim.Option{c.zone(1)}
	if c.on("tight-gateways") {
		config.Limits = relay.Limits{CacheBytes: 1024, MaxLag: 16}
	}
	if c.number("relay") == colocatedRelay {
		config.Journal, options = node.JournalDir, append(options, sim.OnMachine(c.nodes[0].Name()))
	}
	p := c.Add(processName(groupRelay, 1), func(e env.Env) { relay.Start(e, config) }, options...)
	if c.number("relay") == remoteRelay { // healing the other would heal its node's machine too
		c.gateways = append(c.gateways, []*sim.Process{p})
	}
	c.sources = append([]env.Addr{p.Addr()}, c.sources...)
}

func (c *cluster) addOutputs() {
	start := func(source transport.Config) func(env.Env) {
		config := output.Config{Source: source, Codec: c.codec}
		if c.on("tight-gateways") {
			config.Limits = output.Limits{CacheBytes: 1024, ResponseBytes: 128, MaxLag: 16}
		}
		return func(e env.Env) { output.Start(e, config) }
	}
	c.setup.OutputGateways = slices.Concat(
		c.addGateways(groupOutpost, c.number("outpost"), start(c.source(c.sources[:1], true))),
		c.addGateways(groupOutput, c.number("output-gateways"), start(c.source(c.sources, false))))
}

// withPrivateMessages adds to an application's messages, so that under any workload
// a record has several, on several topics, and some are private.
type withPrivateMessages struct{ inner machine.OutputCodec }

func (w withPrivateMessages) Route(r *record.Record, send func(machine.Message)) {
	if w.inner != nil {
		w.inner.Route(r, send)
	}
	clients, topics := [...]string{"", "subscriber1", "subscriber2"}, [...]string{"extra/a", "extra/b"}
	for i := range r.Seq % 4 {
		send(machine.Message{Topic: topics[r.Seq/4%2], Client: clients[(r.Seq+i)%3], Body: []byte{'0' + byte(i)}})
	}
}

// A subscriber keeps its cursor through restarts, as if it stored that together
// with the effects of each message.
type subscriber struct {
	*sim.Process
	cursor  transport.Cursor
	trimmed bool
}

func (c *cluster) addSubscribers() {
	var procs []*sim.Process
	for number := 1; number <= c.number("subscribers"); number++ {
		s := c.addSubscriber(processName(groupSubscriber, number), pick[uint64](c.rand, 0, 1, 1, 20))
		c.subscribers, procs = append(c.subscribers, s), append(procs, s.Process)
	}
	c.gateways = append(c.gateways, procs)
	if c.on("stalled-subscriber") {
		c.stalled = c.addSubscriber("stalled", 1)
		c.After(upTo(c.rand, c.Plan.Duration/2), c.stalled.Pause)
	}
}

func (c *cluster) addSubscriber(name string, from uint64) *subscriber {
	topic := pick(c.rand, "*", "extra/*", "extra/*", "extra/a")
	s, stream := &subscriber{cursor: transport.Cursor{Seq: from}}, invariant.NewStream(c.Fail, c.journal, c.codec, name, topic, from)
	config := transport.Config{Seeds: c.setup.OutputGateways, Client: name, Limits: c.clientLimits()}
	s.Process = c.Add(name, func(e env.Env) { s.subscribe(e, config, topic, stream) }, c.zone(len(c.subscribers)+1))
	return s
}

func (s *subscriber) subscribe(e env.Env, config transport.Config, topic string, stream *invariant.Stream) {
	if s.trimmed {
		return
	}
	var sub *transport.Subscription
	sub = transport.Subscribe(e, config, topic, s.cursor, func(d transport.Delivery, err error) {
		stream.Left(sub.Trouble())
		// Now and then it starts again after any one message, even within a record.
		again := len(d.Messages) > 1 && e.Rand().IntN(32) == 0
		if again {
			d.Messages = d.Messages[:1+e.Rand().IntN(len(d.Messages)-1)]
			d.Next = d.Messages[len(d.Messages)-1].Next
		}
		stream.Delivered(d, err)
		if s.cursor, s.trimmed = d.Next, err != nil; again {
			sub.Stop()
			s.subscribe(e, config, topic, stream)
		}
	})
}

func (s *subscriber) lacks(seq uint64) string {
	if s.trimmed || s.cursor.Seq > seq {
		return ""
	}
	return fmt.Sprintf("the subscription of %s stayed at seq %d, short of %d", s.Name(), s.cursor.Seq, seq)
}

// streamsLack says which of the healed readers has not reached seq.
func (c *cluster) streamsLack(healed []*sim.Process, seq uint64) string {
	for _, s := range c.subscribers {
		if what := s.lacks(seq); what != "" && slices.Contains(healed, s.Process) {
			return what
		}
	}
	return c.signersLack(healed, seq)
}

// finishStreams runs once the cluster has converged. The stalled subscriber wakes,
// and a new one reads from the start: each catches up, or is told of a trim.
func (c *cluster) finishStreams() {
	if c.stalled != nil {
		c.stalled.Resume()
		c.subscribers = append(c.subscribers, c.stalled)
	}
	if c.on("subscribers") {
		c.subscribers = append(c.subscribers, c.addSubscriber("latecomer", 1))
	}
	last := c.journal.Last()
	c.await(invariantConverges, 2*time.Minute, func() string {
		if what := c.streamsLack(c.Processes(), last); what != "" {
			return "with everything healed, " + what
		}
		return ""
	})
	if c.on("signers") && !c.Failed() {
		c.finishSigners()
	}
}
