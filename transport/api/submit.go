package api

// Submits are the hot path, so this file reads and writes their messages in
// place. The generated code would copy each body and allocate a struct for every
// two bytes. FuzzDecodeSubmit holds both to the same meaning.

import (
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sequencer/sequencer/transport/wire"
)

// Repeatable reports whether r is applied once however often it is sent, and so
// may be retried even when its outcome is unknown.
func (r *SubmitRequest) Repeatable() bool {
	return r.IdempotencyKey != "" || len(r.Inputs) > 0 && len(r.Inputs[0].Signature) > 0
}

// DecodeSubmit is DecodeRequest for a SubmitRequest. It overwrites r and reuses
// its inputs, whose bytes then alias msg.
func DecodeSubmit(msg []byte, r *SubmitRequest) *Error {
	*r = SubmitRequest{Inputs: r.Inputs[:0]}
	f := fieldReader{rest: msg}
	for f.next() {
		switch f.tag {
		case requestInputs:
			n := len(r.Inputs)
			if n == wire.MaxInputs {
				return Errorf(Code_CODE_TOO_LARGE, "a request is limited to %d inputs", wire.MaxInputs)
			}
			if r.Inputs = slices.Grow(r.Inputs, 1)[:n+1]; r.Inputs[n] == nil {
				r.Inputs[n] = new(Input)
			}
			f.malformed = !decodeInput(f.bytes, r.Inputs[n])
		case requestRaw:
			r.Raw = f.number != 0
		case requestKey:
			r.IdempotencyKey = f.text()
		case requestExpectSeq:
			r.ExpectSeq = f.number
		case requestClient:
			r.Client = f.text()
		}
	}
	if f.malformed {
		return malformed(r)
	}
	return nil
}

func decodeInput(msg []byte, in *Input) (ok bool) {
	in.Body, in.Number, in.Signature = nil, 0, nil
	f := fieldReader{rest: msg}
	for f.next() {
		switch f.tag {
		case inputBody:
			in.Body = f.bytes
		case inputNumber:
			in.Number = f.number
		case inputSignature:
			in.Signature = f.bytes
		}
	}
	return !f.malformed
}

// DecodeStreamOptions is DecodeRequest for all of a SubmitStreamRequest but its
// requests, which Requests then gives one by one.
func DecodeStreamOptions(msg []byte, m *SubmitStreamRequest) *Error {
	f, requests := fieldReader{rest: msg}, 0
	for f.next() {
		switch f.tag {
		case streamRequests:
			requests++
		case streamClient:
			m.Client = f.text()
		case streamOnDisconnect:
			m.InputOnDisconnect = f.number != 0
		case streamLast:
			m.Last = f.number != 0
		}
	}
	switch {
	case f.malformed:
		return malformed(m)
	case requests > StreamWindowRequests:
		return Errorf(Code_CODE_TOO_LARGE, "a stream's message is limited to %d requests", StreamWindowRequests)
	}
	return nil
}

// Requests iterates over the encoded requests in a SubmitStreamRequest.
func Requests(msg []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for f := (fieldReader{rest: msg}); f.seek(streamRequests) && yield(f.bytes); {
		}
	}
}

// RequestsIn counts the requests in an encoded SubmitStreamRequest.
func RequestsIn(msg []byte) int { return count(msg, streamRequests) }

// ResponsesIn counts the responses in an encoded SubmitStreamResponse.
func ResponsesIn(msg []byte) int { return count(msg, streamResponses) }

// AppendReceipt adds a receipt to an encoded SubmitResponse.
func AppendReceipt(response []byte, r *Receipt) []byte {
	size := 1 + protowire.SizeVarint(r.Seq)
	if len(r.Body) > 0 {
		size += sizeDelimited(len(r.Body))
	}
	for _, reply := range r.Replies {
		size += sizeDelimited(len(reply))
	}
	if r.Incomplete {
		size += 2
	}
	b := append(slices.Grow(response, sizeDelimited(size)), byte(responseReceipts))
	b = protowire.AppendVarint(append(protowire.AppendVarint(b, uint64(size)), byte(receiptSeq)), r.Seq)
	if len(r.Body) > 0 {
		b = appendDelimited(b, receiptBody, r.Body)
	}
	for _, reply := range r.Replies {
		b = appendDelimited(b, receiptReplies, reply)
	}
	if r.Incomplete {
		b = append(b, byte(receiptIncomplete), 1)
	}
	return b
}

// ResponseOverhead bounds what AppendResponse adds to a response's own bytes.
const ResponseOverhead = 6

// AppendResponse adds an encoded SubmitResponse to an encoded SubmitStreamResponse.
func AppendResponse(msg, response []byte) []byte {
	return appendDelimited(msg, streamResponses, response)
}
