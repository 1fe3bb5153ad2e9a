package check

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// serial makes a history in which each operation returns before the next begins.
func serial[T any](ops ...T) (h History[T]) {
	for i, data := range ops {
		at := time.Duration(10 * i)
		h.End(h.Begin(0, at, data), at+5, OK, data)
	}
	return h
}

// concurrent makes a history in which all operations overlap.
func concurrent[T any](ops ...T) (h History[T]) {
	for i, data := range ops {
		h = append(h, Op[T]{i, 0, 100, OK, data})
	}
	return h
}

func with[T any](h History[T], index int, outcome Outcome) History[T] {
	h[index].Outcome = outcome
	return h
}

// A verdictCase expects the named anomaly first, with that witness; or, with no
// name, a valid history.
type verdictCase[T any] struct {
	title   string
	history History[T]
	anomaly string
	witness []int
}

func runCases[T any](t *testing.T, checker func(History[T]) Result, cases []verdictCase[T]) {
	for _, c := range cases {
		t.Run(c.title, func(t *testing.T) {
			r := checker(c.history)
			want := Invalid
			switch c.anomaly {
			case "":
				want = Valid
			case "malformed", "never-read":
				want = Undecided
			}
			if r.Verdict != want || (r.Err() == nil) != (want == Valid) {
				t.Fatalf("verdict %s, want %s: %v", r.Verdict, want, r.Err())
			}
			if want == Valid {
				return
			}
			var witness []int
			for _, op := range r.Anomalies[0].Witness {
				witness = append(witness, op.Index)
			}
			if r.Anomalies[0].Name != c.anomaly || !slices.Equal(witness, c.witness) {
				t.Errorf("want %s with witness %v, got %v", c.anomaly, c.witness, r.Err())
			}
		})
	}
}

func TestZeroResultIsNoPass(t *testing.T) {
	if (Result{}).Err() == nil {
		t.Error("a result that no checker made passes")
	}
}

func TestBank(t *testing.T) {
	open := BankOp{Kind: Open, Balances: []int64{10, 10}}
	move := BankOp{Kind: Transfer, From: 0, To: 1, Amount: 3}
	read := func(balances ...int64) BankOp { return BankOp{Kind: Read, Balances: balances} }
	runCases(t, Bank, []verdictCase[BankOp]{
		{"transfer", serial(open, move, read(7, 13)), "", nil},
		{"unknown transfer lands late", with(serial(open, move, read(10, 10), read(7, 13)), 1, Unknown), "", nil},
		{"half a transfer", serial(open, move, read(7, 10)), "wrong-total", []int{0, 2}},
		{"overdraft", serial(open, move, move, move, move, read(-2, 22)), "negative-balance", []int{5}},
		{"lost transfer", serial(open, move, read(10, 10)), "wrong-balance", []int{0, 2}},
		{"doubled transfer", serial(open, move, read(4, 16)), "wrong-balance", []int{0, 2}},
		{"failed transfer took effect", with(serial(open, move, read(7, 13)), 1, Failed), "wrong-balance", []int{0, 2}},
		{"missing account", serial(open, read(20)), "wrong-accounts", []int{0, 1}},
		{"never opened", serial(read(20)), "malformed", nil},
		{"no such account", serial(open, BankOp{Kind: Transfer, To: 2}), "malformed", []int{0, 1}},
	})
}

func TestSet(t *testing.T) {
	add := func(e int64) SetOp { return SetOp{Kind: Add, Element: e} }
	read := func(elements ...int64) SetOp { return SetOp{Kind: Read, Elements: elements} }
	runCases(t, Set, []verdictCase[SetOp]{
		{"stable", serial(read(), add(1), read(1)), "", nil},
		{"concurrent read may miss it", append(concurrent(add(1), read()), Op[SetOp]{0, 200, 201, OK, read(1)}), "", nil},
		{"unknown add never lands", with(serial(add(1), read()), 0, Unknown), "", nil},
		{"unknown add lands late", with(serial(add(1), read(), read(1)), 0, Unknown), "", nil},
		{"unknown add is seen and lost", with(serial(add(1), read(1), read()), 0, Unknown), "lost", []int{1, 2}},
		{"lost", serial(add(1), add(2), read(2)), "lost", []int{0, 2}},
		{"stale", serial(add(1), read(), read(1)), "stale", []int{0, 1, 2}},
		{"duplicated", serial(add(1), read(1, 1)), "duplicated", []int{0, 1}},
		{"never added", serial(read(7)), "phantom", []int{0}},
		{"added later", serial(read(1), add(1), read(1)), "phantom", []int{0, 1}},
		{"failed add", with(serial(add(1), read(1)), 0, Failed), "phantom", []int{0, 1}},
		{"no final read", serial(read(), add(1)), "never-read", []int{1}},
		{"added twice", serial(add(1), add(1)), "malformed", []int{0, 1}},
	})
	got := *Set(serial(add(1), add(2), add(3), read(1, 1, 2), read(1, 3), add(4))).Set
	if want := (SetCounts{Stable: 1, Lost: 1, Stale: 1, NeverRead: 1, Duplicated: 1}); got != want {
		t.Errorf("counts %+v, want %+v", got, want)
	}
}

