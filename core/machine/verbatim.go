package machine

import (
	"bytes"
	"errors"
)

// Verbatim is the InputCodec of an application that speaks text or JSON itself.
// Bodies are its inputs and queries, and its replies and answers are the responses.
type Verbatim struct{}

// DecodeInput implements InputCodec.
func (Verbatim) DecodeInput(body []byte) ([]byte, error) { return body, nil }

// EncodeReply implements InputCodec. It puts a line end between replies.
func (Verbatim) EncodeReply(_ uint64, replies [][]byte) ([]byte, error) {
	if len(replies) == 0 {
		return nil, errors.New("there is no reply") // so the response is the raw form, which has the seq
	}
	return bytes.Join(replies, []byte("\n")), nil
}

// DecodeQuery implements InputCodec.
func (Verbatim) DecodeQuery(body []byte) ([]byte, error) { return body, nil }

// EncodeAnswer implements InputCodec.
func (Verbatim) EncodeAnswer(_ uint64, answer []byte) ([]byte, error) { return answer, nil }
