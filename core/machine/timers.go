package machine

import (
	"cmp"

	"github.com/google/btree"

	"github.com/sequencer/sequencer/core/record"
)

// MaxTimerInput bounds the input of a timer.
const MaxTimerInput = 1 << 20

type timer struct {
	id    uint64
	at    record.Time
	input []byte
}

// timerQueue holds the timers that are set, in firing order.
type timerQueue struct {
	due  *btree.BTreeG[timer]
	byID map[uint64]record.Time
}

func newTimerQueue() *timerQueue {
	const degree = 16
	firesFirst := func(a, b timer) bool { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.id, b.id)) < 0 }
	return &timerQueue{due: btree.NewG(degree, firesFirst), byID: map[uint64]record.Time{}}
}

func (q *timerQueue) set(t timer) {
	q.cancel(t.id)
	q.due.ReplaceOrInsert(t)
	q.byID[t.id] = t.at
}

func (q *timerQueue) cancel(id uint64) {
	if at, ok := q.byID[id]; ok {
		q.due.Delete(timer{id: id, at: at})
		delete(q.byID, id)
	}
}
