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

// encodeReceipts returns an encoded SubmitResponse of at most limit bytes. It never
// fails: the inputs have been applied, and an error would say that they had not.
func encodeReceipts(codec machine.InputCodec, receipts []wire.Receipt, limit int) (response []byte) {
	for _, r := range receipts {
		out := api.Receipt{Seq: r.Seq, Replies: r.Replies, Incomplete: r.Incomplete}
		if codec != nil && !r.Incomplete {
			if body, err := translate(func() ([]byte, error) { return codec.EncodeReply(r.Seq, r.Replies) }); err == nil {
				out.Body, out.Replies = body, nil
			}
		}
		if response = api.AppendReceipt(response, &out); len(response) > limit {
			return bareReceipts(receipts)
		}
	}
	return response
}

func bareReceipts(receipts []wire.Receipt) (response []byte) {
	for _, r := range receipts {
		response = api.AppendReceipt(response, &api.Receipt{Seq: r.Seq, Incomplete: true})
	}
	return response
}

// errorOf translates an error of package transport.
func errorOf(err error) *api.Error {
	if refusal, ok := errors.AsType[*wire.Refusal](err); ok {
		return api.ErrorOf(refusal)
	}
	return api.Unknown(err.Error())
}
