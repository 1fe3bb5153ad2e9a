package node

import (
	"errors"

	"github.com/sequencer/sequencer/core/journal"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/core/session"
	"github.com/sequencer/sequencer/transport/wire"
)

// receiptWriter answers a Submit, with one message for each run of outcomes.
// Without a caller it does nothing.
type receiptWriter struct {
	to       *caller
	message  wire.Receipts
	next     uint64 // the request number that would extend the message
	answered bool
}

func (w *receiptWriter) start(to *caller, id uint64, session wire.SessionID) {
	*w = receiptWriter{to: to, message: wire.Receipts{ID: id, Session: session, Outcomes: w.message.Outcomes[:0]}}
}

// begin makes way for the outcome of a request.
func (w *receiptWriter) begin(number uint64) {
	if number != w.next || len(w.message.Outcomes) > w.to.node.limits.BatchBytes/8 {
		w.flush()
		w.message.First = number
	}
	w.next, w.answered = number+1, true
}

func (w *receiptWriter) refused(number uint64, refusal *wire.Refusal) {
	w.begin(number)
	w.message.Outcomes = w.message.Outcomes.AppendRefusal(refusal)
}

// accepted begins an outcome. A call of replies for each input follows.
func (w *receiptWriter) accepted(number, seq uint64, inputs int) {
	if w.to != nil {
		w.begin(number)
		w.message.Outcomes = w.message.Outcomes.AppendAccepted(seq, inputs)
	}
}

func (w *receiptWriter) replies(rec *record.Record) {
	if w.to == nil {
		return
	}
	before := w.message.Outcomes
	w.message.Outcomes = before.AppendReplies(rec.Outputs, rec.Overflow)
	// The rest of the message is kept for the empty receipts of later inputs.
	if limit := w.to.node.maxEntryBytes(); len(w.message.Outcomes) > limit-limit/4 {
		w.message.Outcomes = before.AppendReplies(nil, true)
	}
}

func (w *receiptWriter) flush() {
	if len(w.message.Outcomes) > 0 {
		w.to.send(&w.message)
		w.message.Outcomes = w.message.Outcomes[:0]
	}
}

// finish sends what is left, or an empty answer if there was nothing to say.
func (w *receiptWriter) finish(first uint64) {
	if w.to != nil && !w.answered {
		w.message.First = first
		w.to.send(&w.message)
	}
	w.flush()
}

// recall is repeated requests, whose receipts are read back from the journal.
type recall struct {
	id      uint64
	session wire.SessionID
	span    session.Span
}

func (c *caller) recallLater(r recall) {
	switch {
	case len(c.recalls) >= wire.MaxUnanswered:
		c.refuse(r.id, wire.Refuse(wire.CodeOverloaded, "too many repeated requests wait for their receipts"))
		return
	case len(c.recalls) == 0:
		c.node.recalling = append(c.node.recalling, c)
	}
	c.recalls = append(c.recalls, r)
}

// recallNext works through c.recalls, one at a time.
func (c *caller) recallNext() {
	if len(c.recalls) > 0 && !c.closed && !c.node.failed {
		r := c.recalls[0]
		c.recalled.start(c, r.id, r.session)
		c.recallFrom(r, r.span.Seq)
	}
}

func (c *caller) recallFrom(r recall, seq uint64) {
	const perRecord = 256
	if c.congested() {
		c.resumeRecall = func() { c.recallFrom(r, seq) }
		return
	}
	end := r.span.Seq + r.span.Requests*r.span.Inputs
	var rec record.Record
	add := func() {
		if offset := seq - r.span.Seq; offset%r.span.Inputs == 0 {
			c.recalled.accepted(r.span.First+offset/r.span.Inputs, seq, int(r.span.Inputs))
		}
		c.recalled.replies(&rec)
		seq++
	}
	n := c.node
	n.journal.Read(seq, min(int(end-seq)*perRecord, n.limits.BatchBytes), func(frames record.Frames, err error) {
		from := seq
		if errors.Is(err, journal.ErrTrimmed) {
			for rec.Overflow = true; seq < min(end, n.journal.First()); {
				add()
			}
		}
		// With no peer to repair it from, waiting would block the session for good.
		if errors.Is(err, journal.ErrDamaged) && len(n.suppliers()) == 0 {
			rec.Overflow = true
			add()
		}
		for f := range frames.All() {
			if seq == end || rec.Decode(f.Raw()) != nil {
				break
			}
			add()
		}
		switch {
		case seq == from:
			c.refuse(r.id, wire.Refuse(wire.CodeUnavailable, "cannot read the receipt at seq %d: %v", seq, err))
		case seq < end:
			c.recallFrom(r, seq)
			return
		default:
			c.recalled.flush()
		}
		c.recalls = c.recalls[1:]
		c.recallNext()
	})
}
