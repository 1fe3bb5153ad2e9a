package sim

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Config describes the hardware. Latencies are means.
type Config struct {
	Latency      time.Duration // one way, unless SetLatency says otherwise
	DiskLatency  time.Duration // of any disk operation but a sync
	SyncLatency  time.Duration
	MaxMessage   int           // bytes
	SendBuffer   int           // bytes in flight on a connection, each way
	TurnDelay    time.Duration // one turn in four ends this late, so that batches form
	OffloadTime  time.Duration
	RestartDelay time.Duration // the supervisor's, after Env.Stop with an error
}

// A World holds the processes, the network between them and their disks.
type World struct {
	// Config may be changed before the first step.
	Config Config

	now     time.Duration
	step    uint64
	order   uint64
	digest  uint64
	queue   queue
	current *Process // whose step this is, if anyone's
	failure *Failure

	seed    uint64
	streams []*stream

	procs    []*Process
	byName   map[string]*Process
	disks    map[string]*Disk
	zones    map[[2]string]time.Duration
	stopping []*run

	spin      spinDetector
	probes    probeTable
	observers observers

	calls     pool[call]
	datagrams pool[datagram]
	packets   pool[packet]
	requests  pool[request]
}

// New returns an empty world.
func New(seed uint64) *World {
	return &World{
		Config: Config{
			Latency:      250 * time.Microsecond,
			DiskLatency:  50 * time.Microsecond,
			SyncLatency:  time.Millisecond,
			MaxMessage:   4 << 20,
			SendBuffer:   1 << 20,
			TurnDelay:    200 * time.Microsecond,
			OffloadTime:  500 * time.Microsecond,
			RestartDelay: 200 * time.Millisecond,
		},
		seed:   seed,
		byName: map[string]*Process{},
		disks:  map[string]*Disk{},
	}
}

// Now is the virtual time since the world began.
func (w *World) Now() time.Duration { return w.now }

// Steps is the number of the current step, or of the last. The first is 1.
func (w *World) Steps() uint64 { return w.step }

// Digest is a hash of every step so far, with its time and payload.
func (w *World) Digest() uint64 { return scramble(w.digest) }

// Current returns the process whose step is running, or nil.
func (w *World) Current() *Process { return w.current }

// ErrTimeout says that RunUntil's condition did not come true.
var ErrTimeout = errors.New("condition was not met")

// RunFor advances time by d. Its error is the world's *Failure.
func (w *World) RunFor(d time.Duration) error {
	w.advance(d, nil)
	return w.Err()
}

// RunUntil runs until done, which it asks after every step, or for at most
// limit. Its error is the world's *Failure, or wraps ErrTimeout.
func (w *World) RunUntil(done func() bool, limit time.Duration) error {
	if w.advance(limit, done) || w.failure != nil {
		return w.Err()
	}
	return fmt.Errorf("%w within %v; pending: [%s]", ErrTimeout, limit, strings.Join(w.Pending(), "; "))
}

// RunUntilIdle runs until nothing is left to happen, with RunUntil's errors.
func (w *World) RunUntilIdle(limit time.Duration) error {
	return w.RunUntil(func() bool { return !slices.ContainsFunc(w.queue.heap, entry.isLive) }, limit)
}

func (e entry) isLive() bool {
	return e.event.queued == e.moment && e.event.due.isSet() && (e.event.run == nil || !e.event.run.dead)
}

// Pending describes the events that are due, soonest first.
func (w *World) Pending() []string {
	var events []*event
	for _, e := range w.queue.heap {
		if e.isLive() {
			events = append(events, e.event)
		}
	}
	slices.SortStableFunc(events, func(a, b *event) int { return int(min(1, max(-1, a.due.at-b.due.at))) })
	lines := make([]string, len(events))
	for i, e := range events {
		lines[i] = fmt.Sprintf("%s: %s in %v", e.proc.Name(), e.action.pending(), e.due.at-w.now)
	}
	return lines
}

// forever is later than any run, and leaves room to add to it.
const forever = time.Duration(math.MaxInt64 / 4)

func (w *World) advance(d time.Duration, done func() bool) (met bool) {
	defer w.recoverFailure()
	limit := w.now + min(max(d, 0), forever)
	w.finishStops()
	for w.failure == nil {
		if done != nil && done() {
			return true
		}
		e := w.queue.next(limit)
		if e == nil {
			w.now = limit
			return done != nil && done()
		}
		if p := e.proc; p != nil && p.paused {
			p.held = append(p.held, e)
			continue
		}
		w.now = e.due.at
		e.disarm()
		before := w.step
		e.action.fire()
		if w.step != before {
			w.endStep()
		}
	}
	return false
}

// beginStep starts a step. Detail is a hash of whatever the step delivers.
func (w *World) beginStep(p *Process, kind Kind, detail uint64) {
	w.step++
	w.current = p
	who := uint64(len(kind))<<8 | uint64(kind[0])
	if p != nil {
		who ^= p.key
	}
	w.digest = mix(mix(mix(w.digest, uint64(w.now)), who), detail)
	if w.step%spinInterval == 0 {
		w.checkSpin()
	}
	if len(w.observers.breaks) > 0 {
		w.runBreaks()
	}
}

func (w *World) endStep() {
	if len(w.stopping) > 0 {
		w.finishStops()
	}
	if w.Tracing() {
		w.traceState()
	}
	for _, check := range w.observers.steps {
		check()
	}
	w.current = nil
}

// in returns the moment that is d from now.
func (w *World) in(d time.Duration) moment {
	w.order++
	return moment{w.now + min(max(d, 0), forever), w.order}
}

// schedule arms e as a consequence of the current step.
func (w *World) schedule(e *event, d time.Duration) {
	e.parent = w.step
	w.queue.arm(e, w.in(d))
}

// A call is an event that runs a function or two.
type call struct {
	event
	world    *World
	kind     Kind
	work, fn func()
}

func (w *World) call(r *run, kind Kind, d time.Duration, work, fn func()) {
	c := w.calls.get()
	*c = call{event: event{run: r, action: c}, world: w, kind: kind, work: work, fn: fn}
	if r != nil {
		c.proc = r.proc
	}
	w.schedule(&c.event, d)
}

func (c *call) fire() {
	w := c.world
	w.beginStep(c.proc, c.kind, 0)
	if w.Tracing() {
		w.traceStep(Event{Kind: c.kind, Parent: c.parent})
	}
	if c.work != nil {
		c.work()
	}
	c.fn()
	w.calls.put(c)
}

func (c *call) pending() string { return string(c.kind) }

// After runs fn after d, as a step that belongs to no process.
func (w *World) After(d time.Duration, fn func()) { w.call(nil, KindControl, d, nil, fn) }
