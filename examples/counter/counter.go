// Package counter is the smallest useful application: one signed 64-bit total.
// The input {"delta":5} is answered with {"seq":1,"total":5}, and the same bytes
// go to the subscribers of Topic. A delta that would take the total out of range
// leaves it unchanged, and its answer has an "error" field too.
//
// It imports only core/machine and core/record, as any application would.
package counter

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strconv"

	"github.com/sequencer/sequencer/core/machine"
)

// Topic is where every answer is broadcast.
const Topic = "counter"

// App returns the counter application.
func App() machine.App {
	return machine.App{
		Name:    "counter",
		New:     func() machine.StateMachine { return new(counter) },
		Check:   func(input []byte) error { _, err := ParseInput(input); return err },
		Input:   codec{},
		Output:  codec{},
		Example: `{"delta":5}`,
	}
}

const inputPrefix, inputSuffix = `{"delta":`, `}`

var (
	errInput    = errors.New(`an input is {"delta":N}, with no spaces and a whole N that fits in 64 bits`)
	errOverflow = errors.New("the total would not fit in 64 bits, and is unchanged")
)

// Input returns the input that adds delta. It is the request body in its
// shortest form, so that journals are readable and parsing is cheap.
func Input(delta int64) []byte {
	return append(strconv.AppendInt([]byte(inputPrefix), delta, 10), inputSuffix...)
}

// ParseInput is the inverse of Input.
func ParseInput(input []byte) (delta int64, err error) {
	digits, opens := bytes.CutPrefix(input, []byte(inputPrefix))
	digits, closes := bytes.CutSuffix(digits, []byte(inputSuffix))
	if delta, err = strconv.ParseInt(string(digits), 10, 64); err != nil || !opens || !closes {
		return 0, errInput
	}
	return delta, nil
}

// Answer is the JSON form of a reply, a broadcast and the answer to a query.
type Answer struct {
	Seq   uint64 `json:"seq"`
	Total int64  `json:"total"`
	Error string `json:"error,omitempty"`
}

func appendAnswer(b []byte, seq uint64, total int64, err error) []byte {
	b = strconv.AppendUint(append(b, `{"seq":`...), seq, 10)
	b = strconv.AppendInt(append(b, `,"total":`...), total, 10)
	if err != nil {
		b = strconv.AppendQuote(append(b, `,"error":`...), err.Error())
	}
	return append(b, '}')
}

type counter struct{ total int64 }

func (c *counter) Apply(ctx *machine.Context, input []byte) {
	delta, err := ParseInput(input)
	if sum := c.total + delta; (sum < c.total) == (delta < 0) {
		c.total = sum
	} else {
		err = errOverflow
	}
	var answer [64]byte
	ctx.Reply(appendAnswer(answer[:0], ctx.Seq(), c.total, err))
}

func (c *counter) Query(ctx machine.QueryContext, _ []byte) ([]byte, error) {
	return appendAnswer(nil, ctx.Seq, c.total, nil), nil
}

func (c *counter) Snapshot() func(io.Writer) error {
	total := c.total
	return func(w io.Writer) error { return binary.Write(w, binary.LittleEndian, total) }
}

func (c *counter) Restore(r io.Reader) error { return binary.Read(r, binary.LittleEndian, &c.total) }