func TestWatch(t *testing.T) {
	all := WatchOp{Kind: Open, Key: "a", Prefix: true}
	put := func(key string, seq uint64) WatchOp {
		return WatchOp{Kind: Write, Key: key, Value: int64(seq), Seq: seq}
	}
	saw := func(key string, seq uint64) WatchOp {
		return WatchOp{Kind: Deliver, Key: key, Value: int64(seq), Seq: seq}
	}
	upTo := func(seq uint64) WatchOp { return WatchOp{Kind: Progress, Seq: seq} }
	runCases(t, Watch, []verdictCase[WatchOp]{
		{"prefix", serial(all, put("a1", 1), put("b", 2), put("a2", 3), saw("a1", 1), saw("a2", 3), upTo(3)), "", nil},
		{"one key", serial(WatchOp{Kind: Open, Key: "a"}, put("a1", 1), put("a", 2), saw("a", 2)), "", nil},
		{"from the middle", serial(put("a", 1), put("a", 2), WatchOp{Kind: Open, Key: "a", Seq: 2}, saw("a", 2)), "", nil},
		{"not caught up yet", serial(all, put("a", 1), put("a", 2), saw("a", 1)), "", nil},
		{"halfway through a transaction", serial(all, put("a1", 1), put("a2", 1), saw("a2", 1)), "", nil},
		{"unknown write never lands", with(serial(all, put("a", 1), upTo(5)), 1, Unknown), "", nil},
		{"gap", serial(all, put("a", 1), put("a", 2), saw("a", 2)), "gap", []int{0, 1, 3}},
		{"missing tail", serial(all, put("a", 1), upTo(1)), "gap", []int{0, 1, 2}},
		{"gap that another watch shows", with(serial(put("a", 1), all, saw("a", 1), all, upTo(1)), 0, Unknown), "gap", []int{3, 2, 4}},
		{"repeat", serial(all, put("a", 1), saw("a", 1), saw("a", 1)), "repeat", []int{2, 3}},
		{"swapped", serial(all, put("a", 1), put("a", 2), saw("a", 2), saw("a", 1)), "out-of-order", []int{3, 4}},
		{"behind a progress mark", serial(all, put("a", 1), upTo(1), saw("a", 1)), "out-of-order", []int{2, 3}},
		{"never written", serial(all, saw("a", 1)), "phantom", []int{1}},
		{"failed write", with(serial(all, put("a", 1), saw("a", 1)), 1, Failed), "phantom", []int{1, 2}},
		{"another key", serial(all, put("b", 1), saw("b", 1)), "phantom", []int{0, 2}},
		{"another seq", serial(all, put("a", 1), WatchOp{Kind: Deliver, Key: "a", Value: 1, Seq: 2}), "moved", []int{1, 2}},
		{"never opened", serial(upTo(1)), "malformed", []int{0}},
	})
}

func TestMembership(t *testing.T) {
	three := []int{1, 2, 3}
	runCases(t, Membership, []verdictCase[View]{
		{"promotion", serial(View{1, three, nil}, View{4, three, []int{4}}, View{4, []int{3, 2, 1}, []int{4}}, View{6, []int{1, 2, 3, 4}, nil}), "", nil},
		{"clients at different points", concurrent(View{4, three, nil}, View{1, three, nil}), "", nil},
		{"goes back", serial(View{4, three, nil}, View{1, three, nil}), "regressed", []int{0, 1}},
		{"empty", serial(View{1, nil, three}), "empty", []int{0}},
		{"both", serial(View{1, three, []int{3}}), "voter-and-learner", []int{0}},
		{"twice", serial(View{1, []int{1, 1}, nil}), "duplicated", []int{0}},
		{"two truths", concurrent(View{4, three, nil}, View{4, three, []int{4}}), "diverged", []int{0, 1}},
	})
}

// correctSystems prepare a history of a correct system, and return its check.
var correctSystems = []struct {
	name    string
	prepare func(*rand.Rand, shape) func() Result
}{
	{"register", prepared(Register, func(r *rand.Rand, s shape) History[RegisterOp] { return registerHistory(r, s, 0) })},
	{"bank", prepared(Bank, bankHistory)},
	{"set", prepared(Set, setHistory)},
	{"append", prepared(Append, appendHistory)},
	{"watch", prepared(Watch, watchHistory)},
	{"membership", prepared(Membership, membershipHistory)},
}

func prepared[T any](checker func(History[T]) Result, build func(*rand.Rand, shape) History[T]) func(*rand.Rand, shape) func() Result {
	return func(r *rand.Rand, s shape) func() Result {
		h := build(r, s)
		return func() Result { return checker(h) }
	}
}

func TestCorrectSystemsPass(t *testing.T) {
	for _, system := range correctSystems {
		for seed := range 100 {
			s := shape{ops: 150, clients: 1 + seed%6, keys: 1 + seed%3, unknown: 0.15, failed: 0.05}
			if seed == 0 {
				s = shape{ops: 20_000, clients: 5, keys: 1, unknown: 0.01}
			}
			if err := system.prepare(random(seed), s)().Err(); err != nil {
				t.Fatalf("%s, seed %d: %v", system.name, seed, err)
			}
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	for _, system := range correctSystems {
		for _, ops := range []int{100, 10_000, 100_000} {
			b.Run(fmt.Sprint(system.name, "/", ops), func(b *testing.B) {
				check := system.prepare(random(1), shape{ops: ops, clients: 5, keys: 3, unknown: 0.01, failed: 0.01})
				for b.Loop() {
					if err := check().Err(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
