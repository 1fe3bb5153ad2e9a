package workload

import (
	"slices"
	"strings"

	"github.com/sequencer/sequencer/examples/kv"
	"github.com/sequencer/sequencer/sim/check"
	"github.com/sequencer/sequencer/sim/plan"
)

// lists is "txn", with steps such as "append k1 17, read k2" as its text. One that
// only reads is sent as a query.
type lists struct{ check.History[check.Txn] }

func (l *lists) check() check.Result { return check.Append(l.History) }

func (*lists) draw(g *Generator, intent Intent) plan.Op {
	const maxSteps = 4
	readOnly, steps := g.reads(intent, 4), make([]string, 1+g.rand.IntN(maxSteps))
	surelyAppends := g.rand.IntN(len(steps))
	for i := range steps {
		if key := "k" + itoa(g.key()); readOnly || i != surelyAppends && g.rand.IntN(3) > 0 {
			steps[i] = "read " + key
		} else {
			steps[i] = "append " + key + " " + itoa(g.n*maxSteps+i)
		}
	}
	return plan.Op{Name: "txn", Text: strings.Join(steps, ", ")}
}

func (l *lists) parse(verb string, args *arguments) func(*Client) {
	if verb != "txn" {
		return nil
	}
	var steps check.Txn
	for step := range strings.SplitSeq(strings.ToLower(args.text), ",") {
		switch words := strings.Fields(step); {
		case len(words) == 2 && words[0] == "read":
			steps = append(steps, check.ListOp{Kind: check.Read, Key: words[1]})
		case len(words) == 3 && words[0] == "append" && atoi(words[2]) >= 0:
			steps = append(steps, check.ListOp{Kind: check.Push, Key: words[1], Element: atoi(words[2])})
		default:
			args.fail(`the step %q is not "read KEY" or "append KEY NUMBER"`, step)
		}
	}
	return func(c *Client) { l.run(c, steps) }
}

func (l *lists) run(c *Client, steps check.Txn) {
	ops, send := make([]kv.Op, len(steps)), c.read
	for i, step := range steps {
		if ops[i] = kv.Get(step.Key); step.Kind == check.Push {
			ops[i], send = kv.Append(step.Key, itoa(step.Element)), c.write
		}
	}
	index := l.Begin(c.config.Number, c.now(), steps)
	send(kv.Do(ops...), func(outcome check.Outcome, _ uint64, result kv.Result) {
		steps, reads := slices.Clone(steps), 0
		for i := range steps {
			if steps[i].Kind == check.Read {
				steps[i].List = atois(itemOf(result, reads).List)
				reads++
			}
		}
		l.End(index, c.now(), outcome, steps)
	})
}
