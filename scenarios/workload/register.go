package workload

import (
	"github.com/sequencer/sequencer/examples/kv"
	"github.com/sequencer/sequencer/sim/check"
	"github.com/sequencer/sequencer/sim/plan"
)

// register is "read KEY", "write KEY VALUE" and "cas KEY OLD NEW". An absent key
// stands for zero.
type register struct {
	check.History[check.RegisterOp]
	drawn map[int]int // the last value drawn for a key, so that swaps can succeed
}

func (r *register) check() check.Result { return check.Register(r.History) }

func (r *register) draw(g *Generator, intent Intent) plan.Op {
	key := g.key()
	if g.reads(intent, 3) {
		return newOp("read", key)
	}
	if r.drawn == nil {
		r.drawn = map[int]int{}
	}
	old := r.drawn[key]
	r.drawn[key] = g.n
	if g.rand.IntN(3) == 0 {
		return newOp("cas", key, old, g.n)
	}
	return newOp("write", key, g.n)
}

func (r *register) parse(verb string, args *arguments) func(*Client) {
	op := check.RegisterOp{Kind: check.Kind(verb)}
	var txn kv.Txn
	switch op.Kind {
	case check.Read:
		op.Key = args.key("k")
		txn = kv.Do(kv.Get(op.Key))
	case check.Write:
		op.Key, op.Value = args.key("k"), args.value()
		txn = kv.Do(kv.Put(op.Key, itoa(op.Value)))
	case check.Swap:
		op.Key, op.Expect, op.Value = args.key("k"), args.value(), args.value()
		txn = kv.CompareAndSwap(op.Key, itoa(op.Expect), itoa(op.Value))
		if op.Expect == 0 {
			txn.If[0] = kv.Absent(op.Key)
		}
	default:
		return nil
	}
	return func(c *Client) {
		i := r.Begin(c.config.Number, c.now(), op)
		done := func(outcome check.Outcome, _ uint64, result kv.Result) {
			if item := itemOf(result, 0); op.Kind == check.Read && item.Key != "" {
				op.Value = atoi(item.Value)
			}
			op.Swapped = op.Kind == check.Swap && result.OK
			r.End(i, c.now(), outcome, op)
		}
		if op.Kind == check.Read {
			c.read(txn, done)
		} else {
			c.write(txn, done)
		}
	}
}
