// Package machine is what an application implements: a deterministic state
// machine, and the codecs that face its users. It knows nothing of replication,
// and imports only core/record.
//
// Given the same records, a state machine must emit the same bytes on every
// replica and in every replay. So it takes the time from its Context, and uses
// no randomness, goroutines, I/O or map order. "seqsim vet" checks that.
package machine

import (
	"io"

	"github.com/sequencer/sequencer/core/record"
)

// StateMachine is the replicated part of an application. Its methods are called
// one at a time.
type StateMachine interface {
	// Apply takes one input, and emits through ctx. It must cope with any bytes.
	// To keep part of input, copy it.
	Apply(ctx *Context, input []byte)
	// Query answers from the current state, without changing it. An error goes
	// to the client as the reason that the query is invalid.
	Query(ctx QueryContext, query []byte) ([]byte, error)
	// Snapshot captures the current state, quickly. The function that it
	// returns writes that state out later, on another goroutine, while Apply
	// goes on: it must share nothing that Apply changes.
	Snapshot() func(w io.Writer) error
	// Restore loads a snapshot into a new state machine.
	Restore(r io.Reader) error
}

// QueryContext says who asks, and of which state.
type QueryContext struct {
	Client string
	Seq    uint64 // the last record applied
	Time   record.Time
}

// App is a whole application. Only Name and New are required.
type App struct {
	// Name identifies the application in data directories and between peers.
	Name string
	// New returns a state machine in its initial state.
	New func() StateMachine
	// Check refuses an input before it takes a seq. It sees no state.
	Check func(input []byte) error
	// Input translates at the input gateway. By default inputs pass through, and
	// replies come in JSON as base64; Verbatim passes those through too.
	Input InputCodec
	// Output routes at the output gateway. The default publishes nothing.
	Output OutputCodec
	// OnDisconnect returns the input to journal when a client that asked for it
	// loses its stream to the input gateway.
	OnDisconnect func(client string) []byte
	// Example is a request body for the input gateway, shown in help texts.
	Example string
}

// InputCodec translates between the bodies of the public API and the state
// machine's bytes. Its errors go to the client, so they name the cause.
type InputCodec interface {
	DecodeInput(body []byte) (input []byte, err error)
	EncodeReply(seq uint64, replies [][]byte) (body []byte, err error)
	DecodeQuery(body []byte) (query []byte, err error)
	EncodeAnswer(seq uint64, answer []byte) (body []byte, err error)
}

// OutputCodec turns a record into messages for subscribers. It must depend on
// the record alone, so that every gateway sends the same.
type OutputCodec interface {
	Route(r *record.Record, send func(Message))
}

// Message is something for the subscribers of a topic.
type Message struct {
	Topic string
	// Client, if set, is the only one who may receive the message.
	Client string
	Body   []byte
}
