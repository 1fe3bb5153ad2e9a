// Package admit holds the checks that a request passes before it reaches the
// log: its size, its caller's rights, the application's own check and its
// signatures. Nodes and input gateways share them, so both refuse the same
// things in the same words. It imports core/env, core/record and transport/wire.
package admit

import (
	"cmp"
	"fmt"

	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/transport/wire"
)

// Verifier checks a client's signature. It is called off the loop, from several
// goroutines at once.
type Verifier interface {
	Verify(cluster, client string, number uint64, payload, signature []byte) error
}

// Rules say what a cluster admits.
type Rules struct {
	Cluster string
	// Check is the application's check of one input. It may be nil.
	Check func(input []byte) error
	// Keys, if set, demands a signature on every input. Without it a signed
	// input is refused, since the journal would vouch for what nobody verified.
	Keys Verifier
	// MaxRequestBytes limits the payloads of one request together. Zero means
	// wire.MaxRequestBytes.
	MaxRequestBytes int
}

// Caller is who sends the requests.
type Caller struct {
	Client string
	// Gateway lets it set Request.Client and Request.Disconnect. Its inputs have
	// been checked and verified already, so they are only measured.
	Gateway bool
}

// screen makes every check but that of the signatures themselves.
func (r *Rules) screen(q *wire.Request, c Caller) *wire.Refusal {
	limit := cmp.Or(r.MaxRequestBytes, wire.MaxRequestBytes)
	switch size := q.PayloadBytes(); {
	case len(q.Inputs) == 0:
		return wire.Refuse(wire.CodeInvalid, "the request has no input")
	case len(q.Inputs) > wire.MaxInputs:
		return wire.Refuse(wire.CodeTooLarge, "the request has %d inputs, and the limit is %d", len(q.Inputs), wire.MaxInputs)
	case size > limit:
		return wire.Refuse(wire.CodeTooLarge, "the request has %d bytes of input, and the limit is %d", size, limit)
	case len(q.Client) > wire.MaxNameBytes:
		return wire.Refuse(wire.CodeTooLarge, "a client's name is limited to %d bytes", wire.MaxNameBytes)
	case len(q.Key) > wire.MaxNameBytes:
		return wire.Refuse(wire.CodeTooLarge, "an idempotency key is limited to %d bytes", wire.MaxNameBytes)
	case c.Gateway:
		// A gateway that was started without the registry must not be a way round it.
		if r.Keys != nil && !q.Disconnect && len(q.Inputs[0].Signature) == 0 {
			return wire.Refuse(wire.CodeDenied, "this cluster takes only signed inputs, and the gateway has no registry of client keys")
		}
		return nil
	case q.Client != "":
		return wire.Refuse(wire.CodeDenied, "only a gateway may submit for another client")
	case q.Disconnect:
		return wire.Refuse(wire.CodeDenied, "only a gateway may report a disconnect")
	}
	var previous uint64
	for i := range q.Inputs {
		in := &q.Inputs[i]
		refusal := r.screenEnvelope(in, previous)
		if refusal == nil && r.Check != nil {
			refusal = r.check(in.Payload)
		}
		if refusal != nil {
			return AtInput(refusal, i, len(q.Inputs))
		}
		previous = in.Number
	}
	return nil
}

func (r *Rules) screenEnvelope(in *wire.Input, previous uint64) *wire.Refusal {
	switch signed := len(in.Signature) > 0; {
	case !signed && r.Keys != nil:
		return wire.Refuse(wire.CodeDenied, "this cluster takes only signed inputs")
	case !signed && in.Number != 0:
		return wire.Refuse(wire.CodeInvalid, "the input has a request number but no signature")
	case !signed:
		return nil
	case r.Keys == nil:
		return wire.Refuse(wire.CodeDenied, "this cluster has no registry of client keys, so it cannot verify a signature")
	case len(in.Signature) != record.SignatureSize:
		return wire.Refuse(wire.CodeDenied, "a signature has %d bytes, not %d", record.SignatureSize, len(in.Signature))
	case in.Number <= previous:
		return wire.Refuse(wire.CodeInvalid, "signed request numbers start at 1, and rise within a request")
	}
	return nil
}

// check keeps one client's bytes from ending the process through a fault in
// the application's check.
func (r *Rules) check(input []byte) (refusal *wire.Refusal) {
	defer func() {
		if cause := recover(); cause != nil {
			refusal = wire.Refuse(wire.CodeInvalid, "the application's check panicked: %v", cause)
		}
	}()
	if err := r.Check(input); err != nil {
		return &wire.Refusal{Code: wire.CodeInvalid, Reason: err.Error()}
	}
	return nil
}

// AtInput makes r say which input it is about, if the request has several.
func AtInput(r *wire.Refusal, index, count int) *wire.Refusal {
	if count > 1 {
		r.Reason = fmt.Sprintf("input %d of %d: %s", index+1, count, r.Reason)
	}
	return r
}
