package input

import (
	"errors"
	"fmt"

	"github.com/sequencer/sequencer/core/admit"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/transport/api"
	"github.com/sequencer/sequencer/transport/wire"
)

// codec returns the codec for a request, or nil if its bytes pass unchanged.
func (g *Gateway) codec(raw bool) machine.InputCodec {
	if raw {
		return nil
	}
	return g.config.App.Input
}

// translate runs a method of the application's codec. A fault in that must not
// let one client's bytes end the process.
func translate(method func() ([]byte, error)) (out []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the application's codec panicked: %v", cause)
		}
	}()
	return method()
}

// decodeRequest fills in q from a request of the public API.
func decodeRequest(codec machine.InputCodec, r *api.SubmitRequest, q *wire.Request) *wire.Refusal {
	q.Key, q.ExpectSeq = r.IdempotencyKey, r.ExpectSeq
	for i, in := range r.Inputs {
		payload := in.Body
		if codec != nil {
			var err error
			if payload, err = translate(func() ([]byte, error) { return codec.DecodeInput(in.Body) }); err != nil {
				return admit.AtInput(&wire.Refusal{Code: wire.CodeInvalid, Reason: err.Error()}, i, len(r.Inputs))
			}
		}
		q.Inputs = append(q.Inputs, wire.Input{Payload: payload, Number: in.Number, Signature: in.Signature})
	}
	return nil
}

// encodeReceipts never fails. The inputs have been applied, and an error would
// say that they had not.
func encodeReceipts(codec machine.InputCodec, receipts []wire.Receipt) []*api.Receipt {
	out := make([]*api.Receipt, len(receipts))
	for i, r := range receipts {
		out[i] = &api.Receipt{Seq: r.Seq, Replies: r.Replies, Incomplete: r.Incomplete}
		if codec == nil || r.Incomplete {
			continue
		}
		if body, err := translate(func() ([]byte, error) { return codec.EncodeReply(r.Seq, r.Replies) }); err == nil {
			out[i].Body, out[i].Replies = body, nil
		}
	}
	return out
}

// errorOf translates an error of package transport.
func errorOf(err error) *api.Error {
	if refusal, ok := errors.AsType[*wire.Refusal](err); ok {
		return api.ErrorOf(refusal)
	}
	return api.Unknown(err.Error())
}
