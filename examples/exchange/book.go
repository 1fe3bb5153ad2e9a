package exchange

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"

	"github.com/google/btree"
)

// rank is an order's place in the book.
type rank struct {
	Side  Op     `json:"side"`
	Price int64  `json:"price"`
	Seq   uint64 `json:"order"`
}

type order struct {
	rank
	Client string `json:"client"`
	ID     string `json:"id"`
	Left   int64  `json:"left"`
}

// book holds each open order twice: on its side, best first, and under its owner.
type book struct {
	bids, asks, byOwner *btree.BTreeG[order]
	open                map[string]int // how many each client has
}

func newBook() *book {
	const degree = 16
	return &book{
		bids:    btree.NewG(degree, func(a, b order) bool { return a.Price > b.Price || a.Price == b.Price && a.Seq < b.Seq }),
		asks:    btree.NewG(degree, func(a, b order) bool { return a.Price < b.Price || a.Price == b.Price && a.Seq < b.Seq }),
		byOwner: btree.NewG(degree, func(a, b order) bool { return cmp.Or(cmp.Compare(a.Client, b.Client), cmp.Compare(a.ID, b.ID)) < 0 }),
		open:    map[string]int{},
	}
}

func (b *book) side(side Op) *btree.BTreeG[order] {
	if side == Buy {
		return b.bids
	}
	return b.asks
}

// put adds an order, or changes what is left of it.
func (b *book) put(o order) {
	b.side(o.Side).ReplaceOrInsert(o)
	if _, replaced := b.byOwner.ReplaceOrInsert(o); !replaced {
		b.open[o.Client]++
	}
}

func (b *book) remove(o order) {
	b.side(o.Side).Delete(o)
	b.byOwner.Delete(o)
	if b.open[o.Client]--; b.open[o.Client] == 0 {
		delete(b.open, o.Client)
	}
}

func (b *book) find(client, id string) (order, bool) {
	return b.byOwner.Get(order{Client: client, ID: id})
}

// ordersOf returns a client's orders, sorted by ID.
func (b *book) ordersOf(client string) (orders []order) {
	b.byOwner.AscendRange(order{Client: client}, order{Client: client + "\x00"}, func(o order) bool {
		orders = append(orders, o)
		return true
	})
	return orders
}

// bestMatch returns the first order of the other side, and whether taker trades with it.
func (b *book) bestMatch(taker order) (maker order, crosses bool) {
	if taker.Side == Buy {
		maker, found := b.asks.Min()
		return maker, found && maker.Price <= taker.Price
	}
	maker, found := b.bids.Min()
	return maker, found && maker.Price >= taker.Price
}

// Snapshot takes constant time: the clone shares the tree's nodes, and later
// writes copy those that they touch. It writes the number of orders and then each
// of them, as JSON. The node saves the timers.
func (b *book) Snapshot() func(io.Writer) error {
	orders := b.byOwner.Clone()
	return func(w io.Writer) error {
		out := json.NewEncoder(w)
		err := out.Encode(orders.Len())
		orders.Ascend(func(o order) bool {
			if err == nil {
				err = out.Encode(o)
			}
			return err == nil
		})
		return err
	}
}

func (b *book) Restore(r io.Reader) error {
	in := json.NewDecoder(r)
	var count int
	err := in.Decode(&count)
	for ; err == nil && count > 0; count-- {
		var o order
		if err = in.Decode(&o); err == nil {
			b.put(o)
		}
	}
	if err != nil {
		return fmt.Errorf("exchange snapshot: %w", err)
	}
	return nil
}
