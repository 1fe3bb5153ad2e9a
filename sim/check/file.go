package check

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLine is the size limit of one operation in a file.
const maxLine = 256 << 20

// Write writes the history as JSON Lines, one operation on each.
func (h History[T]) Write(w io.Writer) error {
	buffered := bufio.NewWriter(w)
	encoder := json.NewEncoder(buffered)
	for i := range h {
		if err := encoder.Encode(&h[i]); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// ReadHistory reads what History.Write writes. An error names its line. A field
// that T does not have is an error, since a misspelt one could change a verdict.
func ReadHistory[T any](r io.Reader) (History[T], error) {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLine)
	var h History[T]
	number := 1
	for ; lines.Scan(); number++ {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		op, err := parseOp[T](line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		h = append(h, op)
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("line %d: %w", number, err)
	}
	return h, nil
}

func parseOp[T any](line []byte) (Op[T], error) {
	const absent = math.MinInt64
	op := Op[T]{Call: absent, Return: absent}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&op); {
	case err != nil:
		return op, err
	case decoder.InputOffset() < int64(len(line)):
		return op, errors.New("there is more after the operation")
	case op.Call == absent:
		return op, errors.New(`"call" is missing`)
	case op.Return == absent && op.Outcome == OK:
		return op, errors.New(`"return" is missing, and the outcome is "ok"`)
	case op.Return == absent:
		op.Return = op.Call
	}
	return op, op.validate()
}

// UnmarshalText reads an outcome in any letter case.
func (o *Outcome) UnmarshalText(text []byte) error {
	*o = Outcome(strings.ToLower(string(text)))
	return nil
}

// UnmarshalText reads a kind in any letter case.
func (k *Kind) UnmarshalText(text []byte) error {
	*k = Kind(strings.ToLower(string(text)))
	return nil
}
