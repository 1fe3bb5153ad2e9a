package api

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/sequencer/sequencer/transport/wire"
)

// The numbers of the fields that are read without decoding their message.
const (
	errorField     = 1  // of every response
	inputsField    = 1  // of SubmitRequest
	requestsField  = 1  // of SubmitStreamRequest
	responsesField = 2  // of SubmitStreamResponse
	lastField      = 15 // of the responses of streams
)

const maxStreamInputs = 1 << 16

// RequestsIn counts the requests in an encoded SubmitStreamRequest.
func RequestsIn(msg []byte) int { return count(msg, requestsField) }

// ResponsesIn counts the responses in an encoded SubmitStreamResponse.
func ResponsesIn(msg []byte) int { return count(msg, responsesField) }

// IsLast reports whether an encoded response of a stream is marked as its last.
func IsLast(response []byte) bool { return count(response, lastField) > 0 }

// checkCounts comes before decoding, which turns two bytes into a whole struct.
func checkCounts(msg []byte, m proto.Message) *Error {
	switch m.(type) {
	case *SubmitRequest:
		if n := count(msg, inputsField); n > wire.MaxInputs {
			return Errorf(Code_CODE_TOO_LARGE, "the request has %d inputs, and the limit is %d", n, wire.MaxInputs)
		}
	case *SubmitStreamRequest:
		requests, inputs := 0, 0
		for request := range field(msg, requestsField) {
			requests++
			inputs += count(request, inputsField)
		}
		if requests > StreamWindowRequests || inputs > maxStreamInputs {
			return Errorf(Code_CODE_TOO_LARGE, "a stream's message is limited to %d requests and %d inputs", StreamWindowRequests, maxStreamInputs)
		}
	}
	return nil
}

func count(msg []byte, number protowire.Number) (n int) {
	for range field(msg, number) {
		n++
	}
	return n
}

// field iterates over a field's occurrences, as far as msg is well formed. It
// gives the contents of those that are length-delimited.
func field(msg []byte, number protowire.Number) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := msg; len(rest) > 0; {
			found, kind, size := protowire.ConsumeField(rest)
			if size < 0 {
				return
			}
			if found == number {
				var value []byte
				if kind == protowire.BytesType {
					_, _, tag := protowire.ConsumeTag(rest)
					value, _ = protowire.ConsumeBytes(rest[tag:])
				}
				if !yield(value) {
					return
				}
			}
			rest = rest[size:]
		}
	}
}
