package simtest

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/explore"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/sim/trial"
)

// A synctest bubble's clock stands still at the start of 2000. This much later,
// every field of the date differs, and simulated time is in the past.
const laterBy = (101*365+70)*24*time.Hour + 13*time.Hour + 17*time.Minute + 19123456789

// rejectClock fails the test if a run depends on the real clock.
func rejectClock(tb testing.TB, system *trial.System, p *plan.Plan) {
	tb.Helper()
	if t, ok := tb.(*testing.T); ok {
		if finding := clockReading(t, system, p); finding != "" {
			t.Fatalf("seed %d breaks %s: %s", p.Seed, explore.InvariantDeterminism, finding)
		}
	}
}

// clockReading says where a run depends on the real clock, or is empty if it does
// not. Running twice would miss code that reads only the second or the date, so it
// runs the plan with the clock of package time stopped at two dates.
func clockReading(t *testing.T, system *trial.System, p *plan.Plan) string {
	digestAt := func(date time.Duration, prepare ...func(*trial.Run)) (digest uint64) {
		synctest.Test(t, func(*testing.T) {
			time.Sleep(date)
			digest = system.Execute(p, prepare...).Digest
		})
		return digest
	}
	early, late := digestAt(0), digestAt(laterBy)
	if early == late {
		return ""
	}
	for range 10 {
		if digestAt(0) != early || digestAt(laterBy) != late {
			return "" // it differs on one date too, as map order would
		}
	}

	var digests []uint64
	digestAt(0, trial.Traced(func(e sim.Event) { digests = append(digests, e.Digest) }))
	var first sim.Event
	digestAt(laterBy, trial.Traced(func(e sim.Event) {
		if first.Step == 0 && len(digests) > 0 {
			if digests[0] != e.Digest {
				first = e
			}
			digests = digests[1:]
		}
	}))
	where := ""
	if first.Step != 0 {
		where = fmt.Sprintf(", from step %d on", first.Step)
	}
	return fmt.Sprintf("the code under test reads the real clock: the run changes with the date that time.Now gives%s.\n"+
		"Take the time from machine.Context or env.Env. The vet command names the line.", where)
}
