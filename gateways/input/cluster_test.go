package input_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/gateways/input"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/transport/api"
	"github.com/sequencer/sequencer/transport/wire"
)

const clusterID = "test"

// cluster is three nodes of the counter and two gateways, in the simulator.
type cluster struct {
	*sim.World
	t        *testing.T
	nodes    []*sim.Process
	gateways []*sim.Process
	addrs    []env.Addr     // of the gateways
	first    *input.Gateway // the present run of gateways[0]
	journal  []record.Record
}

func newCluster(t *testing.T, seed uint64, adjust func(*input.Config)) *cluster {
	c := &cluster{World: sim.New(seed), t: t}
	c.Config.SendBuffer = 16 << 10
	config := input.Config{Cluster: clusterID, App: counter.App(), Nodes: []env.Addr{"node1", "node2", "node3"}}
	config.App.OnDisconnect = func(string) []byte { return counter.Input(-1) }
	if adjust != nil {
		adjust(&config)
	}
	if err := config.Validate(); err != nil {
		t.Fatal(err)
	}
	var founders []wire.Member
	for i, addr := range config.Nodes {
		founders = append(founders, wire.Member{ID: wire.NodeID(i + 1), Addr: addr})
	}
	for _, m := range founders {
		c.nodes = append(c.nodes, c.Add(string(m.Addr), func(e env.Env) {
			node.Start(e, node.Config{Cluster: clusterID, ID: m.ID, Founders: founders, App: config.App,
				Keys: config.Keys, Limits: node.DefaultLimits(), Observer: c})
		}))
	}
	for i := range 2 {
		p := c.Add(fmt.Sprint("gateway", i+1), func(e env.Env) {
			if g := input.Start(e, config); i == 0 {
				c.first = g
			}
		}, sim.As(env.Identity{Name: "gateway", Rights: []env.Right{wire.RightGateway, wire.RightAdmin}}))
		c.gateways, c.addrs = append(c.gateways, p), append(c.addrs, p.Addr())
	}
	c.pass(2 * time.Second)
	return c
}

// Applied implements node.Observer.
func (c *cluster) Applied(frames record.Frames) {
	for f := range frames.All() {
		if f.Seq() == uint64(len(c.journal))+1 {
			var r record.Record
			if err := r.Decode(bytes.Clone(f.Raw())); err != nil {
				c.t.Fatal(err)
			}
			c.journal = append(c.journal, r)
		}
	}
}

// Changed implements node.Observer.
func (*cluster) Changed(wire.Status) {}

func (c *cluster) pass(d time.Duration) {
	c.t.Helper()
	if err := c.RunFor(d); err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) await(what string, done func() bool) {
	c.t.Helper()
	if err := c.RunUntil(done, 5*time.Minute); err != nil {
		c.t.Fatalf("%s: %v", what, err)
	}
}

// as runs fn in a new process that has a name and no rights.
func (c *cluster) as(name string, fn func(env.Env), rights ...env.Right) *sim.Process {
	return c.Add(fmt.Sprint(name, len(c.Processes())), fn, sim.As(env.Identity{Name: name, Rights: rights}))
}

func (c *cluster) stopNodes() (restart func()) {
	for _, n := range c.nodes {
		n.Kill()
	}
	return func() {
		for _, n := range c.nodes {
			n.Start()
		}
	}
}

// submit makes one unary call of alice's.
func (c *cluster) submit(gateway int, r *api.SubmitRequest) (response *api.SubmitResponse) {
	c.t.Helper()
	c.as("alice", func(e env.Env) {
		api.NewClient(e, c.addrs[gateway:], time.Minute).Submit(r, func(r *api.SubmitResponse) { response = r })
	})
	c.await("a response", func() bool { return response != nil })
	return response
}

func request(bodies ...string) *api.SubmitRequest {
	r := new(api.SubmitRequest)
	for _, body := range bodies {
		r.Inputs = append(r.Inputs, &api.Input{Body: []byte(body)})
	}
	return r
}

func add(delta int) *api.SubmitRequest { return request(string(counter.Input(int64(delta)))) }

// summary is the code of a response's error, or its bodies.
func summary(r *api.SubmitResponse) string {
	if r.Error != nil {
		return r.Error.Code.Name()
	}
	var bodies []byte
	for _, receipt := range r.Receipts {
		bodies = append(bodies, receipt.Body...)
	}
	return string(bodies)
}

// submitStream is alice's stream to the first gateway.
type submitStream struct {
	process  *sim.Process
	conn     env.Conn
	answers  []string
	farewell *api.SubmitStreamResponse
	closed   bool
}

func (c *cluster) stream(messages ...*api.SubmitStreamRequest) *submitStream {
	s := new(submitStream)
	s.process = c.as("alice", func(e env.Env) {
		s.conn = e.Dial(c.addrs[0], api.ServiceSubmitStream, env.Callbacks{
			OnMessage: func(msg []byte) {
				s.farewell = new(api.SubmitStreamResponse)
				if err := proto.Unmarshal(msg, s.farewell); err != nil {
					c.t.Error(err)
				}
				for _, r := range s.farewell.Responses {
					s.answers = append(s.answers, summary(r))
				}
			},
			OnClosed: func(error) { s.closed = true },
		})
		for _, m := range messages {
			if err := s.conn.Send(api.Encode(m)); err != nil {
				c.t.Error(err)
			}
		}
	})
	return s
}

// native sends messages on one connection to the first gateway, and returns what
// comes back within a few seconds.
func (c *cluster) native(name string, rights []env.Right, messages ...wire.Message) (answers []wire.Message) {
	c.as(name, func(e env.Env) {
		conn := e.Dial(c.addrs[0], wire.ServiceClient, env.Callbacks{OnMessage: func(msg []byte) {
			m, err := wire.Decode(msg)
			if err != nil {
				c.t.Error(err)
			}
			answers = append(answers, m)
		}})
		for _, m := range messages {
			if err := conn.Send(wire.Encode(m)); err != nil {
				c.t.Error(err)
			}
		}
	}, rights...)
	c.pass(3 * time.Second)
	return answers
}

// forbidAtNodes fails the test if the bytes are ever sent to a node.
func (c *cluster) forbidAtNodes(forbidden []byte) {
	c.OnSend(func(m sim.Message) {
		if m.To.Group() == "node" && bytes.Contains(m.Data, forbidden) {
			c.t.Errorf("%s sent %q to %s", m.From.Name(), forbidden, m.To.Name())
		}
	})
}
