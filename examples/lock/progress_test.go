package lock

import (
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim/simtest"
	"github.com/sequencer/sequencer/sim/trial"
)

func TestProgress(t *testing.T) {
	simtest.Explore(t, &trial.System{Name: "lock", Plan: system.Plan, Run: func(r *trial.Run) {
		system.Run(r)
		r.HealAll()
		var carol *Client
		r.Add("carol", func(e env.Env) {
			carol = NewClient(e, "server")
			for i := range 20 {
				env.After(e, time.Duration(i)*Lease, carol.Acquire)
			}
		})
		r.Await("lock-is-granted", 20*Lease, func() bool { return carol != nil && carol.Held() })
	}}, 100)
}
