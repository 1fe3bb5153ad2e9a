package sim_test

import (
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/env/envtest"
	"github.com/sequencer/sequencer/sim"
)

func TestConformance(t *testing.T) {
	for seed := range uint64(5) {
		envtest.Run(t, func(t *testing.T, server, client func(env.Env)) error {
			w := sim.New(seed)
			w.Add("server", server)
			if err := w.RunFor(time.Second); err != nil {
				return err
			}
			p := w.Add("client", client, sim.Unsupervised())
			if err := w.RunUntil(func() bool { return p.LastExit().Cause != "" }, time.Hour); err != nil {
				return err
			}
			if err := w.RunFor(time.Second); err != nil { // for any callback that outlives its process
				return err
			}
			return p.LastExit().Err
		})
	}
}
