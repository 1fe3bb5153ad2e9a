// Package workload is what the clients of a cluster under test do, and how what
// they saw is judged. A Workload draws operations, such as "cas 3 17 21", a
// Client carries them out, and a Run collects the history and hands it to a
// checker.
//
// Clients are written against core/env, so the same ones drive simulated nodes
// and real ones. Of the simulator, the package imports only sim/check and sim/plan.
package workload

import (
	"io"
	"math/rand/v2"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/examples/kv"
	"github.com/sequencer/sequencer/sim/check"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/transport/wire"
)

// A Workload is an application and the operations on it. All and Custom make them.
type Workload struct {
	Name string
	App  machine.App
	// Spares is how many nodes it needs beyond the founders, waiting to be added.
	Spares int
	// Subscribes says that it needs an output gateway.
	Subscribes bool
	// Query, if not nil, returns a cheap query, for Client.AskAt.
	Query func(*rand.Rand) []byte

	// traffic returns the parts that draw reads and writes. The first has the
	// history that the workload is named for.
	traffic func() []part
	// chores returns the parts that draw rarer operations, which nothing above
	// can notice.
	chores func() []part
}

// All returns the built-in workloads, which all run on the kv application.
func All() []Workload {
	on := func(name string, traffic func() []part) Workload {
		return Workload{
			Name: name, App: kv.App(), traffic: traffic,
			Query:  func(*rand.Rand) []byte { return kv.Do(kv.Get(choreKey("mark"))).Encode() },
			chores: func() []part { return []part{requests{}, operator{}} },
		}
	}
	watching := on("watch", func() []part { return []part{new(watch)} })
	watching.Subscribes = true
	changing := on("membership", func() []part { return []part{new(membership), new(register)} })
	changing.Spares = spares
	return []Workload{
		on("register", func() []part { return []part{new(register)} }),
		on("bank", func() []part { return []part{newBank()} }),
		on("set", func() []part { return []part{new(set)} }),
		on("append", func() []part { return []part{new(lists)} }),
		watching,
		changing,
	}
}

// A part is a family of operations. One value either draws them or runs them.
type part interface {
	// draw returns an operation, or one without a name to leave this one to the next part.
	draw(g *Generator, intent Intent) plan.Op
	// parse returns what a client does for an operation, or nil if its verb is
	// not of this family.
	parse(verb string, args *arguments) func(*Client)
}

// Some parts do more.
type (
	starter interface{ start(*Client) }
	// A finisher makes the last reads, on a healed cluster.
	finisher interface{ finish(c *Client, done func()) }
	recorder interface {
		check() check.Result
		Spans() []check.Span
		Write(io.Writer) error
	}
)

// Setup is the cluster that a Run is aimed at.
type Setup struct {
	// Nodes has the address of node 1 first, and includes the spares.
	Nodes          []env.Addr
	InputGateways  []env.Addr
	OutputGateways []env.Addr
	// Now is one clock for all clients.
	Now func() time.Duration

	// Sign, if set, signs every input.
	Sign func(client string, number uint64, payload []byte) []byte
	// Witness, if set, hears of every request and answer.
	Witness Witness
	// Permit, if set, may call off an operator's request.
	Permit func(wire.Admin) bool
}

// A Witness compares what clients are told with what the cluster did. The
// functions that it returns are not called if the client dies first.
type Witness interface {
	// Submitted announces a request. Those with the same nonzero pipeline must be
	// applied in order. An error is a *wire.Refusal, or leaves the outcome unknown.
	Submitted(client string, pipeline int, q *wire.Request) func([]wire.Receipt, error)
	Asked(client string, query []byte) func(seq uint64, answer []byte)
}

// A Run is the shared record of a workload's clients. It outlives their crashes.
// Its clients must be on one loop, or in one simulated world.
type Run struct {
	setup       Setup
	parts       []part
	disconnects bool // the application has an input for that
	pipelines   int
	acked       int
	trimmed     uint64 // the highest seq that a client has asked to trim before

	// What clients would keep on their disks.
	numbers    map[string]uint64 // the last signed request number
	resendable map[string]*wire.Request
	keyed      map[string]*wire.Request
}

