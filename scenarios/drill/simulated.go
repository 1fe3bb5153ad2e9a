package drill

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/journal"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/datadir"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/gateways/input"
	"github.com/sequencer/sequencer/gateways/output"
	"github.com/sequencer/sequencer/gateways/signer"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

const clusterID = "drill"

// Simulated returns the Starter of simulated clusters on one seed. Each pair of
// zones has a latency of its own, and all but the nodes are in the first zone.
func Simulated(seed uint64) Starter {
	return func(t *testing.T, spec Spec) Cluster {
		c := &simulated{t: t, spec: spec, world: sim.New(seed), rand: sim.NewRand(seed, "drill"), addrs: map[Kind][]env.Addr{}}
		c.world.OnExit(func(p *sim.Process, exit sim.Exit) {
			if exit.Cause == sim.Stopped {
				c.world.Fail("no-unprovoked-stop", "%s %v", p.Name(), exit)
			}
		})
		c.addNodes()
		for range spec.Inputs {
			c.add(Input, spec.Zones[0], func(e env.Env) {
				input.Start(e, input.Config{Cluster: clusterID, App: spec.App, Nodes: c.Addrs(Node)})
			})
		}
		c.addReaders()
		c.client = c.world.Add("client", func(env.Env) {}, sim.InZone(spec.Zones[0]))
		return c
	}
}

type simulated struct {
	t      *testing.T
	spec   Spec
	world  *sim.World
	rand   *rand.Rand
	addrs  map[Kind][]env.Addr
	client *sim.Process
	key    *evidence.PrivateKey
}

func (c *simulated) add(kind Kind, zone string, boot func(env.Env)) {
	p := c.world.Add(fmt.Sprint(kind, len(c.addrs[kind])+1), boot, sim.InZone(zone))
	c.addrs[kind] = append(c.addrs[kind], p.Addr())
}

func (c *simulated) addNodes() {
	limits := node.DefaultLimits()
	limits.WALSegmentBytes, limits.JournalSegmentBytes, limits.SnapshotBytes = 64<<10, 16<<10, 16<<10
	founders := make([]wire.Member, len(c.spec.Zones))
	for i, zone := range c.spec.Zones {
		id := wire.NodeID(i + 1)
		c.add(Node, zone, func(e env.Env) {
			node.Start(e, node.Config{Cluster: clusterID, ID: id, Founders: founders, App: c.spec.App, Limits: limits})
		})
		founders[i] = wire.Member{ID: id, Addr: c.addrs[Node][i]}
		for _, other := range c.spec.Zones[:i] {
			if other != zone {
				c.world.SetLatency(zone, other, time.Millisecond+time.Duration(c.rand.Int64N(int64(4*time.Millisecond))))
			}
		}
	}
}

func (c *simulated) addReaders() {
	text, err := evidence.GenerateKey(strings.NewReader(strings.Repeat("k", 32)), "signer")
	if err == nil {
		c.key, err = evidence.ParsePrivateKey([]byte(text))
	}
	c.must("making a key", err)
	source, codec := transport.Config{Seeds: c.Addrs(Node), Cluster: clusterID}, c.spec.App.Output
	for range c.spec.Outputs {
		c.add(Output, c.spec.Zones[0], func(e env.Env) {
			// A position that is saved often, so that restarts find one.
			output.Start(e, output.Config{Source: source, Codec: codec, Limits: output.Limits{SaveInterval: 10 * time.Millisecond}})
		})
	}
	for range c.spec.Signers {
		c.add(Signer, c.spec.Zones[0], func(e env.Env) { signer.Start(e, signer.Config{Source: source, Key: c.key, Codec: codec}) })
	}
}

func (c *simulated) Verifier() evidence.Verifier {
	return evidence.Verifier{Cluster: clusterID, Keys: []evidence.PublicKey{c.key.Public()}}
}

func (c *simulated) must(doing string, err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("%s: %v", doing, err)
	}
}

func (c *simulated) process(addr env.Addr) *sim.Process { return c.world.Process(string(addr)) }

func (c *simulated) Addrs(kind Kind) []env.Addr { return c.addrs[kind] }
func (c *simulated) Rand() *rand.Rand           { return c.rand }
func (c *simulated) Kill(addr env.Addr)         { c.process(addr).Kill() }
func (c *simulated) Start(addr env.Addr)        { c.process(addr).Start() }
func (c *simulated) Pause(addr env.Addr)        { c.process(addr).Pause() }
func (c *simulated) Resume(addr env.Addr)       { c.process(addr).Resume() }
func (c *simulated) Sleep(d time.Duration)      { c.must("sleeping", c.world.RunFor(d)) }

func (c *simulated) Await(what string, done func() bool) {
	c.t.Helper()
	c.must("awaiting "+what, c.world.RunUntil(done, time.Minute))
}

func (c *simulated) Do(fn func(env.Env)) {
	ran := false
	c.client.Do(func(e env.Env) {
		fn(e)
		ran = true
	})
	c.Await("the client's loop", func() bool { return ran })
}

func (c *simulated) Journal(addr env.Addr) (frames record.Frames) {
	disk := c.process(addr).Disk()
	for _, name := range disk.Files() {
		if strings.HasPrefix(name, node.JournalDir+"/") {
			file, err := disk.ReadFile(name)
			c.must("reading a journal", err)
			frames = append(frames, journal.SegmentFrames(file)...)
		}
	}
	return frames
}

func (c *simulated) Replay(addr env.Addr) error {
	_, err := datadir.NewReplayer(c.spec.App).Apply(c.Journal(addr))
	return err
}
