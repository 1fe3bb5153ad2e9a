// Package api is the public API of the gateways: the .proto files under proto/,
// the code generated from them, and the way they travel over env connections.
//
// Each call is one connection to its method's service. The caller sends the
// request as protobuf bytes; the gateway sends the responses, and closes. A
// stream that closes with neither an error nor a response marked last was cut
// short. A caller cancels by closing. So the simulator runs the gateways whole,
// and realnet/edge has only to map gRPC, HTTP and WebSocket onto such connections.
//
// It imports core/env and transport/wire.
package api

import (
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport/wire"
)

// The services, one for each method.
const (
	ServiceSubmit       env.Service = "api.submit"
	ServiceSubmitStream env.Service = "api.submit-stream"
	ServiceQuery        env.Service = "api.query"
	ServiceRecords      env.Service = "api.records"
	ServiceSubscribe    env.Service = "api.subscribe"
	ServiceCheckpoint   env.Service = "api.checkpoint"
	ServiceProof        env.Service = "api.proof"
	ServiceConsistency  env.Service = "api.consistency"
)

// The window of a submit stream. A caller sends another message only while it
// has fewer unanswered requests, and fewer bytes of them, than this. The gRPC and
// WebSocket servers do that for their clients, by not reading on.
const (
	StreamWindowRequests = 8192
	StreamWindowBytes    = 8 << 20
)

// Response is any response message.
type Response interface {
	proto.Message
	GetError() *Error
}

// Encode returns the bytes of m. It panics if a string field is not UTF-8, so
// pass text from outside through Text first.
func Encode(m proto.Message) []byte {
	b, err := proto.Marshal(m)
	if err != nil {
		panic(err)
	}
	return b
}

// Text makes s fit for a string field.
func Text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// DecodeRequest parses b into m, and returns nil or the error to answer with.
func DecodeRequest(b []byte, m proto.Message) *Error {
	if proto.Unmarshal(b, m) != nil {
		return malformed(m)
	}
	return nil
}

// malformed leaves out the library's error. That is worded differently in each
// build, on purpose, which would make a simulated run differ too.
func malformed(m proto.Message) *Error {
	return Errorf(Code_CODE_INVALID, "the request is not a valid %s", m.ProtoReflect().Descriptor().Name())
}

// IsLast reports whether an encoded response of a stream is marked as its last.
func IsLast(response []byte) bool { return count(response, responseLast) > 0 }

// ClientName returns the name that a caller acts under, given the one that its
// request claims, by the same rule as the native protocol.
func ClientName(caller env.Identity, claimed string) (string, *Error) {
	hello := wire.Hello{Version: wire.Version, Client: claimed}
	name, refusal := hello.Accept("", "", caller)
	if refusal != nil {
		return "", ErrorOf(refusal)
	}
	return name, nil
}
