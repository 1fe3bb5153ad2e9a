package transport

import (
	"time"

	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/transport/wire"
)

// maxIdleBytes bounds the empty buffer that a burst leaves behind for reuse.
const maxIdleBytes = 32 << 20

// Completion receives the end of a request: a receipt for each of its inputs,
// which are the callee's to keep, or a *wire.Refusal, or ErrOutcomeUnknown.
type Completion func(receipts []wire.Receipt, err error)

// A Batch collects encoded requests away from the loop, for Client.SubmitBatch.
// The zero value is empty.
type Batch struct {
	bytes   wire.Requests
	entries []entry
}

// entry is a request, apart from its bytes.
type entry struct {
	done Completion // nil once it has been called
	end  int        // where its bytes end
	// deadline is a timeout while the entry is in a Batch.
	deadline time.Duration
}

// Add copies a request into the batch, or refuses it for its form.
func (b *Batch) Add(q *wire.Request, timeout time.Duration, done Completion) error {
	if refusal := checkForm(q); refusal != nil {
		return refusal
	}
	b.bytes = b.bytes.Append(q)
	b.entries = append(b.entries, entry{done: done, end: len(b.bytes), deadline: timeout})
	return nil
}

// Size returns the number of requests, and of their bytes.
func (b *Batch) Size() (requests, bytes int) { return len(b.entries), len(b.bytes) }

func (b *Batch) reset() {
	clear(b.entries)
	if b.bytes, b.entries = b.bytes[:0], b.entries[:0]; cap(b.bytes) > maxIdleBytes {
		b.bytes = nil
	}
}

// checkForm keeps out what would make a server refuse the whole batch.
func checkForm(q *wire.Request) *wire.Refusal {
	switch {
	case q.Refused != nil:
		return nil
	case len(q.Inputs) == 0:
		return wire.Refuse(wire.CodeInvalid, "a request needs at least one input")
	case len(q.Inputs) > wire.MaxInputs:
		return wire.Refuse(wire.CodeTooLarge, "a request has %d inputs, and the limit is %d", len(q.Inputs), wire.MaxInputs)
	case len(q.Key) > wire.MaxNameBytes || len(q.Client) > wire.MaxNameBytes:
		return wire.Refuse(wire.CodeTooLarge, "an idempotency key or a client's name is limited to %d bytes", wire.MaxNameBytes)
	case q.PayloadBytes() > wire.MaxRequestBytes:
		return wire.Refuse(wire.CodeTooLarge, "a request has %d bytes, and the limit is %d", q.PayloadBytes(), wire.MaxRequestBytes)
	}
	for i := range q.Inputs {
		if n := len(q.Inputs[i].Signature); n != 0 && n != record.SignatureSize {
			return wire.Refuse(wire.CodeInvalid, "a signature has %d bytes, not %d", n, record.SignatureSize)
		}
	}
	return nil
}

// A queue holds the unanswered requests in one flat buffer, oldest first, so
// that any run of them is a batch as it stands.
type queue struct {
	bytes   wire.Requests
	entries []entry
	head    int // entries before it have been popped
}

func (q *queue) len() int { return len(q.entries) - q.head }

func (q *queue) at(i int) *entry { return &q.entries[q.head+i] }

// start is where the bytes of the i-th request begin.
func (q *queue) start(i int) int {
	if q.head+i == 0 {
		return 0
	}
	return q.at(i - 1).end
}

// span is the bytes of the requests from i up to j.
func (q *queue) span(i, j int) wire.Requests { return q.bytes[q.start(i):q.start(j)] }

// push moves a batch to the end of the queue, and returns its first deadline.
func (q *queue) push(b *Batch, now time.Duration) (earliest time.Duration) {
	// The space of popped requests is taken back once they are most of the queue.
	if popped := q.start(0); popped > 0 && popped >= len(q.bytes)-popped {
		q.bytes = q.bytes[:copy(q.bytes, q.bytes[popped:])]
		n := copy(q.entries, q.entries[q.head:])
		clear(q.entries[n:])
		q.entries, q.head = q.entries[:n], 0
		for i := range q.entries {
			q.entries[i].end -= popped
		}
	}
	base, first := len(q.bytes), len(q.entries)
	q.bytes, q.entries = append(q.bytes, b.bytes...), append(q.entries, b.entries...)
	b.reset()
	earliest = never
	for i := first; i < len(q.entries); i++ {
		e := &q.entries[i]
		e.end, e.deadline = e.end+base, deadlineAfter(now, e.deadline)
		earliest = min(earliest, e.deadline)
	}
	return earliest
}

// pop removes the oldest request, and returns its Completion if it is still due.
func (q *queue) pop() Completion {
	e := q.at(0)
	done := e.done
	e.done = nil
	if q.head++; q.len() == 0 && cap(q.bytes) > maxIdleBytes {
		*q = queue{}
	}
	return done
}

// extract removes the requests from the i-th on that match, and returns their
// Completions.
func (q *queue) extract(i int, match func(e *entry, size int) bool) []Completion {
	var removed []Completion
	from := q.start(i)
	kept, to := q.head+i, from
	for _, e := range q.entries[kept:] {
		request := q.bytes[from:e.end]
		from = e.end
		if match(&e, len(request)) {
			removed = append(removed, e.done)
			continue
		}
		if to+len(request) != e.end {
			copy(q.bytes[to:], request)
		}
		to += len(request)
		e.end = to
		q.entries[kept] = e
		kept++
	}
	clear(q.entries[kept:])
	q.entries, q.bytes = q.entries[:kept], q.bytes[:to]
	return removed
}
