// Package exchange is an order book for one instrument, matched by price and then
// by time. Orders must be signed, so its inputs are JSON that is journaled just as
// it was sent, and a client in any language knows the bytes to sign:
//
//	{"op":"buy","id":"a1","price":100,"quantity":5}
//	{"op":"sell","id":"a2","price":101,"quantity":5,"ttl_ms":30000}
//	{"op":"cancel","id":"a1"}
//	{"op":"cancel-all"}
//
// Every output is an Event. The exchange keeps no accounts, and lets a client trade
// with itself. It imports only core/machine and core/record, as any application would.
package exchange

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
)

// The first two limits keep the events of one input within what a record holds.
const (
	MaxFills        = 1000    // of one incoming order; what is then left of it is cancelled
	MaxClientOrders = 2000    // open, for each client
	MaxOrders       = 1 << 22 // open, in all
)

// App returns the exchange application.
func App() machine.App {
	return machine.App{
		Name:         "exchange",
		New:          func() machine.StateMachine { return &exchange{newBook()} },
		Check:        func(input []byte) error { _, err := ParseRequest(input); return err },
		Input:        machine.Verbatim{},
		Output:       router{},
		OnDisconnect: func(string) []byte { return Request{Op: CancelAll}.Encode() },
		Example:      `{"op":"buy","id":"a1","price":100,"quantity":5}`,
	}
}

type exchange struct{ *book }

func (x *exchange) Apply(ctx *machine.Context, input []byte) {
	if ctx.Kind() == record.KindTimer {
		x.expire(ctx, input)
		return
	}
	reply := Event{Type: Accepted, Order: ctx.Seq()}
	request, err := ParseRequest(input)
	if err == nil {
		err = x.carryOut(ctx, request)
	}
	if err != nil {
		reply = Event{Type: Rejected, Reason: err.Error()}
	} else if request.Op == Cancel || request.Op == CancelAll {
		reply.Order = 0
	}
	ctx.Reply(encode(reply))
}

func (x *exchange) carryOut(ctx *machine.Context, r Request) error {
	switch {
	case ctx.Kind() == record.KindDisconnect: // the gateway's doing, so not signed
		x.cancelAll(ctx, Disconnected)
	case !ctx.Signed():
		return errors.New("requests must be signed: start the cluster with --client-keys")
	case r.Op == CancelAll:
		x.cancelAll(ctx, Requested)
	case r.Op == Cancel:
		o, open := x.find(ctx.Client(), r.ID)
		if !open {
			return fmt.Errorf("you have no open order %q", r.ID)
		}
		x.cancel(ctx, o, Requested)
	default:
		if err := x.mayPlace(ctx.Client(), r.ID); err != nil {
			return err
		}
		x.place(ctx, r)
	}
	return nil
}

func (x *exchange) mayPlace(client, id string) error {
	switch _, open := x.find(client, id); {
	case open:
		return fmt.Errorf("you have an open order %q already", id)
	case client == "" || !utf8.ValidString(client): // its events could reach someone else
		return errors.New("a client needs a name in UTF-8")
	case x.open[client] >= MaxClientOrders:
		return fmt.Errorf("you have %d open orders, which is the limit", MaxClientOrders)
	case x.byOwner.Len() >= MaxOrders:
		return fmt.Errorf("the book has %d open orders, which is the limit", MaxOrders)
	}
	return nil
}

// place trades an order against the other side, and rests what is left of it.
func (x *exchange) place(ctx *machine.Context, r Request) {
	taker := order{rank{r.Op, r.Price, ctx.Seq()}, ctx.Client(), r.ID, r.Quantity}
	for fills := 0; taker.Left > 0; fills++ {
		maker, crosses := x.bestMatch(taker)
		if !crosses {
			x.rest(ctx, taker, time.Duration(r.TTL)*time.Millisecond)
			return
		}
		if fills == MaxFills {
			emit(ctx, taker.cancelled(TooManyFills))
			return
		}
		quantity := min(taker.Left, maker.Left)
		taker.Left, maker.Left = taker.Left-quantity, maker.Left-quantity
		if maker.Left > 0 {
			x.put(maker)
		} else {
			x.retire(ctx, maker)
		}
		emit(ctx, maker.filled(maker.Price, quantity), taker.filled(maker.Price, quantity), maker.public(Traded, quantity))
	}
}

// rest puts an order in the book. Its timer has its seq for an id, and its rank
// for an input.
func (x *exchange) rest(ctx *machine.Context, o order, ttl time.Duration) {
	x.put(o)
	if ttl > 0 {
		ctx.SetTimer(o.Seq, ctx.Time().Add(ttl), encode(o.rank))
	}
	emit(ctx, o.public(Added, o.Left))
}

func (x *exchange) expire(ctx *machine.Context, input []byte) {
	var at rank
	if json.Unmarshal(input, &at) != nil {
		return
	}
	if o, open := x.side(at.Side).Get(order{rank: at}); open {
		x.cancel(ctx, o, Expired)
	}
}

func (x *exchange) cancelAll(ctx *machine.Context, reason string) {
	for _, o := range x.ordersOf(ctx.Client()) {
		x.cancel(ctx, o, reason)
	}
}

func (x *exchange) cancel(ctx *machine.Context, o order, reason string) {
	x.retire(ctx, o)
	emit(ctx, o.cancelled(reason), o.public(Removed, o.Left))
}

func (x *exchange) retire(ctx *machine.Context, o order) {
	x.remove(o)
	ctx.CancelTimer(o.Seq)
}
