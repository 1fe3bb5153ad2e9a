package exchange

import (
	"encoding/json"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
)

// The topics.
const (
	MarketTopic = "market" // for everyone, and names nobody
	OrdersTopic = "orders" // each client gets only its own events
)

// EventType says what an Event tells of.
type EventType string

// The types of event.
const (
	// One of these is the reply to each request.
	Accepted EventType = "accepted"
	Rejected EventType = "rejected"

	// These go to an order's owner, on OrdersTopic.
	Filled    EventType = "filled"
	Cancelled EventType = "cancelled"

	// These go to MarketTopic, and are enough to keep a copy of the book. Each
	// adds Quantity to a resting order, or takes it away.
	Added   EventType = "added"
	Traded  EventType = "traded"
	Removed EventType = "removed"
)

// The reasons of a Cancelled event.
const (
	Requested    = "requested"
	Expired      = "expired"
	Disconnected = "disconnected"
	TooManyFills = "too-many-fills"
)

// An Event is an output.
type Event struct {
	Type EventType `json:"type"`
	To   string    `json:"to,omitempty"` // the owner, if the event is private
	ID   string    `json:"id,omitempty"`
	// Order is an order's public name: the seq of the record that placed it.
	Order    uint64 `json:"order,omitempty"`
	Side     Op     `json:"side,omitempty"`
	Price    int64  `json:"price,omitempty"`
	Quantity int64  `json:"quantity,omitempty"`
	Left     int64  `json:"left,omitempty"` // after a fill
	Reason   string `json:"reason,omitempty"`
}

func (o order) public(t EventType, quantity int64) Event {
	return Event{Type: t, Order: o.Seq, Side: o.Side, Price: o.Price, Quantity: quantity}
}

func (o order) filled(price, quantity int64) Event {
	e := o.public(Filled, quantity)
	e.To, e.ID, e.Price, e.Left = o.Client, o.ID, price, o.Left
	return e
}

func (o order) cancelled(reason string) Event {
	e := o.public(Cancelled, o.Left)
	e.To, e.ID, e.Reason = o.Client, o.ID, reason
	return e
}

func emit(ctx *machine.Context, events ...Event) {
	for _, e := range events {
		ctx.Emit(encode(e))
	}
}

type router struct{}

func (router) Route(r *record.Record, send func(machine.Message)) {
	for _, output := range r.Outputs {
		var e Event
		if output.Reply || json.Unmarshal(output.Data, &e) != nil {
			continue
		}
		topic := MarketTopic
		if e.To != "" {
			topic = OrdersTopic
		}
		send(machine.Message{Topic: topic, Client: e.To, Body: output.Data})
	}
}
