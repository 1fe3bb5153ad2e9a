package api

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/sequencer/sequencer/transport/wire"
)

// The numbers of the fields that are read without decoding their message.
const (
	errorField     = 1 // of every response
	inputsField    = 1 // of SubmitRequest
	requestsField  = 1 // of SubmitStreamRequest
	responsesField = 2 // of SubmitStreamResponse
)

const maxStreamInputs = 1 << 16

// RequestsIn counts the requests in an encoded SubmitStreamRequest.
func RequestsIn(msg []byte) int { return count(msg, requestsField) }

// ResponsesIn counts the responses in an encoded SubmitStreamResponse.
func ResponsesIn(msg []byte) int { return count(msg, responsesField) }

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

// field iterates over the values of a length-delimited field, as far as msg is
// well formed.
func field(msg []byte, number protowire.Number) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := msg; len(rest) > 0; {
			found, kind, size := protowire.ConsumeField(rest)
			if size < 0 {
				return
			}
			if found == number && kind == protowire.BytesType {
				_, _, tag := protowire.ConsumeTag(rest)
				if value, _ := protowire.ConsumeBytes(rest[tag:]); !yield(value) {
					return
				}
			}
			rest = rest[size:]
		}
	}
}
