package wire

import (
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/flat"
)

// Outcome is the final word on a request: a receipt for each input, or a
// refusal, which means that none was journaled under this request number.
type Outcome struct {
	Receipts []Receipt
	Refusal  *Refusal
}

// Receipt says that an input is durable on a quorum, and where.
type Receipt struct {
	Seq     uint64
	Replies [][]byte
	// Incomplete says that replies were left out: they were too large for a
	// message or for the record, or the record has been trimmed or lost.
	Incomplete bool
}

// Outcomes is encoded outcomes, back to back.
type Outcomes []byte

// AppendRefusal appends the outcome of a refused request.
func (b Outcomes) AppendRefusal(r *Refusal) Outcomes {
	return flat.AppendBytes(append(b, 0, byte(r.Code)), r.Reason)
}

// AppendAccepted begins the outcome of a request whose count inputs took the
// seqs from first on. A call of AppendReplies for each must follow.
func (b Outcomes) AppendAccepted(first uint64, count int) Outcomes {
	return flat.AppendUint(flat.AppendUint(b, first), count)
}

// AppendReplies appends the replies among outputs, as one input's receipt.
func (b Outcomes) AppendReplies(outputs []record.Output, incomplete bool) Outcomes {
	header := 0
	for i := range outputs {
		if outputs[i].Reply {
			header += 2
		}
	}
	if incomplete {
		header++
	}
	b = flat.AppendUint(b, header)
	for i := range outputs {
		if outputs[i].Reply {
			b = flat.AppendBytes(b, outputs[i].Data)
		}
	}
	return b
}

// An OutcomeReader decodes outcomes. Each is the caller's to keep, and aliases
// the encoded bytes; they are carved from shared blocks to spare allocations.
type OutcomeReader struct {
	in       flat.Reader
	receipts []Receipt
	replies  [][]byte
}

// Reset starts on another batch.
func (d *OutcomeReader) Reset(b Outcomes) { d.in = flat.NewReader(b) }

// More reports whether an outcome is left.
func (d *OutcomeReader) More() bool { return d.in.Len() > 0 }

// Next returns the next outcome.
func (d *OutcomeReader) Next() (Outcome, error) {
	r := &d.in
	first := r.Uint()
	if first == 0 {
		return Outcome{Refusal: &Refusal{Code: Code(r.Byte()), Reason: r.Text()}}, r.Err()
	}
	receipts := carve(&d.receipts, r.Count(), r.Len())
	for i := range receipts {
		header := r.Uint()
		if header/2 > uint64(r.Len()) {
			return Outcome{}, flat.ErrTruncated
		}
		replies := carve(&d.replies, int(header/2), r.Len())
		for j := range replies {
			replies[j] = r.Bytes()
		}
		receipts[i] = Receipt{Seq: first + uint64(i), Replies: replies, Incomplete: header%2 == 1}
	}
	return Outcome{Receipts: receipts}, r.Err()
}

// carve takes n elements off block, which it refills in proportion to the bytes
// still to be decoded.
func carve[T any](block *[]T, n, bytesLeft int) []T {
	if n == 0 {
		return nil
	}
	if len(*block) < n {
		*block = make([]T, max(n, min(bytesLeft/4, 256)))
	}
	part := (*block)[:n:n]
	*block = (*block)[n:]
	return part
}
