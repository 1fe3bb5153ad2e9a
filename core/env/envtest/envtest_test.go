package envtest

import (
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim"
)

type eagerOffload struct{ env.Env }

func (eagerOffload) Offload(work, done func()) { work(); done() }

type noHooks struct{ env.Env }

func (noHooks) AtTurnEnd(func()) {}

type generousLimit struct{ env.Env }

func (e generousLimit) MaxMessage() int { return e.Env.MaxMessage() - 1 }

func TestABrokenEnvFails(t *testing.T) {
	for name, c := range map[string]struct {
		run    func(*script)
		damage func(env.Env) env.Env
	}{
		"a callback before its call returns": {offloadCompletes, func(e env.Env) env.Env { return eagerOffload{e} }},
		"a callback that never comes":        {hooksEndTheTurn, func(e env.Env) env.Env { return noHooks{e} }},
		"a wrong result":                     {sizeLimitIsExact, func(e env.Env) env.Env { return generousLimit{e} }},
	} {
		err := testCase{name, c.run}.check(t, func(_ *testing.T, server, client func(env.Env)) error {
			w := sim.New(1)
			w.Add("server", server)
			p := w.Add("client", func(e env.Env) { client(c.damage(e)) }, sim.Unsupervised())
			if err := w.RunFor(time.Hour); err != nil {
				t.Fatal(err)
			}
			return p.LastExit().Err
		})
		if err == nil {
			t.Errorf("%s went unnoticed", name)
		}
	}
}
