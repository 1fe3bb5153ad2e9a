// Package record defines the journal's records and the checksummed frames that
// hold them, on disk and on the wire. A record's raw bytes are what replicas
// agree on and what proofs are about. It does no I/O, and of this module imports
// only internal/flat.
package record

import (
	"fmt"
	"time"

	"github.com/sequencer/sequencer/internal/flat"
)

// Time is replicated time, in nanoseconds since 1970. It never goes back from
// one record to the next.
type Time int64

// TimeOf converts a time of day.
func TimeOf(t time.Time) Time { return Time(t.UnixNano()) }

// Add returns t+d.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// UTC converts to a time of day.
func (t Time) UTC() time.Time { return time.Unix(0, int64(t)).UTC() }

// Kind says where a record's input came from.
type Kind uint8

// The kinds of record.
const (
	KindInput      Kind = 1 // a client submitted it
	KindTimer      Kind = 2 // a timer that the state machine set has fired
	KindDisconnect Kind = 3 // a gateway submitted it when the client went away
)

func (k Kind) String() string {
	switch k {
	case KindInput:
		return "input"
	case KindTimer:
		return "timer"
	case KindDisconnect:
		return "disconnect"
	}
	return fmt.Sprintf("kind %d", uint8(k))
}

// SignatureSize is the length of an Ed25519 signature.
const SignatureSize = 64

// Record is one step of the state machine.
type Record struct {
	Seq    uint64 // dense, from 1
	Time   Time
	Kind   Kind
	Client string
	// Number and Signature are the client's request number and its signature,
	// if it signed the input.
	Number    uint64
	Signature []byte
	Input     []byte
	Outputs   []Output
	// Overflow says that the state machine emitted more than a record may hold.
	// Outputs has those before the limit.
	Overflow bool
}

// Output is something that the state machine emitted.
type Output struct {
	Reply bool // it goes into the submitter's receipt
	Data  []byte
}

const (
	kindMask     = 0x0f
	flagSigned   = 0x10
	flagOverflow = 0x20
)

// Append appends the record's raw bytes to b.
func (r *Record) Append(b []byte) []byte {
	flags := byte(r.Kind)
	if len(r.Signature) > 0 {
		flags |= flagSigned
	}
	if r.Overflow {
		flags |= flagOverflow
	}
	b = flat.AppendWord(b, r.Seq)
	b = flat.AppendWord(b, uint64(r.Time))
	b = flat.AppendBytes(append(b, flags), r.Client)
	if flags&flagSigned != 0 {
		b = append(flat.AppendUint(b, r.Number), r.Signature...)
	}
	b = flat.AppendBytes(b, r.Input)
	b = flat.AppendUint(b, len(r.Outputs))
	for _, o := range r.Outputs {
		b = flat.AppendBytes(flat.AppendBool(b, o.Reply), o.Data)
	}
	return b
}

// Decode overwrites r with the record in raw, which it then aliases. It reuses
// r.Outputs, so that a loop over one Record does not allocate.
func (r *Record) Decode(raw []byte) error {
	in := flat.NewReader(raw)
	r.Seq, r.Time = in.Word(), Time(in.Word())
	flags := in.Byte()
	r.Kind, r.Overflow = Kind(flags&kindMask), flags&flagOverflow != 0
	if r.Kind < KindInput || r.Kind > KindDisconnect || flags&^(kindMask|flagSigned|flagOverflow) != 0 {
		in.Fail(fmt.Errorf("unknown kind or flags %#x", flags))
	}
	if client := in.Bytes(); string(client) != r.Client {
		r.Client = string(client)
	}
	r.Number, r.Signature = 0, nil
	if flags&flagSigned != 0 {
		r.Number, r.Signature = in.Uint(), in.Take(SignatureSize)
	}
	r.Input = in.Bytes()
	r.Outputs = r.Outputs[:0]
	for n := in.Count(); n > 0 && in.Err() == nil; n-- {
		r.Outputs = append(r.Outputs, Output{Reply: in.Bool(), Data: in.Bytes()})
	}
	if err := in.Finish(); err != nil {
		return fmt.Errorf("malformed record: %w", err)
	}
	return nil
}

// Replies returns the outputs that are meant for the submitter.
func (r *Record) Replies() [][]byte {
	var replies [][]byte
	for _, o := range r.Outputs {
		if o.Reply {
			replies = append(replies, o.Data)
		}
	}
	return replies
}
