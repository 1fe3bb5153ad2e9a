package check

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// A shape describes the clients of a generated history.
type shape struct {
	ops, clients, keys int
	unknown, failed    float64 // shares of the operations
}

// generate runs clients against a correct system: apply is called for each
// operation that takes effect, in the order of a moment within each.
func generate[T any](r *rand.Rand, s shape, request func(id int64) T, apply func(*Op[T])) History[T] {
	type effect struct {
		at time.Duration
		op int
	}
	h := make(History[T], s.ops)
	var effects []effect
	free := make([]time.Duration, s.clients)
	for i := range h {
		client := i % s.clients
		call := free[client] + time.Duration(r.IntN(6))
		at := call + time.Duration(r.IntN(8))
		free[client] = at + time.Duration(r.IntN(8))
		h[i] = Op[T]{client, call, free[client], OK, request(int64(i + 1))}
		switch p := r.Float64(); {
		case p < s.failed:
			h[i].Outcome = Failed
			continue
		case p < s.failed+s.unknown:
			h[i].Outcome = Unknown
			if at += time.Duration(r.IntN(60)); r.IntN(2) == 0 {
				continue
			}
		}
		effects = append(effects, effect{at, i})
	}
	slices.SortStableFunc(effects, func(a, b effect) int { return cmp.Compare(a.at, b.at) })
	for _, e := range effects {
		apply(&h[e.op])
	}
	return h
}

func random(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 1)) }

// registerHistory draws its values from a few, or makes them unique if values is 0.
func registerHistory(r *rand.Rand, s shape, values int64) History[RegisterOp] {
	state := map[string]int64{}
	return generate(r, s, func(id int64) RegisterOp {
		op := RegisterOp{Kind: []Kind{Read, Read, Write, Swap}[r.IntN(4)], Key: fmt.Sprint("k", r.IntN(s.keys)), Value: id, Expect: id - 1 - r.Int64N(4)}
		if values > 0 {
			op.Value, op.Expect = r.Int64N(values), r.Int64N(values)
		}
		return op
	}, func(op *Op[RegisterOp]) {
		switch o := &op.Data; {
		case o.Kind == Read:
			o.Value = state[o.Key]
		case o.Kind == Write || state[o.Key] == o.Expect:
			state[o.Key], o.Swapped = o.Value, o.Kind == Swap
		}
	})
}

// appendHistory moves on to fresh keys as it goes, to keep the lists short.
func appendHistory(r *rand.Rand, s shape) History[Txn] {
	lists := map[string][]int64{}
	return generate(r, s, func(id int64) Txn {
		txn := make(Txn, 1+r.IntN(3))
		for i := range txn {
			txn[i] = ListOp{Kind: Read, Key: fmt.Sprint("k", int(id/32)+r.IntN(s.keys))}
			if r.IntN(2) == 0 {
				txn[i].Kind, txn[i].Element = Push, 10*id+int64(i)
			}
		}
		return txn
	}, func(op *Op[Txn]) {
		for i, step := range op.Data {
			if step.Kind == Push {
				lists[step.Key] = append(lists[step.Key], step.Element)
			} else {
				op.Data[i].List = slices.Clone(lists[step.Key])
			}
		}
	})
}

func bankHistory(r *rand.Rand, s shape) History[BankOp] {
	balances := slices.Repeat([]int64{20}, s.keys)
	open := Op[BankOp]{Outcome: OK, Data: BankOp{Kind: Open, Balances: slices.Clone(balances)}}
	return append(generate(r, s, func(int64) BankOp {
		if r.IntN(2) == 0 {
			return BankOp{Kind: Read}
		}
		return BankOp{Kind: Transfer, From: r.IntN(s.keys), To: r.IntN(s.keys), Amount: r.Int64N(10)}
	}, func(op *Op[BankOp]) {
		switch o := &op.Data; {
		case o.Kind == Read:
			o.Balances = slices.Clone(balances)
		case balances[o.From] >= o.Amount:
			balances[o.From] -= o.Amount
			balances[o.To] += o.Amount
		case op.Outcome == OK:
			op.Outcome = Failed
		}
	}), open)
}

// setHistory has about ten reads, and one at the end.
func setHistory(r *rand.Rand, s shape) History[SetOp] {
	var elements []int64
	h := generate(r, s, func(id int64) SetOp {
		if r.IntN(s.ops) < 10 {
			return SetOp{Kind: Read}
		}
		return SetOp{Kind: Add, Element: id}
	}, func(op *Op[SetOp]) {
		if op.Data.Kind == Read {
			op.Data.Elements = elements
		} else {
			elements = append(elements, op.Data.Element)
		}
	})
	h.Observe(0, time.Hour, SetOp{Kind: Read, Elements: elements})
	return h
}

// watchHistory has s.ops/2 writes, all delivered to one prefix watch.
func watchHistory(r *rand.Rand, s shape) History[WatchOp] {
	var stream History[WatchOp]
	stream.Observe(99, 0, WatchOp{Kind: Open, Key: "k", Prefix: true})
	s.ops /= 2
	h := generate(r, s, func(id int64) WatchOp {
		return WatchOp{Kind: Write, Key: fmt.Sprint("k", r.IntN(s.keys)), Value: id}
	}, func(op *Op[WatchOp]) {
		op.Data.Seq = uint64(len(stream))
		event := op.Data
		event.Kind = Deliver
		stream.Observe(99, time.Hour, event)
	})
	stream.Observe(99, time.Hour, WatchOp{Kind: Progress, Seq: uint64(len(stream))})
	return append(h, stream...)
}

func membershipHistory(_ *rand.Rand, s shape) (h History[View]) {
	for i := range s.ops {
		index := i / s.clients
		h.Observe(i%s.clients, time.Duration(i), View{uint64(index), []int{1, 2, 3}, []int{4 + index%2}})
	}
	return h
}
