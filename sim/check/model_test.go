package check

import (
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

func TestRegister(t *testing.T) {
	read := func(v int64) RegisterOp { return RegisterOp{Kind: Read, Value: v} }
	write := func(v int64) RegisterOp { return RegisterOp{Kind: Write, Value: v} }
	swap := func(from, to int64, swapped bool) RegisterOp {
		return RegisterOp{Kind: Swap, Expect: from, Value: to, Swapped: swapped}
	}
	runCases(t, Register, []verdictCase[RegisterOp]{
		{"empty", nil, "", nil},
		{"serial", serial(read(0), write(1), swap(1, 2, true), swap(1, 3, false), read(2)), "", nil},
		{"concurrent", concurrent(read(2), read(1), write(1), write(2)), "", nil},
		{"keys are independent", serial(RegisterOp{Kind: Write, Key: "a", Value: 1}, read(0)), "", nil},
		{"unknown lands late", with(serial(write(1), read(0), read(1)), 0, Unknown), "", nil},
		{"unknown explains a mismatch", with(serial(write(1), swap(0, 2, false)), 0, Unknown), "", nil},
		{"unknown lands twice", with(serial(write(1), read(1), write(2), read(1)), 0, Unknown), "not-linearizable", []int{0, 1, 2, 3}},
		{"stale read", serial(write(1), write(2), read(1)), "not-linearizable", []int{0, 1, 2}},
		{"failed write is read", with(serial(write(1), read(1)), 0, Failed), "not-linearizable", []int{1}},
		{"both swaps win", serial(swap(0, 1, true), swap(0, 2, true)), "not-linearizable", []int{0, 1}},
		{"wrong kind", serial(RegisterOp{Kind: Add}), "malformed", nil},
	})
}

// wholePorcupine checks a history of one key with no windows and no pruning.
func wholePorcupine(h History[RegisterOp]) bool {
	var ops []porcupine.Operation
	for _, op := range h {
		if op.Outcome == Unknown {
			op.Return = math.MaxInt64
		}
		if op.Outcome != Failed {
			ops = append(ops, porcupine.Operation{Input: op, Call: int64(op.Call), Return: int64(op.Return)})
		}
	}
	return porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return register{} },
		Step: func(state, input, _ any) (bool, any) {
			op := input.(Op[RegisterOp])
			next, legal := state.(register).step(op.Data, op.Outcome == OK)
			return legal, next
		},
	}, ops)
}

func TestWindowsAndPruningKeepTheVerdict(t *testing.T) {
	verdicts := map[Verdict]int{}
	for seed := range 3000 {
		r := random(seed)
		s := shape{ops: 3 + r.IntN(12), clients: 1 + r.IntN(4), keys: 1, unknown: 0.3, failed: 0.05}
		if seed%20 == 0 {
			s.ops, s.unknown = 500, 0.008
		}
		h := registerHistory(r, s, int64(r.IntN(2)*4))
		if seed%40 == 0 {
			h[r.IntN(len(h))].Return += time.Duration(r.IntN(2000))
		}
		h[r.IntN(len(h))].Data.Value = h[r.IntN(len(h))].Data.Value
		want := Invalid
		if wholePorcupine(h) {
			want = Valid
		}
		if got := Register(h); got.Verdict != want {
			t.Fatalf("seed %d: %s, want %s: %v", seed, got.Verdict, want, got.Err())
		}
		farsighted := Model[register, RegisterOp]{Step: observersOf(h).step, Equal: func(a, b register) bool { return a == b }}
		if got := Linearizable(farsighted, h); got.Verdict != want {
			t.Fatalf("seed %d, looking ahead: %s, want %s: %v", seed, got.Verdict, want, got.Err())
		}
		verdicts[want]++
	}
	if min(verdicts[Valid], verdicts[Invalid]) < 500 {
		t.Errorf("too few of one verdict to compare: %v", verdicts)
	}
}

func TestManyClientsOnOneKey(t *testing.T) {
	for seed := range 10 {
		h := registerHistory(random(seed), shape{ops: 200, clients: 64, keys: 1, unknown: 0.05}, 0)
		if err := Register(h).Err(); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}

func TestEarlyChoiceIsTakenBack(t *testing.T) {
	for _, last := range []int64{1, 2} {
		h := concurrent(RegisterOp{Kind: Write, Value: 1}, RegisterOp{Kind: Write, Value: 2})
		for i := range time.Duration(1000) {
			h.Observe(0, 200+i, RegisterOp{Kind: Swap, Expect: 9})
		}
		h.Observe(0, time.Hour, RegisterOp{Kind: Read, Value: last})
		if err := Register(h).Err(); err != nil {
			t.Errorf("either write may be the last: %v", err)
		}
	}
}

func TestStaleReadAtTheEndOfALongHistory(t *testing.T) {
	h := registerHistory(random(1), shape{ops: 20_000, clients: 5, keys: 1, unknown: 0.01}, 0)
	h.Observe(7, time.Hour, RegisterOp{Kind: Read, Key: "k0", Value: -1})
	r := Register(h)
	if r.Verdict != Invalid || !strings.Contains(r.Anomalies[0].Sentence, "by client 7") {
		t.Errorf("%s: %v", r.Verdict, r.Err())
	}
}

// A word is appended to the state, or is compared with all of it.
type word struct {
	Text string
	Read bool
}

func wordModel() Model[string, word] {
	return Model[string, word]{ReadOnly: func(w word) bool { return w.Read }, Step: func(s string, w word, answered bool) (string, bool) {
		if w.Read {
			return s, !answered || s == w.Text
		}
		return s + w.Text, true
	}}
}

func TestSpentBudgetIsUndecidedAndRepeatable(t *testing.T) {
	h := concurrent(word{Text: "a"}, word{Text: "b"}, word{Text: "c"}, word{Text: "d"}, word{Text: "e"})
	h.Observe(0, time.Hour, word{"nonsense", true})
	m := wordModel()
	if r := Linearizable(m, h); r.Verdict != Invalid {
		t.Errorf("with the default budget: %s", r.Verdict)
	}
	m.Budget = 100
	r := Linearizable(m, h)
	if r.Verdict != Undecided || r.Err() == nil || r.Anomalies[0].Name != "over-budget" {
		t.Errorf("with a tiny budget: %s, %v", r.Verdict, r.Err())
	}
	if again := Linearizable(m, h); !reflect.DeepEqual(r.Anomalies, again.Anomalies) {
		t.Errorf("first %v, then %v", r.Err(), again.Err())
	}
}

func TestModelPanicReachesTheCaller(t *testing.T) {
	defer func() {
		if p := recover(); p != "bad model" {
			t.Errorf("recovered %v", p)
		}
	}()
	Linearizable(Model[int, int]{Step: func(int, int, bool) (int, bool) { panic("bad model") }}, serial(1))
}

func TestPictureKeepsTextAsText(t *testing.T) {
	const markup = "<img src=x>"
	for _, read := range []string{markup, "other"} {
		var page strings.Builder
		if err := Linearizable(wordModel(), serial(word{Text: markup}, word{read, true})).Picture(&page); err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(page.String(), "‹img src=x›") || strings.Contains(page.String(), `\u003cimg`) {
			t.Errorf("reading %q: the page lacks the operation, or has it as markup", read)
		}
	}
}
