package workload

import (
	"math/rand/v2"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/sim/plan"
)

// Custom returns a workload of any application, named after it. It submits what
// input draws, and asks what query draws, unless that is nil. The number n rises
// from call to call, for ids that must be unique. Only a Witness judges it.
func Custom(app machine.App, input, query func(r *rand.Rand, n int) []byte) Workload {
	w := Workload{
		Name:    app.Name,
		App:     app,
		traffic: func() []part { return []part{custom{input, query}} },
		chores:  func() []part { return []part{operator{}} },
	}
	if query != nil {
		w.Query = func(r *rand.Rand) []byte { return query(r, 0) }
	}
	return w
}

// custom is "submit" and "query", with the bytes as their text.
type custom struct {
	input, query func(*rand.Rand, int) []byte
}

func (c custom) draw(g *Generator, intent Intent) plan.Op {
	verb, draw := "submit", c.input
	if c.query != nil && g.reads(intent, 4) {
		verb, draw = "query", c.query
	}
	return plan.Op{Name: verb, Text: string(draw(g.rand, g.n))}
}

func (custom) parse(verb string, args *arguments) func(*Client) {
	switch verb {
	case "submit":
		input := []byte(args.text)
		return func(c *Client) { c.submit(c.request(input), nil) }
	case "query":
		query := []byte(args.text)
		return func(c *Client) { c.query(query, func(uint64, []byte, error) {}) }
	}
	return nil
}
