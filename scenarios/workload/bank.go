package workload

import (
	"slices"

	"github.com/sequencer/sequencer/examples/kv"
	"github.com/sequencer/sequencer/sim/check"
	"github.com/sequencer/sequencer/sim/plan"
)

const accounts, openingBalance = 5, 100

// bank is "transfer FROM TO AMOUNT" and "read". A key holds how far its account
// is from the opening balance, so there is nothing to set up.
type bank struct{ check.History[check.BankOp] }

func newBank() *bank {
	b := new(bank)
	b.Observe(0, 0, check.BankOp{Kind: check.Open, Balances: slices.Repeat([]int64{openingBalance}, accounts)})
	return b
}

func (b *bank) check() check.Result { return check.Bank(b.History) }

func (*bank) draw(g *Generator, intent Intent) plan.Op {
	if g.reads(intent, 3) {
		return newOp("read")
	}
	from := g.rand.IntN(accounts)
	to := (from + 1 + g.rand.IntN(accounts-1)) % accounts
	return newOp("transfer", from, to, 1+g.rand.IntN(openingBalance))
}

func (b *bank) parse(verb string, args *arguments) func(*Client) {
	switch check.Kind(verb) {
	case check.Read:
		return func(c *Client) { b.read(c, func(bool) {}) }
	case check.Transfer:
		op := check.BankOp{Kind: check.Transfer, From: args.upTo(accounts - 1), To: args.upTo(accounts - 1), Amount: args.value()}
		return func(c *Client) { b.transfer(c, op) }
	}
	return nil
}

func accountKey(account int) string { return "account" + itoa(account) }

func (b *bank) transfer(c *Client, op check.BankOp) {
	from, to := accountKey(op.From), accountKey(op.To)
	txn := kv.Txn{
		If:   []kv.Condition{kv.AtLeast(from, op.Amount-openingBalance)},
		Then: []kv.Op{kv.Add(from, -op.Amount), kv.Add(to, op.Amount)},
	}
	i := b.Begin(c.config.Number, c.now(), op)
	c.write(txn, func(outcome check.Outcome, _ uint64, result kv.Result) {
		if outcome == check.OK && !result.OK {
			outcome = check.Failed
		}
		b.End(i, c.now(), outcome, op)
	})
}

func (b *bank) read(c *Client, report func(ok bool)) {
	op := check.BankOp{Kind: check.Read}
	i := b.Begin(c.config.Number, c.now(), op)
	c.read(kv.Do(kv.Range(accountKey(0), accountKey(accounts), 0)), func(outcome check.Outcome, _ uint64, result kv.Result) {
		if outcome == check.OK {
			op.Balances = slices.Repeat([]int64{openingBalance}, accounts)
			for _, item := range result.Reads[0].Items {
				op.Balances[atoi(item.Key[len("account"):])] += atoi(item.Value)
			}
		}
		b.End(i, c.now(), outcome, op)
		report(outcome == check.OK)
	})
}

func (b *bank) finish(c *Client, done func()) {
	c.persist(func(report func(bool)) { b.read(c, report) }, done)
}
