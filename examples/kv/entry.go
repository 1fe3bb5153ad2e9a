package kv

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/sequencer/sequencer/internal/flat"
)

// entry is what the tree holds. The zero value stands for an absent key.
type entry struct {
	key, value string
	// list is length-prefixed elements. It only grows at its end, so a snapshot
	// can share its bytes.
	list    []byte
	version uint64
	timer   uint64 // the id of the timer that deletes it, or zero
}

func (e entry) number() (n int64, ok bool) {
	if e.version == 0 {
		return 0, true
	}
	n, err := strconv.ParseInt(e.value, 10, 64)
	return n, err == nil
}

// after returns what a write at seq makes of e.
func (e entry) after(op Op, seq, timer uint64) (entry, error) {
	switch op.verb {
	case verbDelete:
		return entry{}, nil
	case verbPut:
		e = entry{value: op.text}
		if op.number != 0 {
			e.timer = timer
		}
	case verbAppend:
		if e.version != 0 && e.list == nil {
			return e, errors.New("the key holds a value, not a list")
		}
		if e.list = flat.AppendBytes(e.list, op.text); len(e.list) > MaxValueBytes {
			return e, fmt.Errorf("a list is limited to %d bytes", MaxValueBytes)
		}
	case verbAdd:
		n, ok := e.number()
		if !ok {
			return e, errors.New("the key does not hold a whole number")
		}
		sum := n + op.number
		if (sum < n) != (op.number < 0) {
			return e, errors.New("the sum would not fit in 64 bits")
		}
		e.value = strconv.FormatInt(sum, 10)
	}
	e.key, e.version = op.key, seq
	return e, nil
}

// append encodes all of e but its timer.
func (e entry) append(b []byte) []byte {
	b = flat.AppendBytes(flat.AppendBytes(flat.AppendBytes(b, e.key), e.value), e.list)
	return flat.AppendUint(b, e.version)
}

func readEntry(r *flat.Reader) entry {
	return entry{key: r.Text(), value: r.Text(), list: r.Bytes(), version: r.Uint()}
}
