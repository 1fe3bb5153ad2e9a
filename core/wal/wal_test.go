package wal

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/disktest"
	"github.com/sequencer/sequencer/internal/format"
	"github.com/sequencer/sequencer/sim"
)

func worked(t disktest.T, seed uint64) *twin {
	w := newTwin(disktest.New(t, seed), 2560)
	w.work()
	w.Wait(time.Second)
	return w
}

// wantWholeOrDamaged reports whether the damage was noticed.
func wantWholeOrDamaged(m *disktest.Machine, w *twin) bool {
	inspected, inspectErr := inspect(m)
	_, got, err := open(m, w.opts)
	if !equal(inspected, got) || errors.Is(inspectErr, ErrDamaged) != errors.Is(err, ErrDamaged) {
		m.Fatalf("Inspect (%v) and Open (%v) disagree", inspectErr, err)
	}
	if !errors.Is(err, ErrDamaged) && (err != nil || !equal(got, w.now())) {
		m.Fatalf("got other contents, or the error %v", err)
	}
	return err != nil
}

func TestDamageIsNeverTakenForATornTail(t *testing.T) {
	w := worked(t, 1)
	current := w.log.path(w.log.live[len(w.log.live)-1].number)
	w.EveryDamage(37, func(m *disktest.Machine, d disktest.Damage) {
		if !wantWholeOrDamaged(m, w) && d.File == current && !strings.HasPrefix(d.What, "flipping") {
			m.Fatalf("nothing was noticed")
		}
	})
}

func TestLosingTheNewestSegmentsIsNoticed(t *testing.T) {
	w := worked(t, 1)
	files := w.Disk().Files()
	for keep := range len(files) - 1 {
		m := w.Copy()
		for _, name := range files[keep:] {
			m.Must(m.Disk().Remove(name))
		}
		if !wantWholeOrDamaged(m, w) {
			t.Errorf("a log of only %v opened", files[:keep])
		}
	}
}

func TestZeroedSectorBeforeALaterWriteIsDamage(t *testing.T) {
	w := newTwin(disktest.New(t, 1), 8192)
	w.open()
	for range 3 {
		w.append(0, 100)
		w.sync()
	}
	name := w.log.path(1)
	data := w.Contents(name)
	clear(data[2*env.SectorSize : 3*env.SectorSize])
	w.Must(w.Disk().WriteFile(name, data))
	if !wantWholeOrDamaged(w.Copy(), w) {
		t.Error("nothing was noticed")
	}
}

func TestMisdirectedLastWriteIsDamage(t *testing.T) {
	for seed := range uint64(50) {
		w := worked(t, seed)
		remove := w.Disk().Inject(func(sim.DiskOp) sim.Mishap { return sim.Misdirected })
		w.append(0, 10)
		w.sync()
		remove()
		if !wantWholeOrDamaged(w.Copy(), w) {
			t.Errorf("seed %d: nothing was noticed", seed)
		}
	}
}

func TestTwoTornWritesDoNotMakeAWholeOne(t *testing.T) {
	w := newTwin(disktest.New(t, 1), 8192)
	name := "wal/" + segmentName(1)
	w.open()
	// Each write takes sectors 2 and 3, and one of them keeps what it had.
	for _, lost := range []int{2, 3} {
		before := w.Contents(name)
		w.append(0, 700)
		w.sync()
		w.PowerOff()
		after := w.Contents(name)
		copy(after[lost*env.SectorSize:][:env.SectorSize], before[lost*env.SectorSize:])
		w.Must(w.Disk().WriteFile(name, after))
		w.history, w.durable = w.history[:1], 0
		w.Boot()
		if !w.open() {
			t.Fatal("the log did not open")
		}
	}
}

func TestSteadyStateOnlyOverwrites(t *testing.T) {
	w := newTwin(disktest.New(t, 1), 4096)
	w.open()
	cycle := func() {
		for range 50 {
			w.append(0, 600)
			w.sync()
			w.compact(1)
		}
		w.Wait(time.Second)
	}
	cycle()
	ops := w.Disk().LogMutations()
	cycle()
	if i := slices.IndexFunc(*ops, func(op sim.DiskOp) bool { return op.Grows }); i >= 0 || len(w.Disk().Files()) > 4 {
		t.Errorf("operation %d of %v grows, with the files %v", i, *ops, w.Disk().Files())
	}
}

