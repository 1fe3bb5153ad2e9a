package check

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// Bank checks transfers between accounts. Every read has the opening total and
// no negative balance. Each balance is also within what the transfers so far
// allow, which catches one that was lost or applied twice although the total
// holds.
func Bank(h History[BankOp]) Result {
	if r, ok := wellFormed(h); !ok {
		return r
	}
	isOpen := func(op Op[BankOp]) bool { return op.Data.Kind == Open }
	open := slices.IndexFunc(h, isOpen)
	if open == none || slices.ContainsFunc(h[open+1:], isOpen) {
		return malformed(h, nil, "A bank history needs exactly one %q, with the opening balances.", Open)
	}
	opening := h[open].Data.Balances
	accounts := make([]account, len(opening))
	for i, op := range h {
		t := op.Data
		if t.Kind != Transfer || op.Outcome == Failed {
			continue
		}
		if min(t.From, t.To) < 0 || max(t.From, t.To) >= len(accounts) {
			return malformed(h, []int{open, i}, "A transfer names an account that was not opened.")
		}
		accounts[t.From].out.add(op)
		accounts[t.To].in.add(op)
	}
	for a := range accounts {
		accounts[a].in.accumulate()
		accounts[a].out.accumulate()
	}

	f := findings[BankOp]{history: h}
	for i, op := range h {
		if op.Data.Kind != Read || op.Outcome != OK {
			continue
		}
		balances := op.Data.Balances
		if len(balances) != len(opening) {
			f.fault("wrong-accounts", []int{open, i}, "A read has %d accounts, but the bank has %d.", len(balances), len(opening))
			continue
		}
		if got, want := total(balances), total(opening); got != want {
			f.fault("wrong-total", []int{open, i}, "A read has a total of %d, but the bank holds %d.", got, want)
		}
		for a, balance := range balances {
			if balance < 0 {
				f.fault("negative-balance", []int{i}, "Account %d has a balance of %d.", a, balance)
			}
			leastIn, mostIn := accounts[a].in.during(op)
			leastOut, mostOut := accounts[a].out.during(op)
			if low, high := opening[a]+leastIn-mostOut, opening[a]+mostIn-leastOut; balance < low || balance > high {
				f.fault("wrong-balance", []int{open, i}, "Account %d has %d, but the transfers until then leave it between %d and %d.", a, balance, low, high)
			}
		}
	}
	return f.result()
}

type account struct{ in, out flow }

// A flow is the money that moved one way through an account.
type flow struct {
	possible []movement // from each call on
	certain  []movement // from each acknowledgement on
}

type movement struct {
	at     time.Duration
	amount int64
}

func (f *flow) add(transfer Op[BankOp]) {
	f.possible = append(f.possible, movement{transfer.Call, transfer.Data.Amount})
	if transfer.Outcome == OK {
		f.certain = append(f.certain, movement{transfer.Return, transfer.Data.Amount})
	}
}

// accumulate turns the amounts into running totals.
func (f *flow) accumulate() {
	for _, moves := range [][]movement{f.possible, f.certain} {
		slices.SortFunc(moves, func(a, b movement) int { return cmp.Compare(a.at, b.at) })
		for i := 1; i < len(moves); i++ {
			moves[i].amount += moves[i-1].amount
		}
	}
}

// during bounds how much had moved when a read took effect.
func (f *flow) during(read Op[BankOp]) (least, most int64) {
	return movedBy(f.certain, read.Call-1), movedBy(f.possible, read.Return)
}

func movedBy(moves []movement, t time.Duration) int64 {
	n := sort.Search(len(moves), func(i int) bool { return moves[i].at > t })
	if n == 0 {
		return 0
	}
	return moves[n-1].amount
}

func total(balances []int64) (sum int64) {
	for _, b := range balances {
		sum += b
	}
	return sum
}
