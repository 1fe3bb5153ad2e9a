package invariant

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/sequencer/sequencer/core/admit"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/transport/wire"
)

// Terms are what a cluster has undertaken to do with requests.
type Terms struct {
	admit.Rules
	KeyTTL time.Duration
	// ReplyBytes is a size of record up to which receipts must be complete.
	ReplyBytes int
	// BeyondRepair reports that records may have rotted with no peer left to supply them.
	BeyondRepair func() bool
	OnDisconnect func(client string) []byte
}

// A Ledger holds what clients sent and were told against the journal.
type Ledger struct {
	fail    Fail
	journal *Journal
	terms   Terms

	inputs    map[owned]*tally
	keys      map[owned]*record.Record // the last record under each idempotency key
	numbers   map[numbered]uint64      // the seq of each signed request number, or zero if it was only sent
	claimed   map[uint64]bool          // by a receipt
	pipelines map[int]*pipeline
	batch     *tally // the last record's, while more of its batch is due
	answers   []answer
}

type (
	owned    struct{ client, text string }
	numbered struct {
		client string
		number uint64
	}
)

// A tally counts one client's inputs that have the same bytes.
type tally struct {
	sent, applied int // sent leaves out those that were refused
	// The request that it is in and its place there, unless there are several.
	request *wire.Request
	index   int
}

type pipeline struct {
	sent, acked int    // places in the pipeline
	seq         uint64 // of the request at acked
}

type answer struct {
	client        string
	seq           uint64
	query, answer []byte
}

// NewLedger returns a Ledger that follows j.
func NewLedger(fail Fail, j *Journal, terms Terms) *Ledger {
	l := &Ledger{
		fail: fail, journal: j, terms: terms, inputs: map[owned]*tally{}, keys: map[owned]*record.Record{},
		numbers: map[numbered]uint64{}, claimed: map[uint64]bool{}, pipelines: map[int]*pipeline{},
	}
	j.OnRecord(l.journaled)
	return l
}

// Submitted takes a request as it is sent, and returns what takes its outcome.
// Requests with the same nonzero pipeline must be applied in order.
func (l *Ledger) Submitted(client string, pipelineID int, q *wire.Request) func([]wire.Receipt, error) {
	mayRepeat := q.Key != "" // an earlier request's receipts
	for i, in := range q.Inputs {
		id := owned{client, string(in.Payload)}
		t := l.inputs[id]
		if t == nil {
			t = &tally{request: q, index: i}
			l.inputs[id] = t
		}
		if t.sent++; t.request != q {
			t.request = nil
		}
		if len(in.Signature) > 0 {
			seq, sent := l.numbers[numbered{client, in.Number}]
			l.numbers[numbered{client, in.Number}], mayRepeat = seq, mayRepeat || sent
		}
	}
	p := l.pipelines[pipelineID]
	if p == nil {
		p = new(pipeline)
		l.pipelines[pipelineID] = p
	}
	p.sent++
	place, before := p.sent, l.journal.Last()
	return func(receipts []wire.Receipt, err error) {
		if refusal, refused := errors.AsType[*wire.Refusal](err); refused {
			l.refused(client, q, refusal)
		}
		if err != nil || !l.receiptsMatch(client, q, receipts) || mayRepeat {
			return
		}
		seq := receipts[0].Seq
		switch {
		case seq <= before || l.claimed[seq]:
			l.fail(AckStays, "%s got a receipt for seq %d, which an earlier request had taken", client, seq)
		case pipelineID != 0 && p.acked != 0 && (place > p.acked) != (seq > p.seq):
			l.fail(AppliedInOrder, "%s got seq %d for its request number %d, and seq %d for number %d", client, p.seq, p.acked, seq, place)
		}
		l.claimed[seq], p.acked, p.seq = true, place, seq
	}
}

func (l *Ledger) receiptsMatch(client string, q *wire.Request, receipts []wire.Receipt) bool {
	if len(receipts) != len(q.Inputs) {
		l.fail(BatchAtomic, "%s got %d receipts for %d inputs", client, len(receipts), len(q.Inputs))
		return false
	}
	for i, r := range receipts {
		if r.Seq == 0 || r.Seq > l.journal.Last() {
			l.fail(AckStays, "%s got a receipt for seq %d, which no node has applied", client, r.Seq)
			return false
		}
		rec, raw := l.journal.Record(r.Seq), l.journal.Frame(r.Seq).Raw()
		switch {
		case rec.Client != client || !bytes.Equal(rec.Input, q.Inputs[i].Payload):
			l.fail(AckStays, "%s was told that %s took seq %d, but that is %s", client, show(q.Inputs[i].Payload), r.Seq, describe(raw))
		case r.Incomplete && (rec.Overflow || l.journal.MayLack(r.Seq) || len(raw)*len(receipts) > l.terms.ReplyBytes):
		case r.Incomplete && l.terms.BeyondRepair != nil && l.terms.BeyondRepair():
		case r.Incomplete || !slices.EqualFunc(r.Replies, rec.Replies(), bytes.Equal):
			l.fail(AckStays, "%s got the replies %q for seq %d, which is %s", client, r.Replies, r.Seq, describe(raw))
		}
	}
	return true
}

