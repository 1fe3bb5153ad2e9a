package counter

import (
	"errors"
	"fmt"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/machine/jsonbody"
	"github.com/sequencer/sequencer/core/record"
)

type codec struct{}

func (codec) DecodeInput(body []byte) ([]byte, error) {
	var request struct {
		Delta *int64 `json:"delta"`
	}
	if err := jsonbody.Decode(body, &request); err != nil {
		return nil, fmt.Errorf(`%w; send a body like {"delta":5}`, err)
	}
	if request.Delta == nil {
		return nil, errors.New(`"delta" is missing; send a body like {"delta":5}`)
	}
	return Input(*request.Delta), nil
}

func (codec) EncodeReply(seq uint64, replies [][]byte) ([]byte, error) {
	if len(replies) != 1 {
		return nil, fmt.Errorf("the input took seq %d, but its reply is no longer kept", seq)
	}
	return replies[0], nil
}

func (codec) DecodeQuery(body []byte) ([]byte, error) {
	if err := jsonbody.Decode(body, &struct{}{}); err != nil && !errors.Is(err, jsonbody.ErrEmpty) {
		return nil, fmt.Errorf("%w; the counter's query is {} or empty", err)
	}
	return nil, nil
}

func (codec) EncodeAnswer(_ uint64, answer []byte) ([]byte, error) { return answer, nil }

func (codec) Route(r *record.Record, send func(machine.Message)) {
	for _, output := range r.Outputs {
		send(machine.Message{Topic: Topic, Body: output.Data})
	}
}
