package datadir_test

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/datadir"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/examples/log"
	"github.com/sequencer/sequencer/internal/disktest"
)

func TestReplayReproducesTheJournal(t *testing.T) {
	for _, trimmed := range []bool{false, true} {
		c := busy(t, 1, 1, trimmed)
		disk := c.nodes[0].Disk()
		o := run(c.Machine, disk, replay(apps()))
		if o.err != nil || o.Last != 30 || (o.First > 1) != trimmed || (o.Snapshot > 0) != trimmed {
			t.Fatalf("trimmed %v: got %+v", trimmed, o)
		}
		if !bytes.Equal(scan(c.Machine, o.disk, 0, 0), scan(c.Machine, disk, 0, 0)) {
			t.Errorf("trimmed %v: the journal that was written differs", trimmed)
		}
	}
}

func TestAnEmptyJournalReplaysAndRestores(t *testing.T) {
	c := newCluster(disktest.New(t, 1), "old", 1, nil)
	c.Wait(time.Second)
	if o := run(c.Machine, c.nodes[0].Disk(), replay(apps())); o.err != nil || o.Last != 0 {
		t.Errorf("got %+v", o)
	}
	restored := run(c.Machine, run(c.Machine, nil, backup(c)).disk, restore("new", 0))
	c.Must(restored.err)
	newCluster(c.Machine, "new", 3, restored.disk).wantNext(1)
}

// altered is a counter that does something else at seq 25.
type altered struct {
	machine.StateMachine
	instead func(ctx *machine.Context)
}

func (a altered) Apply(ctx *machine.Context, input []byte) {
	if ctx.Seq() == 25 {
		a.instead(ctx)
		return
	}
	a.StateMachine.Apply(ctx, input)
}

func TestReplayShowsTheFirstDivergence(t *testing.T) {
	c, answer := busy(t, 1, 1, false), []byte(`{"seq":25,"total":25}`)
	for want, instead := range map[string]func(*machine.Context){
		`seq 25: around byte 19, output 1 is "{\"seq\":25,\"total\":25}" in the journal and "{\"seq\":25,\"total\":26}"`: func(ctx *machine.Context) {
			ctx.Reply([]byte(`{"seq":25,"total":26}`))
		},
		"seq 25: output 1 is a reply in only one":           func(ctx *machine.Context) { ctx.Emit(answer) },
		"seq 25: the journal has 1 outputs, and the replay": func(*machine.Context) {},
		"panicked on the input at seq 25: boom":             func(*machine.Context) { panic("boom") },
	} {
		app := counter.App()
		app.New = func() machine.StateMachine { return altered{counter.App().New(), instead} }
		o := run(c.Machine, c.nodes[0].Disk(), replay([]machine.App{app}))
		o.wantError(t, want)
		if d, ok := errors.AsType[*datadir.Divergence](o.err); ok && !bytes.Equal(record.Frame(scan(c.Machine, o.disk, 25, 0)).Raw(), d.Replayed.Append(nil)) {
			t.Errorf("%v: the written journal does not end with that record", d)
		}
	}
}

func TestReplayRefusesWhatItCannotJudge(t *testing.T) {
	c := busy(t, 1, 1, true)
	disk := c.nodes[0].Disk()
	run(c.Machine, disk, replay([]machine.App{log.App()})).wantError(t, `the journal is that of "counter"`)
	c.Must(disk.FlipBit("snapshot/current", 300))
	run(c.Machine, disk, replay(apps())).wantError(t, "no state is known to start from: snapshot is damaged")
	c.Must(c.Disk().WriteFile("notes.txt", nil))
	run(c.Machine, c.Disk(), replay(apps())).wantError(t, `it has no journal/, only ["notes.txt"]`)
}

func TestScanTakesARange(t *testing.T) {
	c := busy(t, 1, 1, false)
	all := scan(c.Machine, c.nodes[0].Disk(), 0, 0)
	for _, r := range []struct{ from, limit, last uint64 }{{1, 1, 1}, {5, 20, 24}, {29, 1<<64 - 1, 30}, {31, 5, 30}, {1<<64 - 1, 2, 30}} {
		_, want, _ := all.Cut(r.from - 1)
		if want, _, _ = want.Cut(r.last); !bytes.Equal(scan(c.Machine, c.nodes[0].Disk(), r.from, r.limit), want) {
			t.Errorf("%+v gave other records", r)
		}
	}
}

func BenchmarkReplayer(b *testing.B) {
	const perPage = 8192
	app := log.App()
	runner, replayer := machine.NewRunner(app.New()), datadir.NewReplayer(app)
	var at record.Position
	var page record.Frames
	for b.Loop() {
		b.StopTimer()
		page = page[:0]
		for range perPage {
			r := record.Record{Kind: record.KindInput, Client: "bench", Input: make([]byte, 128)}
			if err := runner.Apply(&r); err != nil {
				b.Fatal(err)
			}
			page, at = page.Append(at, &r)
		}
		b.StartTimer()
		if _, err := replayer.Apply(page); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(at.Seq)/b.Elapsed().Seconds(), "records/s")
}
