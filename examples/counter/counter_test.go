package counter_test

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/examples/counter"
)

func apply(t testing.TB, r *machine.Runner, input []byte) (*record.Record, counter.Answer) {
	t.Helper()
	rec := &record.Record{Kind: record.KindInput, Input: input}
	if err := r.Apply(rec); err != nil {
		t.Fatal(err)
	}
	var answer counter.Answer
	if err := json.Unmarshal(rec.Replies()[0], &answer); err != nil {
		t.Fatal(err)
	}
	return rec, answer
}

func TestReplyAndBroadcastAreTheSameBytes(t *testing.T) {
	app := counter.App()
	input, err := app.Input.DecodeInput([]byte("\xef\xbb\xbf{ \"delta\": 5 }\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	rec, _ := apply(t, machine.NewRunner(app.New()), input)
	reply, err := app.Input.EncodeReply(rec.Seq, rec.Replies())
	if want := `{"seq":1,"total":5}`; err != nil || string(reply) != want {
		t.Fatalf("got %s, %v, want %s", reply, err, want)
	}
	var sent []machine.Message
	app.Output.Route(rec, func(m machine.Message) { sent = append(sent, m) })
	if len(sent) != 1 || sent[0].Topic != counter.Topic || !bytes.Equal(sent[0].Body, reply) {
		t.Errorf("broadcast %q, replied %s", sent, reply)
	}
}

func TestOverflowLeavesTheTotal(t *testing.T) {
	for _, c := range [][2]int64{{math.MaxInt64, 1}, {math.MinInt64, -1}, {-1, math.MinInt64}} {
		r := machine.NewRunner(counter.App().New())
		apply(t, r, counter.Input(c[0]))
		if _, got := apply(t, r, counter.Input(c[1])); got.Total != c[0] || got.Error == "" {
			t.Errorf("%d + %d: got %+v", c[0], c[1], got)
		}
	}
}

func TestBadBodiesNameTheCause(t *testing.T) {
	for _, c := range [][2]string{{``, "empty"}, {`{}`, "missing"}, {`null`, "missing"}, {`{"delta":"5"}`, "whole number"}, {`{"detla":5}`, "detla"}} {
		if _, err := counter.App().Input.DecodeInput([]byte(c[0])); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%q: got %v, want %q", c[0], err, c[1])
		}
	}
}

func TestSnapshotKeepsTheTotalOfItsMoment(t *testing.T) {
	r, restored := machine.NewRunner(counter.App().New()), machine.NewRunner(counter.App().New())
	apply(t, r, counter.Input(-7))
	write := r.Snapshot()
	apply(t, r, counter.Input(1))
	var image bytes.Buffer
	if err := write(&image); err != nil {
		t.Fatal(err)
	}
	if err := restored.Restore(&image); err != nil {
		t.Fatal(err)
	}
	if got, _ := restored.Query("", nil); string(got) != `{"seq":1,"total":-7}` {
		t.Errorf("got %s", got)
	}
}

func FuzzBody(f *testing.F) {
	for _, seed := range []string{`{"delta":5}`, `{"delta":-9223372036854775808}`, `{"delta":}`, ``} {
		f.Add([]byte(seed))
	}
	app := counter.App()
	f.Fuzz(func(t *testing.T, body []byte) {
		if input, err := app.Input.DecodeInput(body); err == nil && app.Check(input) != nil {
			t.Errorf("%q decodes to %q, which is refused", body, input)
		}
		_, answer := apply(t, machine.NewRunner(app.New()), body)
		if refused := app.Check(body) != nil; refused != (answer.Error != "") || refused && answer.Total != 0 {
			t.Errorf("%q: refused is %v, but the answer is %+v", body, refused, answer)
		}
	})
}