func TestSyncsShareAWrite(t *testing.T) {
	w := newTwin(disktest.New(t, 1), 0)
	w.open()
	w.Wait(time.Second)
	ops, release := w.Disk().LogMutations(), w.Disk().Stall()
	for range 20 {
		w.append(0, 10)
		w.beginSync()
		w.Wait(time.Second)
	}
	release()
	if w.sync(); len(*ops) != 4 {
		t.Errorf("want a write and a sync for the first entry, and again for the rest; got %v", *ops)
	}
}

func TestFullDiskHoldsSyncsUntilThereIsRoom(t *testing.T) {
	w := worked(t, 1)
	free := w.Disk().Fill()
	w.append(0, 50_000)
	w.beginSync()
	if w.Wait(time.Minute); !w.log.Full() || w.durable == len(w.history)-1 {
		t.Fatalf("Full is %v, and the sync did not wait", w.log.Full())
	}
	free()
	if !w.sync() || w.log.Full() {
		t.Fatal("the log did not recover")
	}
}

func TestReadErrorIsTransient(t *testing.T) {
	w := worked(t, 1)
	for _, kind := range []sim.OpKind{sim.OpList, sim.OpOpen, sim.OpSize, sim.OpRead} {
		m := w.Copy()
		remove := m.Disk().FailPath(kind, "wal")
		if _, _, err := open(m, w.opts); !errors.Is(err, env.ErrIO) || errors.Is(err, ErrDamaged) {
			t.Errorf("a failing %s gave %v", kind, err)
		}
		if remove(); wantWholeOrDamaged(m, w) {
			t.Errorf("a failing %s did damage", kind)
		}
	}
}

func TestCrashInCreateLeavesNoEarlierState(t *testing.T) {
	w := worked(t, 1)
	for n, crashed := 1, true; crashed; n++ {
		m := w.Copy()
		disarm := disktest.PowerLoss.Arm(m.Disk(), n)
		m.Await(func(e env.Env, done func()) { Create(e, "wal", w.opts, func(*Log, error) { done() }) })
		crashed = disarm()
		m.Kill()
		m.Boot()
		_, got, err := open(m, w.opts)
		unfinished := crashed && (equal(got, w.now()) || errors.Is(err, ErrDamaged))
		if empty := err == nil && equal(got, Recovered{}); !empty && !unfinished {
			t.Fatalf("a crash at mutation %d left %+v, %v", n, got.State, err)
		}
	}
}

func TestNewerVersionIsRefusedByName(t *testing.T) {
	w := worked(t, 1)
	name, newer := w.log.path(w.log.live[0].number), segmentFormat
	newer.Version++
	data := w.Contents(name)
	copy(data, newer.Wrap([]byte("anything")))
	w.Must(w.Disk().WriteFile(name, data))
	_, _, err := open(w.Copy(), w.opts)
	if !format.IsNewer(err) || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "write-ahead log format version 2") {
		t.Errorf("got %v", err)
	}
}

func FuzzSegment(f *testing.F) {
	w := worked(f, 1)
	f.Add(w.Contents(w.log.path(w.log.live[0].number)))
	f.Add(bytes.Join(emptySegment(3), nil))
	f.Fuzz(func(t *testing.T, file []byte) {
		_, err := Inspect([]string{segmentName(1)}, func(string) []byte { return file })
		if err != nil && !errors.Is(err, ErrDamaged) && !format.IsNewer(err) {
			t.Fatal(err)
		}
	})
}

// FuzzBatch gets past the checksums, to what lies behind them.
func FuzzBatch(f *testing.F) {
	b := batch{state: State{2, 1, 5}, base: Mark{4, 1}, from: 5, entries: []Entry{{5, 2, 0, []byte("x")}, {6, 2, 1, nil}}}
	parts, _ := b.encode(nil)
	f.Add(bytes.Join(parts, nil), uint32(1), uint32(beginsBatch|endsBatch))
	f.Add([]byte{0, 0, 0, 0xff, 0xff, 3, 0, 0}, uint32(0), uint32(endsBatch))
	f.Fuzz(func(t *testing.T, payload []byte, oldest, flags uint32) {
		sectors, _ := encodeWrite(stamp{1, 1, 1, 1}, writeHeader{uint32(len(payload)), oldest, flags}, [][]byte{payload})
		file := bytes.Join(emptySegment(uint32(len(sectors)/env.SectorSize+2)), nil)
		copy(file[env.SectorSize:], sectors)
		got, err := Inspect([]string{segmentName(1)}, func(string) []byte { return file })
		if err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatal(err)
		}
		for i, e := range got.Entries {
			if e.Index != got.Base.Index+uint64(i)+1 {
				t.Fatalf("entry %d after base %d has index %d", i, got.Base.Index, e.Index)
			}
		}
	})
}
