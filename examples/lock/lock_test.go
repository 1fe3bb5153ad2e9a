package lock

import (
	"testing"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/sim/simtest"
	"github.com/sequencer/sequencer/sim/trial"
)

var system = &trial.System{
	Name: "lock",
	Plan: func(g *trial.Generator) {
		for range 50 {
			g.Op(g.Time(), "alice", "acquire")
			g.Op(g.Time(), "bob", "acquire")
		}
	},
	Run: func(r *trial.Run) {
		r.Add("server", Serve)
		clients := map[string]*Client{}
		for _, name := range []string{"alice", "bob"} {
			r.Add(name, func(e env.Env) { clients[name] = NewClient(e, "server") })
		}
		holds := func(name string) bool { return clients[name] != nil && clients[name].Held() }
		r.OnStep(func() {
			if holds("alice") && holds("bob") {
				r.Fail("one-holder", "alice and bob both hold the lock")
			}
		})
		r.Play(func(op plan.Op) {
			r.Process(op.Client).Do(func(env.Env) { clients[op.Client].Acquire() })
		})
	},
}

func TestLock(t *testing.T) { simtest.Explore(t, system, 1000) }
