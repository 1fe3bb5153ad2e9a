package simulation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/examples/exchange"
)

// model is the exchange as one list, oldest order first. It knows none of the
// limits, which drawn requests stay far below.
type model struct {
	orders []*order
	events []exchange.Event // that the current record should have
}

type order struct {
	exchange.Request // with the Quantity that is left
	client           string
	seq              uint64
	expiry           record.Time
}

func (m *model) check(rec *record.Record) error {
	m.events = m.events[:0]
	if err := m.apply(rec); err != nil {
		return err
	}
	m.orders = slices.DeleteFunc(m.orders, func(o *order) bool { return o.Quantity == 0 })

	got := make([]exchange.Event, len(rec.Outputs))
	for i, output := range rec.Outputs {
		if err := json.Unmarshal(output.Data, &got[i]); err != nil {
			return err
		}
		if got[i].Type == exchange.Rejected {
			got[i].Reason = "" // its wording is free
		}
	}
	if !slices.Equal(got, m.events) {
		return fmt.Errorf("%s gave the events\n\t%+v\nbut the model expects\n\t%+v", rec.Input, got, m.events)
	}
	return nil
}

func (m *model) apply(rec *record.Record) error {
	if rec.Kind == record.KindTimer {
		due := m.sorted(func(o *order) bool { return o.TTL > 0 && o.expiry <= rec.Time }, func(a, b *order) int { return cmp.Compare(a.expiry, b.expiry) })
		if len(due) == 0 {
			return fmt.Errorf("the timer %s fired, but no order is due to expire", rec.Input)
		}
		m.cancel(due[:1], exchange.Expired)
		return nil
	}
	r, err := exchange.ParseRequest(rec.Input)
	if err != nil {
		return err
	}
	named := m.sorted(
		func(o *order) bool { return o.client == rec.Client && (o.ID == r.ID || r.Op == exchange.CancelAll) },
		func(a, b *order) int { return cmp.Compare(a.ID, b.ID) })
	reply := exchange.Event{Type: exchange.Accepted}
	switch {
	case rec.Kind == record.KindDisconnect:
		m.cancel(named, exchange.Disconnected)
	case r.Op == exchange.CancelAll, r.Op == exchange.Cancel && len(named) > 0:
		m.cancel(named, exchange.Requested)
	case r.Op != exchange.Cancel && len(named) == 0:
		m.place(&order{r, rec.Client, rec.Seq, rec.Time.Add(time.Duration(r.TTL) * time.Millisecond)})
		reply.Order = rec.Seq
	default:
		reply.Type = exchange.Rejected
	}
	m.events = append(m.events, reply)
	return nil
}

// sorted picks some orders. Among equals, the oldest comes first.
func (m *model) sorted(pick func(*order) bool, compare func(a, b *order) int) []*order {
	picked := slices.DeleteFunc(slices.Clone(m.orders), func(o *order) bool { return !pick(o) })
	slices.SortStableFunc(picked, compare)
	return picked
}

func (m *model) place(taker *order) {
	gain := func(maker *order) int64 {
		if taker.Op == exchange.Buy {
			return taker.Price - maker.Price
		}
		return maker.Price - taker.Price
	}
	makers := m.sorted(func(o *order) bool { return o.Op != taker.Op && gain(o) >= 0 }, func(a, b *order) int { return cmp.Compare(gain(b), gain(a)) })
	for _, maker := range makers {
		quantity := min(maker.Quantity, taker.Quantity)
		if quantity == 0 {
			return
		}
		for _, o := range []*order{maker, taker} {
			o.Quantity -= quantity
			m.events = append(m.events, exchange.Event{
				Type: exchange.Filled, To: o.client, ID: o.ID, Order: o.seq, Side: o.Op, Price: maker.Price, Quantity: quantity, Left: o.Quantity,
			})
		}
		m.publish(exchange.Traded, maker, quantity)
	}
	if taker.Quantity > 0 {
		m.orders = append(m.orders, taker)
		m.publish(exchange.Added, taker, taker.Quantity)
	}
}

func (m *model) cancel(orders []*order, reason string) {
	for _, o := range orders {
		m.events = append(m.events, exchange.Event{
			Type: exchange.Cancelled, To: o.client, ID: o.ID, Order: o.seq, Side: o.Op, Price: o.Price, Quantity: o.Quantity, Reason: reason,
		})
		m.publish(exchange.Removed, o, o.Quantity)
		o.Quantity = 0
	}
}

func (m *model) publish(t exchange.EventType, o *order, quantity int64) {
	m.events = append(m.events, exchange.Event{Type: t, Order: o.seq, Side: o.Op, Price: o.Price, Quantity: quantity})
}
