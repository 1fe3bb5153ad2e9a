// Package simulation tells the simulator how to test the exchange: what clients
// send, what must hold, and a naive model. It is apart from package exchange so that
// the node binary does not link the simulator.
package simulation

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/examples/exchange"
	"github.com/sequencer/sequencer/scenarios"
)

// Application returns the exchange, for scenarios.For.
func Application() scenarios.Application {
	return scenarios.Application{
		App:       exchange.App(),
		Signed:    true,
		Input:     drawRequest,
		Query:     func(r *rand.Rand, _ int) []byte { return fmt.Appendf(nil, `{"depth":%d}`, 1+r.IntN(3)) },
		Invariant: uncrossed,
		Model:     func() func(*record.Record) error { return new(model).check },
	}
}

// drawRequest keeps to a few ids and prices, so that requests meet one another.
func drawRequest(r *rand.Rand, _ int) []byte {
	id := strconv.Itoa(r.IntN(12))
	switch n := r.IntN(40); {
	case n == 0:
		return exchange.Request{Op: exchange.CancelAll}.Encode()
	case n < 8:
		return exchange.Request{Op: exchange.Cancel, ID: id}.Encode()
	}
	order := exchange.Request{Op: exchange.Buy, ID: id, Price: 97 + r.Int64N(5), Quantity: 1 + r.Int64N(9)}
	if r.IntN(2) == 0 {
		order.Op, order.Price = exchange.Sell, order.Price+2
	}
	if r.IntN(3) == 0 {
		order.TTL = 1 << r.IntN(14)
	}
	return order.Encode()
}

// uncrossed objects if two resting orders could trade.
func uncrossed(state machine.StateMachine) error {
	answer, err := state.Query(machine.QueryContext{}, []byte(`{"depth":1}`))
	if err != nil {
		return err
	}
	var top exchange.View
	if err := json.Unmarshal(answer, &top); err != nil {
		return err
	}
	if len(top.Bids) > 0 && len(top.Asks) > 0 && top.Bids[0].Price >= top.Asks[0].Price {
		return fmt.Errorf("the book is crossed: a bid at %d rests beside an ask at %d", top.Bids[0].Price, top.Asks[0].Price)
	}
	return nil
}
