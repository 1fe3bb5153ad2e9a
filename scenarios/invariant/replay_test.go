package invariant_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/scenarios/invariant"
)

// flawed counts its inputs, and has the flaw that it is told to.
type flawed struct {
	flaw   string
	Counts map[string]int
	Total  int
}

func (f *flawed) Apply(ctx *machine.Context, input []byte) {
	f.Counts[string(input)]++
	f.Total++
	ctx.Reply(fmt.Append(nil, f.Total, f.Counts))
	switch f.flaw {
	case "map":
		for key := range f.Counts {
			ctx.Emit([]byte(key))
		}
	case "clock":
		ctx.Emit(fmt.Append(nil, time.Now().UnixNano()))
	case "timer":
		ctx.SetTimer(ctx.Seq(), ctx.Time()+1, nil)
	}
}

func (f *flawed) Query(machine.QueryContext, []byte) ([]byte, error) {
	return []byte(strconv.Itoa(f.Total)), nil
}

func (f *flawed) Snapshot() func(io.Writer) error {
	saved := flawed{Counts: maps.Clone(f.Counts), Total: f.Total}
	switch f.flaw {
	case "omits":
		saved.Total = 0
	case "shares":
		saved.Counts = f.Counts
	}
	return func(w io.Writer) error { return json.NewEncoder(w).Encode(saved) }
}

func (f *flawed) Restore(r io.Reader) error { return json.NewDecoder(r).Decode(f) }

func TestReplayNamesTheFlaw(t *testing.T) {
	for _, c := range []struct{ flaw, invariant, says string }{
		{"none", "", ""},
		{"map", invariant.Deterministic, "iterates over a map"},
		{"clock", invariant.Deterministic, "reads the clock"},
		{"omits", invariant.SnapshotComplete, "out of its snapshot"},
		{"shares", invariant.SnapshotComplete, "shares memory"},
		{"timer", invariant.TimersFire, "overdue"},
		{"output", invariant.ReplayMatches, "seq 70 has the outputs"},
		{"answer", invariant.ReplayMatches, "the answer to"},
		{"judge", invariant.Application, "after seq 70: too many"},
	} {
		b := newBench(nil)
		app := machine.App{New: func() machine.StateMachine { return &flawed{flaw: c.flaw, Counts: map[string]int{}} }}
		replay := invariant.NewReplay(b.fail, b.ledger, app, func(_ *record.Record, state machine.StateMachine) error {
			if c.flaw == "judge" && state.(*flawed).Total == 70 {
				return errors.New("too many")
			}
			return nil
		})
		runner := machine.NewRunner(app.New())
		for seq := 1; seq <= 70 && b.broken == ""; seq++ {
			b.now += 10
			rec := b.input(strconv.Itoa(seq % 3))
			b.send(request(string(rec.Input)))
			if err := runner.Apply(&rec); err != nil {
				t.Fatal(err)
			}
			if c.flaw == "output" && seq == 70 {
				rec.Outputs = nil
			}
			b.applyRecord(rec)
		}
		answer, _ := runner.Query("alice", nil)
		if c.flaw == "answer" {
			answer = []byte("69")
		}
		if b.ledger.Asked("alice", nil)(runner.Seq(), answer); b.broken == "" {
			replay.Finish()
		}
		if b.broken != c.invariant || !strings.Contains(b.sentence, c.says) {
			t.Errorf("%s: got %s: %s", c.flaw, b.broken, b.sentence)
		}
	}
}
