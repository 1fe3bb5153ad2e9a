package node

import (
	"fmt"

	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/core/session"
	"github.com/sequencer/sequencer/internal/flat"
	"github.com/sequencer/sequencer/transport/wire"
)

// applier turns committed entries into records.
type applier struct {
	command command
	record  record.Record
	frames  record.Frames // of the entry being applied
	// receipts answers the command being applied, if its caller is ours.
	receipts receiptWriter
	// recalling has the callers whose receipts wait for this entry's records.
	recalling []*caller

	verifiedSeq uint64 // up to where the journal is known to match the state
	draining    bool   // waiting for the journal to write its backlog
	restarting  bool   // the journal is being started again after a trim
}

// maxEntryYield bounds the records of one entry, which every node holds in memory
// at once, and again after a restart. The requests past it are sent again. It is
// part of the entry's format: replicas must stop at the same request.
const maxEntryYield = 32 << 20

func (n *Node) entryFull() bool { return len(n.frames) >= maxEntryYield }

func (n *Node) blocked() bool {
	return n.failed || n.restarting || n.journal.Last().Seq < n.state.position.Seq || n.journal.Backlog() > n.limits.WindowBytes
}

func (n *Node) apply(term uint64, entry []byte) {
	prev := n.state.position
	n.derive(term, entry)
	n.journalEntry(prev)
}

// derive carries out an entry, and leaves its records in n.frames.
func (n *Node) derive(term uint64, entry []byte) {
	ours := term == n.ledTerm
	if ours {
		n.pendingBytes, n.proposedAt = n.pendingBytes-len(entry), n.proposedAt[1:]
	}
	r := flat.NewReader(entry)
	if header := readEntryHeader(&r); r.Err() == nil {
		n.state.sessions.Advance(max(header.time, n.state.now()), header.limits)
		n.noteTime(n.state.now())
		n.fireTimers()
	}
	for r.Len() > 0 && !n.failed {
		if n.command.read(&r); r.Err() == nil {
			var from *caller
			if ours {
				from = n.byTag[n.command.caller]
			}
			n.execute(&n.command, from, r.Len())
		}
	}
	if err := r.Err(); err != nil {
		n.fail(fmt.Errorf("cannot read a log entry: %w", err))
	}
}

// journalEntry stores the entry's records, also those before one that failed.
func (n *Node) journalEntry(prev record.Position) {
	frames := n.frames
	n.frames = nil
	if len(frames) > 0 && n.extendJournal(prev, frames, n.state.position, "its own journal") && n.config.Observer != nil {
		n.config.Observer.Applied(frames)
	}
	for _, c := range n.recalling {
		c.recallNext()
	}
	clear(n.recalling)
	n.recalling = n.recalling[:0]
}

func (n *Node) fireTimers() {
	// A state machine that keeps setting timers in the past must not keep us here.
	const maxPerEntry = 1 << 16
	for range maxPerEntry {
		if due, ok := n.state.runner.NextTimer(); !ok || due > n.state.now() || n.failed || n.entryFull() {
			return
		}
		probeTimerFired.Hit(n.env)
		n.applyRecord(record.KindTimer, "", &wire.Input{})
	}
}

// execute carries out a command, and answers it unless from is nil.
func (n *Node) execute(c *command, from *caller, bytesAfter int) {
	switch sessions := n.state.sessions; c.kind {
	case commandOpen:
		if id, refusal := sessions.Open(c.owner); refusal != nil {
			from.refuse(c.ID, refusal)
		} else if from != nil {
			from.send(&wire.SessionOpened{ID: c.ID, Session: id, TTL: n.limits.SessionTTL})
		}
	case commandClose:
		sessions.Close(c.Session, c.owner)
		from.done(c.ID)
	case commandTrim:
		n.state.trimBefore = max(n.state.trimBefore, min(c.First, n.state.position.Seq))
		n.trim()
		from.done(c.ID)
	case commandSubmit:
		n.reserveFrames(c, bytesAfter)
		n.receipts.start(from, c.ID, c.Session)
		if refusal := sessions.Submit(c.owner, &c.Submit, c.count, sink{n}); refusal != nil && !n.failed {
			n.receipts.flush()
			from.refuse(c.ID, refusal)
		} else if !n.failed {
			n.receipts.finish(c.First)
		}
	}
}

// reserveFrames guesses the size of an entry's records from its first Submit.
func (n *Node) reserveFrames(c *command, bytesAfter int) {
	const perRecord = 48 // the headers, and a short reply
	if n.frames == nil && c.count > 0 {
		first := len(c.Requests) + int(c.count)*(perRecord+len(c.owner))
		n.frames = make(record.Frames, 0, first+min(first*bytesAfter/len(c.Requests), 4*bytesAfter))
	}
}

// applyRecord runs one input through the state machine, into n.record and n.frames.
func (n *Node) applyRecord(kind record.Kind, client string, in *wire.Input) {
	s, rec := n.state, &n.record
	rec.Time, rec.Kind, rec.Client = s.sessions.Now(), kind, client
	rec.Number, rec.Signature, rec.Input = in.Number, in.Signature, in.Payload
	if err := s.runner.Apply(rec); err != nil {
		n.fail(fmt.Errorf("%w; the input is committed, so start the nodes with a state machine that copes with it", err))
		return
	}
	n.frames, s.position = n.frames.Append(s.position, rec)
}

// sink is a Node as the session table sees it.
type sink struct{ n *Node }

func (s sink) NextSeq() uint64 { return s.n.state.position.Seq + 1 }
func (s sink) Full() bool      { return s.n.entryFull() }

func (s sink) Journal(number uint64, client string, q *wire.Request) {
	n, kind := s.n, record.KindInput
	if q.Disconnect {
		kind = record.KindDisconnect
	}
	if n.failed {
		return
	}
	n.receipts.accepted(number, s.NextSeq(), len(q.Inputs))
	for i := 0; i < len(q.Inputs) && !n.failed; i++ {
		n.applyRecord(kind, client, &q.Inputs[i])
		n.receipts.replies(&n.record)
	}
}

func (s sink) Answer(span session.Span) {
	n := s.n
	switch c := n.receipts.to; {
	case c == nil || n.failed:
	case span.Refusal != nil:
		n.receipts.refused(span.First, span.Refusal)
	default:
		probeRepeated.Hit(n.env)
		n.receipts.answered = true
		c.recallLater(recall{id: n.command.ID, session: n.command.Session, span: span})
	}
}

// applied follows each run of entries.
func (n *Node) applied() {
	if n.failed {
		return
	}
	n.wakeReaders()
	n.armTimer()
	n.considerSnapshot()
	if !n.draining && n.journal.Backlog() > n.limits.WindowBytes {
		probeJournalBacklog.Hit(n.env)
		n.draining = true
		n.journal.Sync(func() {
			n.draining = false
			n.replica.Resume()
		})
	}
}
