package kv

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/machine/jsonbody"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/flat"
)

type codec struct{}

func (codec) DecodeInput(body []byte) ([]byte, error) {
	var request jsonRequest
	if err := jsonbody.Decode(body, &request); err != nil {
		return nil, err
	}
	txn, err := request.txn()
	if err != nil {
		return nil, err
	}
	input := txn.Encode()
	return input, txn.decode(input)
}

func (c codec) DecodeQuery(body []byte) ([]byte, error) { return c.DecodeInput(body) }

func (c codec) EncodeReply(seq uint64, replies [][]byte) ([]byte, error) {
	if len(replies) != 1 {
		return nil, fmt.Errorf("the input took seq %d, but its reply is no longer kept", seq)
	}
	return c.EncodeAnswer(seq, replies[0])
}

func (codec) EncodeAnswer(seq uint64, answer []byte) ([]byte, error) {
	result, err := DecodeResult(answer)
	if err != nil {
		return nil, err
	}
	return json.Marshal(struct {
		Seq uint64 `json:"seq"`
		Result
	}{seq, result})
}

func (codec) Route(r *record.Record, send func(machine.Message)) {
	for _, output := range r.Outputs {
		if output.Reply {
			continue
		}
		in := flat.NewReader(output.Data)
		change := Change{r.Seq, verb(in.Byte()).String(), in.Text(), string(in.Rest())}
		body, _ := json.Marshal(change) // strings and a number cannot fail
		send(machine.Message{Topic: Topic(change.Key), Body: body})
	}
}

// jsonRequest is either one operation or a transaction.
type jsonRequest struct {
	jsonOp
	If   []jsonCondition `json:"if"`
	Then []jsonOp        `json:"then"`
	Else []jsonOp        `json:"else"`
}

func (j jsonRequest) txn() (txn Txn, err error) {
	isTxn := j.If != nil || j.Then != nil || j.Else != nil
	switch {
	case isTxn && j.jsonOp != jsonOp{}:
		return txn, errors.New(`a body has either one "op", or "if", "then" and "else"`)
	case isTxn:
		var errs [3]error
		txn.If, errs[0] = convert("if", j.If, jsonCondition.condition)
		txn.Then, errs[1] = convert("then", j.Then, jsonOp.op)
		txn.Else, errs[2] = convert("else", j.Else, jsonOp.op)
		return txn, errors.Join(errs[:]...)
	case strings.EqualFold(j.Op, "cas"):
		return CompareAndSwap(valueOf(j.Key), valueOf(j.Expect), valueOf(j.Value)), j.takes(3, "key", "expect", "value")
	}
	op, err := j.op()
	return Do(op), err
}

func convert[From, To any](list string, from []From, one func(From) (To, error)) ([]To, error) {
	to := make([]To, len(from))
	for i := range from {
		var err error
		if to[i], err = one(from[i]); err != nil {
			return nil, fmt.Errorf("%s[%d]: %w", list, i, err)
		}
	}
	return to, nil
}

type jsonOp struct {
	Op     string  `json:"op"`
	Key    *string `json:"key"`
	Value  *string `json:"value"`
	Expect *string `json:"expect"`
	TTL    *string `json:"ttl"`
	Delta  *int64  `json:"delta"`
	From   *string `json:"from"`
	To     *string `json:"to"`
	Limit  *int    `json:"limit"`
}

func (j jsonOp) op() (Op, error) {
	key, value := valueOf(j.Key), valueOf(j.Value)
	switch strings.ToLower(j.Op) {
	case "get":
		return Get(key), j.takes(1, "key")
	case "range":
		return Range(valueOf(j.From), valueOf(j.To), valueOf(j.Limit)), j.takes(0, "from", "to", "limit")
	case "delete":
		return Delete(key), j.takes(1, "key")
	case "append":
		return Append(key, value), j.takes(2, "key", "value")
	case "add":
		return Add(key, valueOf(j.Delta)), j.takes(2, "key", "delta")
	case "put":
		ttl, err := time.ParseDuration(valueOf(j.TTL))
		if j.TTL != nil && (err != nil || ttl <= 0) {
			return Op{}, fmt.Errorf(`"ttl" must be a positive duration such as "30s", not %.40q`, *j.TTL)
		}
		return PutFor(key, value, ttl), j.takes(2, "key", "value", "ttl")
	case "cas":
		return Op{}, errors.New(`inside a transaction, write a cas as a condition in "if" and a put in "then"`)
	}
	return Op{}, fmt.Errorf(`"op" must be get, put, delete, cas, append, add or range, not %.40q`, j.Op)
}

// takes checks that the operation has no fields but those named, and has the
// first few of them.
func (j jsonOp) takes(required int, names ...string) error {
	for _, field := range [...]struct {
		name    string
		present bool
	}{
		{"key", j.Key != nil}, {"value", j.Value != nil}, {"expect", j.Expect != nil}, {"ttl", j.TTL != nil},
		{"delta", j.Delta != nil}, {"from", j.From != nil}, {"to", j.To != nil}, {"limit", j.Limit != nil},
	} {
		switch {
		case field.present && !slices.Contains(names, field.name):
			return fmt.Errorf("%s takes %s, and no %q", j.Op, strings.Join(names, ", "), field.name)
		case !field.present && slices.Contains(names[:required], field.name):
			return fmt.Errorf("%s needs %q", j.Op, field.name)
		}
	}
	return nil
}

type jsonCondition struct {
	Key     string  `json:"key"`
	Equals  *string `json:"equals"`
	Version *uint64 `json:"version"`
	AtLeast *int64  `json:"at_least"`
}

func (j jsonCondition) condition() (Condition, error) {
	switch j {
	case jsonCondition{Key: j.Key}:
	case jsonCondition{Key: j.Key, Equals: j.Equals}:
		return Equals(j.Key, *j.Equals), nil
	case jsonCondition{Key: j.Key, Version: j.Version}:
		return HasVersion(j.Key, *j.Version), nil
	case jsonCondition{Key: j.Key, AtLeast: j.AtLeast}:
		return AtLeast(j.Key, *j.AtLeast), nil
	}
	return Condition{}, errors.New(`a condition has exactly one of "equals", "version" and "at_least"`)
}

func valueOf[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
