package edge

import (
	"bytes"
	"encoding/json"

	"github.com/sequencer/sequencer/core/machine/jsonbody"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/transport/api"
)

// The JSON forms of HTTP and WebSocket. By default a request or a message is a
// bare body. With the parameter "envelope" it is one of these.
type (
	requestJSON struct {
		Inputs         []inputJSON `json:"inputs"`
		IdempotencyKey string      `json:"idempotency_key"`
		ExpectSeq      *uint64     `json:"expect_seq"`
	}
	inputJSON struct {
		Body       json.RawMessage `json:"body"` // a string's contents, or other JSON as it stands
		BodyBase64 []byte          `json:"body_base64"`
		Number     uint64          `json:"number"`
		Signature  []byte          `json:"signature"`
	}
	receiptsJSON struct {
		Receipts []receiptJSON `json:"receipts"`
	}
	receiptJSON struct {
		Seq uint64 `json:"seq"`
		bodyJSON
		Replies    [][]byte `json:"replies,omitempty"`
		Incomplete bool     `json:"incomplete,omitempty"`
	}
	messageJSON struct {
		Seq   uint64 `json:"seq"`
		Index uint32 `json:"index"`
		Topic string `json:"topic"`
		bodyJSON
	}
	markJSON struct {
		Next    uint64 `json:"next"`
		Skip    uint32 `json:"skip"`
		Stale   bool   `json:"stale"`
		Cluster string `json:"cluster"`
	}
	bodyJSON struct {
		Body       *string `json:"body,omitempty"`
		BodyBase64 []byte  `json:"body_base64,omitempty"`
	}
	errorJSON struct {
		Error     string `json:"error"`
		Code      string `json:"code"`
		Retryable bool   `json:"retryable"`
	}
)

func bodyOf(b []byte) (j bodyJSON) {
	j.Body, j.BodyBase64 = record.TextOrBinary(b)
	return j
}

func marshal[T receiptsJSON | receiptJSON | messageJSON | markJSON | errorJSON | proofJSON](v T) []byte {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // these types always encode
	return bytes.TrimSuffix(b.Bytes(), []byte("\n"))
}

func marshalError(e *api.Error) []byte {
	return marshal(errorJSON{Error: e.Message, Code: e.Code.Name(), Retryable: e.Retryable})
}

// submitFormat is how a caller's requests and their answers are written.
type submitFormat struct{ raw, envelope bool }

func submitFormatOf(p *params) submitFormat {
	return submitFormat{raw: p.flag("raw"), envelope: p.flag("envelope")}
}

func (f submitFormat) request(body []byte) (*api.SubmitRequest, *api.Error) {
	if !f.envelope {
		return &api.SubmitRequest{Inputs: []*api.Input{{Body: body}}, Raw: f.raw}, nil
	}
	var j requestJSON
	if err := jsonbody.Decode(body, &j); err != nil {
		return nil, invalid("the envelope is malformed: %v", err)
	}
	request := &api.SubmitRequest{Raw: f.raw, IdempotencyKey: j.IdempotencyKey}
	if j.ExpectSeq != nil {
		if request.ExpectSeq = *j.ExpectSeq; request.ExpectSeq == 0 {
			return nil, invalid("expect_seq must be at least 1")
		}
	}
	for i, in := range j.Inputs {
		input := &api.Input{Body: in.Body, Number: in.Number, Signature: in.Signature}
		var text string
		switch hasBody := in.Body != nil && string(in.Body) != "null"; {
		case hasBody == (in.BodyBase64 != nil):
			return nil, invalid(`input %d of the envelope needs one of "body" and "body_base64"`, i+1)
		case !hasBody:
			input.Body = in.BodyBase64
		case in.Body[0] == '"' && json.Unmarshal(in.Body, &text) == nil:
			input.Body = []byte(text)
		}
		request.Inputs = append(request.Inputs, input)
	}
	return request, nil
}

func (f submitFormat) answer(r *api.SubmitResponse) []byte {
	switch {
	case r.Error != nil:
		return marshalError(r.Error)
	case f.envelope:
		var j receiptsJSON
		for _, receipt := range r.Receipts {
			j.Receipts = append(j.Receipts, receiptOf(receipt))
		}
		return marshal(j)
	case len(r.Receipts[0].Body) > 0:
		return r.Receipts[0].Body
	default:
		return marshal(receiptOf(r.Receipts[0]))
	}
}

func receiptOf(r *api.Receipt) receiptJSON {
	j := receiptJSON{Seq: r.Seq, Replies: r.Replies, Incomplete: r.Incomplete}
	if len(r.Body) > 0 {
		j.bodyJSON = bodyOf(r.Body)
	}
	return j
}

// proofJSON is what package evidence reads as a proof, and why it has no record.
type proofJSON struct {
	Seq        uint64   `json:"seq"`
	Record     []byte   `json:"record,omitempty"`
	Withheld   string   `json:"withheld,omitempty"`
	Leaf       []byte   `json:"leaf"`
	Hashes     [][]byte `json:"hashes"`
	Checkpoint string   `json:"checkpoint"`
}
