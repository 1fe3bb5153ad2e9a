package sim

import (
	"slices"
	"time"
)

// An Impairment is something wrong with the path from one process to another.
// Connections stay ordered and whole through all of them, as TCP does.
type Impairment struct {
	// Cut drops datagrams and stalls connections, some of which break.
	Cut bool
	// Clog holds everything back, and delivers it afterwards.
	Clog bool
	// Delay is added to every message, and up to Jitter more.
	Delay, Jitter time.Duration
	// Loss is the chance that a datagram is dropped, or a message resent late.
	Loss float64
	// Duplicate is the chance that a datagram arrives twice.
	Duplicate      float64
	BytesPerSecond int
}

// retransmission is how long TCP takes to send a lost segment again.
const retransmission = 200 * time.Millisecond

// A link is the path from one process to another.
type link struct {
	from, to *Process
	luck     *stream
	latency  time.Duration

	impairments hooks[Impairment]
	Impairment                // their sum
	busyUntil   time.Duration // under a bandwidth limit
	stalled     []*event
}

func (p *Process) linkTo(to *Process) *link {
	if to.id >= len(p.links) {
		p.links = append(p.links, make([]*link, len(p.world.procs)-len(p.links))...)
	}
	if p.links[to.id] == nil {
		w := p.world
		p.links[to.id] = &link{from: p, to: to, luck: w.newStream(mix(mix(p.key, 3), to.key)), latency: w.latency(p, to)}
	}
	return p.links[to.id]
}

func (w *World) latency(from, to *Process) time.Duration {
	if d, ok := w.zones[[2]string{from.zone, to.zone}]; ok {
		return d
	}
	return w.Config.Latency
}

// SetLatency sets the mean one-way latency between two zones, or within one.
// Call it before the first step.
func (w *World) SetLatency(zoneA, zoneB string, d time.Duration) {
	if w.zones == nil {
		w.zones = map[[2]string]time.Duration{}
	}
	w.zones[[2]string{zoneA, zoneB}] = d
	w.zones[[2]string{zoneB, zoneA}] = d
}

// transit draws the time that size bytes take to cross the link.
func (l *link) transit(size int) time.Duration {
	d := l.luck.around(l.latency)
	if len(l.impairments) == 0 {
		return d
	}
	if l.BytesPerSecond > 0 {
		now := l.from.world.now
		l.busyUntil = max(l.busyUntil, now) + time.Duration(size)*time.Second/time.Duration(l.BytesPerSecond)
		d += l.busyUntil - now
	}
	return d + l.Delay + l.luck.upTo(l.Jitter)
}

func (l *link) blocked() bool { return l.Cut || l.Clog || l.to.disk.off }

func (l *link) update() {
	wasCut := l.Cut
	var sum Impairment
	for _, i := range l.impairments {
		sum.Cut, sum.Clog = sum.Cut || i.Cut, sum.Clog || i.Clog
		sum.Delay, sum.Jitter = sum.Delay+i.Delay, sum.Jitter+i.Jitter
		sum.Loss, sum.Duplicate = max(sum.Loss, i.Loss), max(sum.Duplicate, i.Duplicate)
		if i.BytesPerSecond > 0 && (sum.BytesPerSecond == 0 || i.BytesPerSecond < sum.BytesPerSecond) {
			sum.BytesPerSecond = i.BytesPerSecond
		}
	}
	l.Impairment = sum
	l.release(wasCut)
}

// release lets stalled traffic go on. If it was being dropped, it has to wait
// for a retransmission, and its connection may have timed out.
func (l *link) release(wasDropped bool) {
	if l.blocked() {
		return
	}
	w, stalled := l.from.world, l.stalled
	l.stalled = nil
	for _, e := range stalled {
		delay := l.luck.upTo(l.latency)
		if c, isConn := e.action.(*conn); isConn && wasDropped {
			delay = l.luck.upTo(retransmission)
			if l.luck.below(4) == 0 {
				c.reset()
			}
		}
		w.queue.arm(e, w.in(delay))
	}
}

// Impair damages the path from one process to another until heal is called.
// Impairments of one path add up.
func (w *World) Impair(from, to *Process, i Impairment) (heal func()) {
	l := from.linkTo(to)
	remove := l.impairments.add(i)
	l.update()
	return func() {
		remove()
		l.update()
	}
}

// Partition cuts the given processes off from all others, both ways.
func (w *World) Partition(side ...*Process) (heal func()) {
	var heals []func()
	for _, a := range side {
		for _, b := range w.procs {
			if !slices.Contains(side, b) {
				heals = append(heals, w.Impair(a, b, Impairment{Cut: true}), w.Impair(b, a, Impairment{Cut: true}))
			}
		}
	}
	return func() {
		for _, heal := range heals {
			heal()
		}
	}
}

// ResetConns breaks the connections between two processes, and counts them.
func (w *World) ResetConns(a, b *Process) int {
	conns := a.connsWith(b)
	for _, c := range conns {
		c.reset()
	}
	return len(conns)
}

// FreezeConns silences the present connections from one process to another, in
// that direction, until thaw is called. Nobody is told, and new ones work.
func (w *World) FreezeConns(from, to *Process) (thaw func()) {
	conns := to.connsWith(from)
	for _, c := range conns {
		c.frozen++
	}
	return func() {
		for _, c := range conns {
			c.frozen--
			c.awaitNext()
		}
		conns = nil
	}
}

func (p *Process) connsWith(other *Process) (conns []*conn) {
	if p.Up() {
		for _, c := range p.run.conns {
			if !c.closed && c.link.from == other {
				conns = append(conns, c)
			}
		}
	}
	return conns
}
