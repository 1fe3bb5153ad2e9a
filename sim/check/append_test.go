package check

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func pushes(key string, element int64) ListOp { return ListOp{Kind: Push, Key: key, Element: element} }
func reads(key string, list ...int64) ListOp  { return ListOp{Kind: Read, Key: key, List: list} }

func TestAppend(t *testing.T) {
	x1, x2, y1, y2 := pushes("x", 1), pushes("x", 2), pushes("y", 1), pushes("y", 2)
	runCases(t, Append, []verdictCase[Txn]{
		{"serial", serial(Txn{x1}, Txn{reads("x", 1), x2, reads("x", 1, 2)}), "", nil},
		{"unknown lands late", with(serial(Txn{x1}, Txn{reads("x")}, Txn{reads("x", 1)}), 0, Unknown), "", nil},
		{"write cycle", concurrent(Txn{x1, y2}, Txn{x2, y1}, Txn{reads("x", 1, 2), reads("y", 1, 2)}), "G0", []int{0, 1}},
		{"aborted read", with(concurrent(Txn{x1}, Txn{reads("x", 1)}), 0, Failed), "G1a", []int{0, 1}},
		{"intermediate read", concurrent(Txn{x1, x2}, Txn{reads("x", 1)}), "G1b", []int{0, 1}},
		{"circular flow", concurrent(Txn{x1, reads("y", 1)}, Txn{y1, reads("x", 1)}), "G1c", []int{0, 1}},
		{"read skew", concurrent(Txn{x1, y1}, Txn{reads("x"), reads("y", 1)}), "G-single", []int{0, 1}},
		{"half of an unknown", with(concurrent(Txn{x1, y1}, Txn{reads("x"), reads("y", 1)}), 0, Unknown), "G-single", []int{0, 1}},
		{"write skew", concurrent(Txn{reads("x"), y1}, Txn{reads("y"), x1}), "G2", []int{0, 1}},
		{"lost update that nobody reads", concurrent(Txn{reads("x"), x1}, Txn{reads("x"), x2}), "G2", []int{0, 1}},
		{"long fork", concurrent(Txn{x1}, Txn{y1}, Txn{reads("x", 1), reads("y")}, Txn{reads("y", 1), reads("x")}), "G2", []int{0, 2, 1, 3}},
		{"stale read", serial(Txn{x1}, Txn{y1}, Txn{y2}, Txn{reads("x")}), "G-single-realtime", []int{0, 3}},
		{"read from the future", serial(Txn{reads("x", 1)}, Txn{x1}), "G1c-realtime", []int{0, 1}},
		{"reordered", serial(Txn{x1}, Txn{x2}, Txn{reads("x", 2, 1)}), "G0-realtime", []int{0, 1}},
		{"own append unseen", serial(Txn{x1, reads("x")}), "internal", []int{0}},
		{"own append seen early", serial(Txn{reads("x", 1), x1}), "internal", []int{0}},
		{"forked list", concurrent(Txn{x1}, Txn{x2}, Txn{reads("x", 1)}, Txn{reads("x", 2)}), "incompatible-order", []int{3, 2}},
		{"applied twice", serial(Txn{x1}, Txn{reads("x", 1, 1)}), "duplicated", []int{0, 1}},
		{"never appended", serial(Txn{reads("x", 1)}), "phantom", []int{0}},
		{"appended twice", serial(Txn{x1}, Txn{x1}), "malformed", []int{0, 1}},
	})
}

// explained tries every order of every choice of the unknown operations.
func explained[S, T any](h History[T], placed uint, state S, step func(S, T, bool) (S, bool)) bool {
	due := time.Duration(1 << 62)
	for i, op := range h {
		if placed&(1<<i) == 0 && op.Outcome == OK {
			due = min(due, op.Return)
		}
	}
	for i, op := range h {
		if placed&(1<<i) == 0 && op.Outcome != Failed && op.Call <= due && due < 1<<62 {
			if next, legal := step(state, op.Data, op.Outcome == OK); legal && explained(h, placed|1<<i, next, step) {
				return true
			}
		}
	}
	return due == 1<<62
}

func stepLists(lists map[string][]int64, txn Txn, answered bool) (map[string][]int64, bool) {
	lists = maps.Clone(lists)
	for _, step := range txn {
		if step.Kind == Push {
			lists[step.Key] = append(slices.Clip(lists[step.Key]), step.Element)
		} else if answered && !slices.Equal(lists[step.Key], step.List) {
			return nil, false
		}
	}
	return lists, true
}

func corruptTxn(r *rand.Rand, h History[Txn]) {
	op := &h[r.IntN(len(h))]
	step := &op.Data[r.IntN(len(op.Data))]
	other := h[r.IntN(len(h))].Data[0]
	switch n := len(step.List); r.IntN(6) {
	case 0:
		op.Outcome = []Outcome{OK, Failed, Unknown}[r.IntN(3)]
	case 1:
		op.Call = time.Duration(r.IntN(40))
		op.Return = op.Call + time.Duration(r.IntN(10))
	case 2:
		if other.Kind == Push && other.Key == step.Key {
			step.List = append(step.List, other.Element)
		}
	case 3:
		r.Shuffle(n, func(i, j int) { step.List[i], step.List[j] = step.List[j], step.List[i] })
	default:
		step.List = step.List[:r.IntN(n+1)]
	}
}

func TestAppendAgreesWithBruteForce(t *testing.T) {
	seen := map[string]int{}
	for seed := range 20_000 {
		r := random(seed)
		h := appendHistory(r, shape{ops: 2 + r.IntN(5), clients: 1 + r.IntN(5), keys: 1 + r.IntN(2), unknown: 0.15, failed: 0.05})
		for range 1 + r.IntN(4) {
			corruptTxn(r, h)
		}
		result, want := Append(h), Invalid
		if explained(h, 0, map[string][]int64{}, stepLists) {
			want = Valid
		}
		if result.Verdict != want {
			t.Fatalf("seed %d: %s, want %s: %v\n%v", seed, result.Verdict, want, result.Err(), h.Spans())
		}
		for _, a := range result.Anomalies {
			seen[a.Name]++
		}
	}
	for _, name := range []string{"G0", "G1a", "G1b", "G1c", "G-single", "G2", "G0-realtime", "G1c-realtime", "G-single-realtime", "G2-realtime"} {
		if seen[name] == 0 {
			t.Errorf("no generated history had %s", name)
		}
	}
}

func TestAppendFindsShortWitnessInLongHistory(t *testing.T) {
	h := appendHistory(random(1), shape{ops: 20_000, clients: 5, keys: 3})
	h.Observe(0, time.Hour, Txn{reads("k1")})
	r := Append(h)
	if r.Verdict != Invalid || len(r.Anomalies[0].Witness) != 2 || r.Anomalies[0].Name != "G-single-realtime" {
		t.Errorf("want a stale read shown by two transactions, got %v", r.Err())
	}
}
