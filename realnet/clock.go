package realnet

import (
	"container/heap"
	"math"
	"time"

	"github.com/sequencer/sequencer/core/env"
)

// clock keeps a process's timers in one heap behind one runtime timer, so that
// pushing a timeout back costs no wake-up.
type clock struct {
	origin  time.Time
	timers  timerHeap
	resets  uint64
	wake    func()
	alarm   *time.Timer
	alarmAt time.Duration
}

func newClock(wake func()) *clock {
	return &clock{origin: time.Now(), wake: wake, alarm: time.AfterFunc(math.MaxInt64, wake)}
}

func (c *clock) Now() time.Duration           { return time.Since(c.origin) }
func (c *clock) Wall() time.Time              { return time.Now().Round(0) }
func (c *clock) NewTimer(fn func()) env.Timer { return &timer{clock: c, fn: fn, index: stoppedIndex} }

// setAlarm has the loop woken no later than its next timer.
func (c *clock) setAlarm() {
	if len(c.timers) == 0 {
		return
	}
	switch next, now := c.timers[0].at, c.Now(); {
	case next <= now:
		c.wake()
	case next < c.alarmAt || c.alarmAt <= now:
		c.alarmAt = next
		c.alarm.Reset(next - now)
	}
}

// fireOne fires the first timer that was due before now, if there is one.
func (c *clock) fireOne(now time.Duration) bool {
	if len(c.timers) == 0 || c.timers[0].at >= now {
		return false
	}
	heap.Pop(&c.timers).(*timer).fn()
	return true
}

const stoppedIndex = -1

type timer struct {
	clock *clock
	fn    func()
	at    time.Duration
	order uint64 // breaks ties on a coarse system clock
	index int
}

func (t *timer) Reset(d time.Duration) {
	c, now := t.clock, t.clock.Now()
	c.resets++
	t.at, t.order = now+min(max(d, 0), math.MaxInt64-now), c.resets
	if t.index == stoppedIndex {
		heap.Push(&c.timers, t)
	} else {
		heap.Fix(&c.timers, t.index)
	}
}

func (t *timer) Stop() {
	if t.index != stoppedIndex {
		heap.Remove(&t.clock.timers, t.index)
	}
}

type timerHeap []*timer

func (h timerHeap) Len() int { return len(h) }

func (h timerHeap) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].order < h[j].order
}

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *timerHeap) Push(x any) {
	t := x.(*timer)
	t.index = len(*h)
	*h = append(*h, t)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h, t.index = nil, (*h)[:last], stoppedIndex
	return t
}
