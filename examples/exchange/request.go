package exchange

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sequencer/sequencer/core/machine/jsonbody"
)

// Op is what a Request asks for. Buy and Sell also name the sides of the book.
type Op string

// The operations.
const (
	Buy       Op = "buy"
	Sell      Op = "sell"
	Cancel    Op = "cancel"
	CancelAll Op = "cancel-all"
)

const (
	maxIDBytes = 64
	maxAmount  = 1<<53 - 1 // the greatest integer that every JSON parser keeps exact
	maxTTL     = 366 * 24 * 60 * 60 * 1000
)

// A Request is an input.
type Request struct {
	Op Op `json:"op"`
	// ID is the client's own name for an order, unique among its open ones.
	ID       string `json:"id,omitempty"`
	Price    int64  `json:"price,omitempty"` // the limit, in ticks
	Quantity int64  `json:"quantity,omitempty"`
	// TTL is how many milliseconds the order may rest. Zero is until it is cancelled.
	TTL int64 `json:"ttl_ms,omitempty"`
}

// Encode returns the request as an input.
func (r Request) Encode() []byte { return encode(r) }

// ParseRequest reads and checks an input.
func ParseRequest(input []byte) (r Request, err error) {
	if err = jsonbody.Decode(input, &r); err == nil {
		err = r.check()
	}
	return r, err
}

func (r Request) check() error {
	isOrder := r.Op == Buy || r.Op == Sell
	switch {
	case r == Request{Op: CancelAll}:
		return nil
	case r.Op == CancelAll:
		return errors.New(`"cancel-all" takes no other field`)
	case !isOrder && r.Op != Cancel:
		return fmt.Errorf(`"op" must be buy, sell, cancel or cancel-all, not %.40q`, r.Op)
	case r.ID == "" || len(r.ID) > maxIDBytes:
		return fmt.Errorf(`"id" must have 1 to %d bytes`, maxIDBytes)
	case r == Request{Op: Cancel, ID: r.ID}:
		return nil
	case !isOrder:
		return errors.New(`"cancel" takes only an "id"`)
	case min(r.Price, r.Quantity) < 1 || max(r.Price, r.Quantity) > maxAmount:
		return fmt.Errorf(`"price" and "quantity" must be from 1 to %d`, maxAmount)
	case r.TTL < 0 || r.TTL > maxTTL:
		return errors.New(`"ttl_ms" must be from 0 to a year`)
	}
	return nil
}

// encode is for this package's structs of strings and integers, which cannot fail.
func encode[T Request | Event | View | rank](v T) []byte {
	data, _ := json.Marshal(v)
	return data
}