// Start returns an empty Run.
func (w Workload) Start(s Setup) *Run {
	return &Run{
		setup: s, parts: append(w.traffic(), w.chores()...), disconnects: w.App.OnDisconnect != nil,
		numbers: map[string]uint64{}, resendable: map[string]*wire.Request{}, keyed: map[string]*wire.Request{},
	}
}

// Acked counts the requests and queries that succeeded.
func (r *Run) Acked() int { return r.acked }

// Check judges the histories, and returns the first that is not valid, or else
// the workload's own. Call it after Client.Finish.
func (r *Run) Check() check.Result {
	own := check.Result{Verdict: check.Valid}
	for i, p := range r.parts {
		if h, ok := p.(recorder); ok {
			result := h.check()
			if result.Verdict != check.Valid {
				return result
			}
			if i == 0 {
				own = result
			}
		}
	}
	return own
}

// Spans describes every operation in the histories.
func (r *Run) Spans() (spans []check.Span) {
	for _, p := range r.parts {
		if h, ok := p.(recorder); ok {
			spans = append(spans, h.Spans()...)
		}
	}
	return spans
}

// Write writes the workload's own history, if it keeps one, as JSON Lines.
func (r *Run) Write(w io.Writer) error {
	if h, ok := r.parts[0].(recorder); ok {
		return h.Write(w)
	}
	return nil
}

// Intent says what kind of operation to draw.
type Intent uint8

// The intents.
const (
	Any Intent = iota
	Read
	Write
)

// Shape tunes a Generator.
type Shape struct {
	// Founders is the number of nodes that the cluster starts with.
	Founders int
	// Chores is the share of operations that exercise idempotency keys, atomic
	// batches, conditional submits, large and bad inputs, timers, leader transfer
	// and trimming. Each Generator switches a random half of those kinds off.
	Chores float64
	// LargeBytes is the size of the largest input among the chores.
	LargeBytes int
	// First is the number of the first operation. Each writes its own number, so
	// the Generators of one Run must be far apart.
	First int
}

// A Generator draws operations. Any subset of them, by any clients, is a valid
// test, which is what lets a failing plan shrink.
type Generator struct {
	rand            *rand.Rand
	shape           Shape
	traffic, chores []part
	n               int
	switches        uint64
	keys            [3]struct{ key, left int }
	lastKey         int
}

// Generator returns a Generator that draws from r.
func (w Workload) Generator(r *rand.Rand, s Shape) *Generator {
	return &Generator{rand: r, shape: s, traffic: w.traffic(), chores: w.chores(), n: s.First, lastKey: s.First, switches: r.Uint64()}
}

// Next draws an operation, and leaves its time and client to the caller.
func (g *Generator) Next(intent Intent) plan.Op {
	g.n++
	if intent == Any && g.rand.Float64() < g.shape.Chores {
		if op := g.first(g.chores, Any); op.Name != "" {
			return op
		}
	}
	return g.first(g.traffic, intent)
}

func (g *Generator) first(parts []part, intent Intent) plan.Op {
	for _, p := range parts {
		if op := p.draw(g, intent); op.Name != "" {
			return op
		}
	}
	return plan.Op{}
}

// reads decides whether to draw a read, which is one in oneIn if it is free to.
func (g *Generator) reads(intent Intent, oneIn int) bool {
	return intent == Read || intent == Any && g.rand.IntN(oneIn) == 0
}

// on reports whether the i-th kind of chore is switched on.
func (g *Generator) on(i int) bool { return g.switches>>i&1 == 1 }

// key draws one of a few keys, each of which makes way for a new one after a while.
// So operations contend, but an outage cannot pile up more of them on one key than
// a search for their order can take.
func (g *Generator) key() int {
	const opsPerKey = 10
	k := &g.keys[g.rand.IntN(len(g.keys))]
	if k.left == 0 {
		g.lastKey++
		k.key, k.left = g.lastKey, opsPerKey
	}
	k.left--
	return k.key
}
