package machine

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/sequencer/sequencer/core/record"
)

// scripted runs a function, and its state is the inputs so far.
type scripted struct {
	apply func(ctx *Context, input []byte)
	seen  []byte
}

func (s *scripted) Apply(ctx *Context, input []byte) {
	s.seen = append(s.seen, input...)
	if s.apply != nil {
		s.apply(ctx, input)
	}
}

func (s *scripted) Query(_ QueryContext, query []byte) ([]byte, error) { return s.seen[query[0]:], nil }

func (s *scripted) Snapshot() func(io.Writer) error {
	seen := slices.Clone(s.seen)
	return func(w io.Writer) error { _, err := w.Write(seen); return err }
}

func (s *scripted) Restore(r io.Reader) (err error) {
	s.seen, err = io.ReadAll(r)
	return err
}

func applied(t testing.TB, apply func(*Context, []byte)) (*Runner, record.Record) {
	r, rec := NewRunner(&scripted{apply: apply}), record.Record{Kind: record.KindInput, Time: 1, Input: []byte("in ")}
	if err := r.Apply(&rec); err != nil {
		t.Fatal(err)
	}
	return r, rec
}

func setTimers(ctx *Context, _ []byte) {
	if ctx.Kind() == record.KindInput {
		ctx.SetTimer(3, 10, []byte("b"))
		ctx.SetTimer(1, 5, []byte("replaced"))
		ctx.SetTimer(2, 10, []byte("a"))
		ctx.SetTimer(1, 20, []byte("c"))
		ctx.SetTimer(4, 1, []byte("cancelled"))
		ctx.CancelTimer(4)
	}
}

func fireAll(t *testing.T, r *Runner) string {
	for at, set := r.NextTimer(); set; at, set = r.NextTimer() {
		if err := r.Apply(&record.Record{Kind: record.KindTimer, Time: at}); err != nil {
			t.Fatal(err)
		}
	}
	seen, _ := r.Query("", []byte{0})
	return string(seen)
}

func TestTimersFireInOrderAlsoAfterASnapshot(t *testing.T) {
	r, _ := applied(t, setTimers)
	write := r.Snapshot()
	if got := fireAll(t, r); got != "in abc" {
		t.Errorf("got %q", got)
	}
	var image bytes.Buffer
	restored := NewRunner(new(scripted))
	if err := errors.Join(write(&image), restored.Restore(&image)); err != nil || restored.Seq() != 1 || restored.Time() != 1 {
		t.Fatalf("restored to seq %d at %d: %v", restored.Seq(), restored.Time(), err)
	}
	if got := fireAll(t, restored); got != "in abc" {
		t.Errorf("after a restore, got %q", got)
	}
}

func TestATimerThatIsNotDueIsAnError(t *testing.T) {
	r, _ := applied(t, setTimers)
	if err := r.Apply(&record.Record{Kind: record.KindTimer, Time: 9}); err == nil {
		t.Error("it fired")
	}
}

func TestOutputsAreCopiedAndBounded(t *testing.T) {
	_, rec := applied(t, func(ctx *Context, _ []byte) {
		buffer := []byte("one")
		ctx.Reply(buffer)
		copy(buffer, "two")
		ctx.Emit(buffer)
		ctx.Emit(make([]byte, ctx.Room()+1))
		ctx.Emit(nil)
	})
	if o := rec.Outputs; len(o) != 2 || string(o[0].Data) != "one" || !o[0].Reply || string(o[1].Data) != "two" || o[1].Reply || !rec.Overflow {
		t.Errorf("got %d outputs, overflow %v", len(o), rec.Overflow)
	}
}

func TestPanicsAreErrors(t *testing.T) {
	r := NewRunner(&scripted{apply: func(*Context, []byte) { panic("boom") }})
	if _, err := r.Query("", nil); err == nil || !strings.Contains(err.Error(), "panicked") {
		t.Errorf("the query gave %v", err)
	}
	if p, ok := errors.AsType[*PanicError](r.Apply(&record.Record{Kind: record.KindInput})); !ok || p.Seq != 1 || p.Cause != "boom" {
		t.Errorf("the input gave %+v", p)
	}
}

func FuzzRestore(f *testing.F) {
	r, _ := applied(f, setTimers)
	var image bytes.Buffer
	if err := r.Snapshot()(&image); err != nil {
		f.Fatal(err)
	}
	f.Add(image.Bytes())
	f.Add(bytes.Repeat([]byte{0xff}, 60))
	f.Fuzz(func(t *testing.T, image []byte) {
		r := NewRunner(new(scripted))
		if r.Restore(bytes.NewReader(image)) != nil {
			return
		}
		var again bytes.Buffer
		if err := r.Snapshot()(&again); err != nil || again.Len() > len(image) {
			t.Errorf("%d bytes came back as %d, %v", len(image), again.Len(), err)
		}
	})
}
