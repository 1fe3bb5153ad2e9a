package exchange

import (
	"errors"
	"fmt"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/machine/jsonbody"
)

const defaultDepth, maxDepth = 10, 10_000

// A View answers the query {"depth":N}, or an empty one: the best N orders of each
// side, and all of the caller's. MarketTopic goes on from Seq+1.
type View struct {
	Seq  uint64  `json:"seq"`
	Bids []Quote `json:"bids"`
	Asks []Quote `json:"asks"`
	Mine []Quote `json:"mine"`
}

// A Quote is an open order. Only its owner sees the ID.
type Quote struct {
	ID       string `json:"id,omitempty"`
	Order    uint64 `json:"order"`
	Side     Op     `json:"side"`
	Price    int64  `json:"price"`
	Quantity int64  `json:"quantity"`
}

func (x *exchange) Query(ctx machine.QueryContext, query []byte) ([]byte, error) {
	q := struct {
		Depth int `json:"depth"`
	}{defaultDepth}
	if err := jsonbody.Decode(query, &q); err != nil && !errors.Is(err, jsonbody.ErrEmpty) {
		return nil, err
	}
	if q.Depth < 1 || q.Depth > maxDepth {
		return nil, fmt.Errorf(`"depth" must be from 1 to %d`, maxDepth)
	}
	view := View{Seq: ctx.Seq, Bids: x.best(Buy, q.Depth), Asks: x.best(Sell, q.Depth), Mine: []Quote{}}
	for _, o := range x.ordersOf(ctx.Client) {
		view.Mine = append(view.Mine, Quote{o.ID, o.Seq, o.Side, o.Price, o.Left})
	}
	return encode(view), nil
}

func (x *exchange) best(side Op, depth int) []Quote {
	quotes := []Quote{}
	x.side(side).Ascend(func(o order) bool {
		quotes = append(quotes, Quote{"", o.Seq, o.Side, o.Price, o.Left})
		return len(quotes) < depth
	})
	return quotes
}
