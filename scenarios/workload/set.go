package workload

import (
	"github.com/sequencer/sequencer/examples/kv"
	"github.com/sequencer/sequencer/sim/check"
	"github.com/sequencer/sequencer/sim/plan"
)

// set is "add ELEMENT" and "read". The set is stored as a list, in which an add
// that was applied twice shows.
type set struct{ check.History[check.SetOp] }

const setKey = "set"

func (s *set) check() check.Result { return check.Set(s.History) }

func (*set) draw(g *Generator, intent Intent) plan.Op {
	// Reads get rarer as they get longer.
	if g.reads(intent, 4+(g.n-g.shape.First)/64) {
		return newOp("read")
	}
	return newOp("add", g.n)
}

func (s *set) parse(verb string, args *arguments) func(*Client) {
	switch check.Kind(verb) {
	case check.Read:
		return func(c *Client) { s.read(c, func(bool) {}) }
	case check.Add:
		op := check.SetOp{Kind: check.Add, Element: args.value()}
		return func(c *Client) {
			i := s.Begin(c.config.Number, c.now(), op)
			c.write(kv.Do(kv.Append(setKey, itoa(op.Element))), func(outcome check.Outcome, _ uint64, _ kv.Result) {
				s.End(i, c.now(), outcome, op)
			})
		}
	}
	return nil
}

func (s *set) read(c *Client, report func(ok bool)) {
	i := s.Begin(c.config.Number, c.now(), check.SetOp{Kind: check.Read})
	c.read(kv.Do(kv.Get(setKey)), func(outcome check.Outcome, _ uint64, result kv.Result) {
		s.End(i, c.now(), outcome, check.SetOp{Kind: check.Read, Elements: atois(itemOf(result, 0).List)})
		report(outcome == check.OK)
	})
}

func (s *set) finish(c *Client, done func()) {
	c.persist(func(report func(bool)) { s.read(c, report) }, done)
}