func (l *Ledger) refused(client string, q *wire.Request, refusal *wire.Refusal) {
	if !l.justified(client, q, refusal.Code) {
		l.fail(RefusalsHold, "%s was refused %s for no good reason: %v", client, show(q.Inputs[0].Payload), refusal)
	}
	for _, in := range q.Inputs {
		t := l.inputs[owned{client, string(in.Payload)}]
		if t.sent--; t.applied > t.sent {
			l.fail(RefusalsHold, "%s was told that %s had no effect (%v), but it is in the journal", client, show(in.Payload), refusal)
		}
	}
}

func (l *Ledger) justified(client string, q *wire.Request, code wire.Code) bool {
	switch code {
	case wire.CodeInvalid, wire.CodeDenied:
		return slices.ContainsFunc(q.Inputs, func(in wire.Input) bool { return l.objection(client, in) != nil })
	case wire.CodeTooLarge:
		return q.PayloadBytes() > l.terms.MaxRequestBytes
	case wire.CodeKeyReused:
		return l.keys[owned{client, q.Key}] != nil || len(q.Inputs[0].Signature) > 0
	case wire.CodeSeqConflict:
		return q.ExpectSeq != 0
	}
	return code.Retryable()
}

// objection is why an input must never reach the journal.
func (l *Ledger) objection(client string, in wire.Input) error {
	switch t := &l.terms; {
	case len(in.Payload) > t.MaxRequestBytes:
		return errors.New("it is over the size limit")
	case t.Check != nil && t.Check(in.Payload) != nil:
		return t.Check(in.Payload)
	case t.Keys != nil:
		return t.Keys.Verify(t.Cluster, client, in.Number, in.Payload, in.Signature)
	case len(in.Signature) > 0:
		return errors.New("nobody could have verified its signature")
	}
	return nil
}

func (l *Ledger) journaled(rec *record.Record) {
	t, batch := l.inputs[owned{rec.Client, string(rec.Input)}], l.batch
	if l.batch = nil; batch != nil && (t == nil || t.request != batch.request || t.index != batch.index+1) {
		l.fail(BatchAtomic, "seq %d cuts into an atomic batch after %d of its %d inputs", rec.Seq, batch.index+1, len(batch.request.Inputs))
	}
	switch {
	case rec.Kind == record.KindTimer:
	case rec.Kind == record.KindDisconnect && l.terms.OnDisconnect != nil && bytes.Equal(rec.Input, l.terms.OnDisconnect(rec.Client)):
	case t == nil || rec.Kind != record.KindInput:
		l.fail(AppliedOnce, "seq %d is %s, which nobody submitted", rec.Seq, describe(l.journal.Frame(rec.Seq).Raw()))
	case t.sent == 0:
		l.fail(RefusalsHold, "%s was told that %s had no effect, but it took seq %d", rec.Client, show(rec.Input), rec.Seq)
	case t.applied == t.sent:
		l.fail(AppliedOnce, "the input %s of %s was applied once too often, at seq %d", show(rec.Input), rec.Client, rec.Seq)
	default:
		t.applied++
		l.checkAdmitted(rec)
		if t.request != nil {
			l.checkRequest(rec, t, batch != nil)
		}
	}
}

func (l *Ledger) checkAdmitted(rec *record.Record) {
	if err := l.objection(rec.Client, wire.Input{Payload: rec.Input, Number: rec.Number, Signature: rec.Signature}); err != nil {
		l.fail(RefusalsHold, "the input %s took seq %d, although %v", show(rec.Input), rec.Seq, err)
	}
	if id := (numbered{rec.Client, rec.Number}); len(rec.Signature) > 0 {
		if first := l.numbers[id]; first != 0 {
			l.fail(AppliedOnce, "the signed request %d of %s was applied at seq %d and again at seq %d", rec.Number, rec.Client, first, rec.Seq)
		}
		l.numbers[id] = rec.Seq
	}
}

// checkRequest holds a record to the options of the request that it came in.
func (l *Ledger) checkRequest(rec *record.Record, t *tally, continues bool) {
	q := t.request
	if t.index+1 < len(q.Inputs) {
		l.batch = t
	}
	switch {
	case t.index > 0 && !continues:
		l.fail(BatchAtomic, "seq %d is input %d of an atomic batch, without those before it", rec.Seq, t.index+1)
	case t.index > 0:
	case q.ExpectSeq != 0 && q.ExpectSeq != rec.Seq:
		l.fail(RefusalsHold, "an input that was conditional on seq %d took seq %d", q.ExpectSeq, rec.Seq)
	case q.Key != "":
		id := owned{rec.Client, q.Key}
		if first := l.keys[id]; first != nil && rec.Time < first.Time.Add(l.terms.KeyTTL) {
			l.fail(AppliedOnce, "the idempotency key %q of %s was applied at seq %d and, within its lifetime of %v, at seq %d",
				q.Key, rec.Client, first.Seq, l.terms.KeyTTL, rec.Seq)
		}
		l.keys[id] = rec
	}
}

// Asked takes a query as it is sent, and returns what takes its answer. Replay
// checks the answer's bytes later.
func (l *Ledger) Asked(client string, query []byte) func(seq uint64, answer []byte) {
	before := l.journal.Last()
	return func(seq uint64, body []byte) {
		if seq < before || seq > l.journal.Last() {
			l.fail(ReadsFresh, "%s got an answer as of seq %d, but the journal ended at seq %d when it asked and at seq %d when it heard",
				client, seq, before, l.journal.Last())
			return
		}
		l.answers = append(l.answers, answer{client, seq, query, body})
	}
}
