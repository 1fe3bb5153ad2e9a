package simtest

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim/trial"
)

func TestTheRealClockIsToldFromOtherCauses(t *testing.T) {
	for name, c := range map[string]struct {
		message func(env.Env) string
		reads   bool
	}{
		"nanoseconds": {func(env.Env) string { return time.Now().String() }, true},
		"weekday":     {func(env.Env) string { return time.Now().UTC().Weekday().String() }, true},
		"deadline":    {func(e env.Env) string { return strconv.FormatBool(time.Now().After(e.Wall())) }, true},
		"env":         {func(e env.Env) string { return e.Wall().String() }, false},
		"randomness":  {func(env.Env) string { return strconv.Itoa(rand.Int()) }, false},
	} {
		system := &trial.System{Name: name, Run: func(r *trial.Run) {
			r.Add("echo", func(e env.Env) {
				e.ListenDatagrams(func(env.Addr, []byte) {})
				_ = e.SendDatagram(e.Addr(), []byte(c.message(e)))
			})
			r.Play(nil)
		}}
		p := system.Generate(1, trial.Shape{})
		p.Faults = nil
		if finding := clockReading(t, system, p); strings.Contains(finding, "reads the real clock") != c.reads {
			t.Errorf("%s: got %q", name, finding)
		}
	}
}
