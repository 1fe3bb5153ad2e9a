package envtest

import (
	"time"

	"github.com/sequencer/sequencer/core/env"
)

const tick = 5 * time.Millisecond

func loopCases() []testCase {
	return []testCase{
		{"timers fire in order and never early", timersFireInOrder},
		{"Reset overrides and Stop cancels", resetAndStop},
		{"Stop cancels a timer that is due", stopWhenDue},
		{"hooks run in order at the end of the turn", hooksEndTheTurn},
		{"offloaded work comes before its completion", offloadCompletes},
		{"nothing runs after Stop", nothingAfterStop},
	}
}

func timersFireInOrder(s *script) {
	var fired []time.Duration
	start := s.Now()
	for _, d := range []time.Duration{-tick, 0, tick, 2 * tick} {
		env.After(s, d, func() {
			equal(s, "enough time has passed", s.Now()-start >= d, true)
			fired = append(fired, d)
		})
	}
	equal(s, "fired before the turn ended", fired, nil)
	s.sleep(3 * tick)
	equal(s, "fired", fired, []time.Duration{-tick, 0, tick, 2 * tick})
}

func resetAndStop(s *script) {
	var fired []string
	timer := func(name string) env.Timer { return s.NewTimer(func() { fired = append(fired, name) }) }
	timer("never set")
	later, sooner, stopped := timer("later"), timer("sooner"), timer("stopped")
	later.Reset(0)
	later.Reset(time.Hour)
	sooner.Reset(time.Hour)
	sooner.Reset(0)
	stopped.Reset(0)
	stopped.Stop()
	s.sleep(tick)
	sooner.Reset(0)
	s.sleep(tick)
	equal(s, "fired", fired, []string{"sooner", "sooner"})
}

func stopWhenDue(s *script) {
	fired := 0
	var timers [2]env.Timer
	for i := range timers {
		timers[i] = env.After(s, tick, func() {
			fired++
			timers[1-i].Stop()
		})
	}
	s.sleep(2 * tick)
	equal(s, "timers that fired", fired, 1)
}

func hooksEndTheTurn(s *script) {
	var order []string
	note := func(event string) { order = append(order, event) }
	flusher := env.NewFlusher(s, func() { note("flush") })
	s.AtTurnEnd(func() {
		note("hook")
		env.After(s, tick, func() {
			note("next turn")
			s.resume()
		})
		s.AtTurnEnd(func() { note("nested hook") })
	})
	flusher.Request()
	flusher.Request()
	note("event")
	s.until(func() bool { return order[len(order)-1] == "next turn" })
	equal(s, "order", order, []string{"event", "hook", "flush", "nested hook", "next turn"})
}

func offloadCompletes(s *script) {
	squares, finished := make([]int, 20), 0
	for i := range squares {
		s.Offload(func() { squares[i] = i * i }, func() {
			equal(s, "result", squares[i], i*i)
			finished++
			s.resume()
		})
	}
	s.until(func() bool { return finished == len(squares) })
}

func nothingAfterStop(s *script) {
	late := func() { s.failf("a callback ran after Stop") }
	s.AtTurnEnd(late)
	env.After(s, 0, late)
	s.Offload(func() {}, late)
	s.Disk().SyncDir(".", func(error) { late() })
}
