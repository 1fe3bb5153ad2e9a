package wire

import (
	"errors"
	"fmt"

	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/flat"
)

// Request asks for one input to be journaled, or for several, which then take
// consecutive seqs, all or none.
type Request struct {
	Inputs []Input
	// Client is for whom a gateway submits. Empty means the session's owner.
	Client string
	// Key is an idempotency key. While the cluster remembers it, a request of
	// the same client with the same key gets the first outcome again, in any
	// session. Signed request numbers work as keys too, and are never forgotten
	// so far as to be applied twice.
	Key string
	// ExpectSeq, unless zero, is the seq that the first input must get.
	ExpectSeq uint64
	// Disconnect marks a gateway's input on behalf of a client that has gone.
	Disconnect bool
	// Refused stands in for a request that was turned away before the log. It
	// uses up the request's number, and comes back as its outcome.
	Refused *Refusal
}

// Input is one input for the state machine.
type Input struct {
	Payload []byte
	// Number and Signature are set if the client signed the payload. The
	// signature has record.SignatureSize bytes.
	Number    uint64
	Signature []byte
}

// PayloadBytes is the size that MaxRequestBytes limits.
func (q *Request) PayloadBytes() int {
	total := 0
	for i := range q.Inputs {
		total += len(q.Inputs[i].Payload)
	}
	return total
}

// A plain request has no flag set, and is just its payload.
const (
	hasClient = 1 << iota
	hasKey
	hasExpectSeq
	hasCount
	hasSignatures
	isDisconnect
	isRefused
)

func (q *Request) flags() (flags byte) {
	if q.Client != "" {
		flags |= hasClient
	}
	if q.Key != "" {
		flags |= hasKey
	}
	if q.ExpectSeq != 0 {
		flags |= hasExpectSeq
	}
	if len(q.Inputs) != 1 {
		flags |= hasCount
	}
	if q.Disconnect {
		flags |= isDisconnect
	}
	for i := range q.Inputs {
		if len(q.Inputs[i].Signature) > 0 {
			flags |= hasSignatures
		}
	}
	return flags
}

// Requests is encoded requests, back to back.
type Requests []byte

// Append appends q.
func (b Requests) Append(q *Request) Requests {
	if q.Refused != nil {
		return flat.AppendBytes(append(b, isRefused, byte(q.Refused.Code)), q.Refused.Reason)
	}
	flags := q.flags()
	b = append(b, flags)
	if flags&hasClient != 0 {
		b = flat.AppendBytes(b, q.Client)
	}
	if flags&hasKey != 0 {
		b = flat.AppendBytes(b, q.Key)
	}
	if flags&hasExpectSeq != 0 {
		b = flat.AppendUint(b, q.ExpectSeq)
	}
	if flags&hasCount != 0 {
		b = flat.AppendUint(b, len(q.Inputs))
	}
	for i := range q.Inputs {
		in := &q.Inputs[i]
		if flags&hasSignatures != 0 {
			b = flat.AppendBytes(flat.AppendUint(b, in.Number), in.Signature)
		}
		b = flat.AppendBytes(b, in.Payload)
	}
	return b
}

// Next overwrites q with the first request, and returns the rest. It reuses
// q.Inputs, whose bytes then alias b.
func (b Requests) Next(q *Request) (Requests, error) {
	r := flat.NewReader(b)
	flags := r.Byte()
	*q = Request{Inputs: q.Inputs[:0], Disconnect: flags&isDisconnect != 0}
	if flags == isRefused {
		q.Refused = &Refusal{Code: Code(r.Byte()), Reason: r.Text()}
		return r.Rest(), r.Err()
	}
	if flags > isRefused {
		return nil, fmt.Errorf("unknown request flags %#x", flags)
	}
	if flags&hasClient != 0 {
		q.Client = r.Text()
	}
	if flags&hasKey != 0 {
		q.Key = r.Text()
	}
	if flags&hasExpectSeq != 0 {
		q.ExpectSeq = r.Uint()
	}
	count := 1
	if flags&hasCount != 0 {
		if count = r.Count(); count > MaxInputs {
			return nil, fmt.Errorf("a request is limited to %d inputs", MaxInputs)
		}
	}
	for range count {
		var in Input
		if flags&hasSignatures != 0 {
			in.Number, in.Signature = r.Uint(), r.Bytes()
			if len(in.Signature) != 0 && len(in.Signature) != record.SignatureSize {
				r.Fail(errors.New("a signature has the wrong length"))
			}
		}
		in.Payload = r.Bytes()
		q.Inputs = append(q.Inputs, in)
	}
	return r.Rest(), r.Err()
}
