package sim

import "time"

// An event is something that can be due. It is embedded in what it drives (a
// timer, one end of a connection, a file), so arming it allocates nothing.
type event struct {
	due    moment // when it fires; zero while it is not armed
	queued moment // its live entry in the queue, which is no later than due
	parent uint64 // the step that caused it
	proc   *Process
	run    *run // if set, the event dies with this run of proc
	action action
}

type action interface {
	fire()
	// pending says what is awaited, for the report of a stalled test.
	pending() string
}

// A moment orders events: by time, and then by who asked first.
type moment struct {
	at    time.Duration
	order uint64
}

func (m moment) before(o moment) bool {
	return m.at < o.at || m.at == o.at && m.order < o.order
}

func (m moment) isSet() bool { return m.order != 0 }

func (e *event) disarm() { e.due = moment{} }

type entry struct {
	moment
	event *event
}

// queue is a binary heap. Entries are never searched for: one whose event was
// postponed or disarmed is dealt with when it reaches the top, which makes
// pushing back a timeout nearly free.
type queue struct{ heap []entry }

func (q *queue) arm(e *event, due moment) {
	e.due = due
	if !e.queued.isSet() || due.before(e.queued) {
		q.push(e)
	}
}

// next removes and returns the first event that is due by limit, or nil.
func (q *queue) next(limit time.Duration) *event {
	for len(q.heap) > 0 && q.heap[0].at <= limit {
		top := q.pop()
		e := top.event
		if e.queued != top.moment {
			continue
		}
		e.queued = moment{}
		switch {
		case !e.due.isSet() || e.run != nil && e.run.dead:
		case e.due != top.moment:
			q.push(e)
		default:
			return e
		}
	}
	return nil
}

func (q *queue) push(e *event) {
	e.queued = e.due
	added := entry{e.due, e}
	q.heap = append(q.heap, added)
	h, i := q.heap, len(q.heap)-1
	for i > 0 {
		parent := (i - 1) / 2
		if !added.before(h[parent].moment) {
			break
		}
		h[i], i = h[parent], parent
	}
	h[i] = added
}

func (q *queue) pop() entry {
	n := len(q.heap) - 1
	top, last := q.heap[0], q.heap[n]
	h := q.heap[:n]
	q.heap = h
	if n == 0 {
		return top
	}
	i := 0
	for child := 1; child < n; child = 2*i + 1 {
		if child+1 < n && h[child+1].before(h[child].moment) {
			child++
		}
		if !h[child].before(last.moment) {
			break
		}
		h[i], i = h[child], child
	}
	h[i] = last
	return top
}

// A pool recycles the events that are used once.
type pool[T any] struct{ free []*T }

func (p *pool[T]) get() *T {
	n := len(p.free) - 1
	if n < 0 {
		return new(T)
	}
	item := p.free[n]
	p.free = p.free[:n]
	return item
}

func (p *pool[T]) put(item *T) { p.free = append(p.free, item) }
