package journal

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/disktest"
	"github.com/sequencer/sequencer/internal/format"
	"github.com/sequencer/sequencer/sim"
)

// filled returns a synced journal of a whole history.
func filled(t disktest.T, records int, o Options) *twin {
	w := newTwin(disktest.New(t, 1), newHistory(records), o)
	w.open()
	w.append(records)
	w.sync()
	return w
}

// on returns a twin for a copy of the disk, not yet open.
func (w *twin) on(m *disktest.Machine) *twin {
	other := newTwin(m, w.history, w.opts)
	other.first, other.last, other.durable = w.first, w.last, w.durable
	return other
}

func (w *twin) repair(frames record.Frames) (err error) {
	w.Await(func(_ env.Env, done func()) {
		w.journal.Repair(frames, func(failed error) { err = failed; done() })
	})
	return err
}

func (w *twin) files(suffix string) []string {
	return slices.DeleteFunc(w.Disk().Files(), func(name string) bool { return !strings.HasSuffix(name, suffix) })
}

func TestScrubFindsAnyDamageAndRepairMendsIt(t *testing.T) {
	o := tiny()
	o.ScrubInterval = time.Second
	original := filled(t, 30, o)
	original.EveryDamage(23, func(m *disktest.Machine, d disktest.Damage) {
		w := original.on(m)
		w.Must(w.tryOpen())
		if w.last = w.journal.Last().Seq; w.last < original.last && d.What != "removing" {
			w.Fatalf("the journal lost the synced records after %d", w.last)
		}
		w.append(len(w.history))
		for range 100 {
			if w.Wait(o.ScrubInterval / 4); len(w.damaged) > 0 {
				seq := w.damaged[len(w.damaged)-1]
				w.damaged = nil
				w.Must(w.repair(w.frames(seq, min(seq+2, w.last))))
			}
		}
		w.sync()
		w.PowerOff()
		w.Boot()
		if !w.open() || w.last != original.last {
			w.Fatalf("the journal ends at %d", w.last)
		}
	})
}

func TestDamageIsNeverServed(t *testing.T) {
	original := filled(t, 30, tiny())
	original.EveryDamage(29, func(m *disktest.Machine, d disktest.Damage) {
		w := original.on(m)
		f := w.newFollower()
		f.Boot()
		reach := func(m *disktest.Machine, read readFunc) (seq uint64, err error) {
			for seq = 1; seq <= w.last; {
				next, err := w.readWith(m, read, seq, 1<<20)
				if next == seq {
					return seq, err
				}
				seq = next
			}
			return seq, nil
		}
		seq, err := reach(f.Machine, f.reader.Read)
		if damage, ok := errors.AsType[*DamageError](err); seq <= w.last && (!ok || damage.Seq != seq) {
			w.Fatalf("a Reader stopped at %d with %v", seq, err)
		}
		w.Must(w.tryOpen())
		w.last = w.journal.Last().Seq
		if seq, err := reach(m, w.journal.Read); seq <= w.last && (!errors.Is(err, ErrDamaged) || !slices.Equal(w.damaged, []uint64{seq})) {
			w.Fatalf("reads stopped at %d with %v, and reported %v", seq, err, w.damaged)
		}
	})
}

func TestRepairRefusesAnotherHistory(t *testing.T) {
	w := filled(t, 30, tiny())
	other, _ := record.Frames(nil).Append(record.Position{Seq: 2, Hash: 7}, &record.Record{Seq: 3, Kind: record.KindInput})
	if err := w.repair(other); !errors.Is(err, record.ErrNotNext) {
		t.Errorf("got %v", err)
	}
	w.readAll()
}

func TestScrubRebuildsIndexes(t *testing.T) {
	o := tiny()
	o.ScrubInterval = time.Second
	original := filled(t, 30, o)
	w, indexes := original.on(original.Copy()), original.files(indexSuffix)
	for _, name := range indexes {
		w.Must(w.Disk().Remove(name))
	}
	w.open()
	if w.Wait(time.Minute); !slices.Equal(w.files(indexSuffix), indexes) {
		t.Errorf("got %v, want %v", w.files(indexSuffix), indexes)
	}
}

func TestOpenAndReadCostDoesNotGrow(t *testing.T) {
	bytesRead := func(records int) (total int) {
		original := filled(t, records, Options{SegmentBytes: 256 << 10, ScrubInterval: time.Hour})
		w := original.on(original.Copy())
		w.Disk().OnOp(func(op sim.DiskOp) {
			if op.Kind == sim.OpRead {
				total += op.Length
			}
		})
		w.Must(w.tryOpen())
		w.read(w.last/2, 1)
		return total
	}
	for _, records := range []int{3000, 30_000} {
		if total := bytesRead(records); total > 2*maxStride {
			t.Errorf("with %d records, %d bytes were read", records, total)
		}
	}
}

func TestIndexesInMemoryAreBounded(t *testing.T) {
	w := filled(t, 3*maxIndexes, Options{SegmentBytes: 1, CacheBytes: 1})
	w.readAll()
	if n := len(slices.DeleteFunc(slices.Clone(w.journal.store.segments), func(s *segment) bool { return s.index == nil })); n > maxIndexes+1 {
		t.Errorf("%d indexes are in memory", n)
	}
}

func TestTrimFreesAFullDisk(t *testing.T) {
	w := filled(t, 30, tiny())
	w.history = newHistory(40)
	free, before := w.Disk().Fill(), len(w.Disk().Files())
	w.append(10)
	if w.Wait(time.Second); !w.journal.Full() || w.journal.Backlog() == 0 {
		t.Fatal("the journal does not say that it is full")
	}
	w.readAll()
	w.trim(25)
	if w.Wait(time.Second); len(w.Disk().Files()) >= before {
		t.Fatal("nothing was removed")
	}
	if _, err := w.readWith(w.Machine, w.journal.Read, 1, 1); !errors.Is(err, ErrTrimmed) {
		t.Errorf("a read of seq 1 gave %v", err)
	}
	free()
	if w.sync(); w.journal.Full() || w.journal.Backlog() != 0 {
		t.Error("the journal did not recover")
	}
}

func TestReadErrorIsTransient(t *testing.T) {
	w := filled(t, 30, tiny())
	for _, kind := range []sim.OpKind{sim.OpOpen, sim.OpSize, sim.OpRead} {
		remove := w.Disk().FailPath(kind, "journal")
		_, err := w.readWith(w.Machine, w.journal.Read, 1, 1)
		if remove(); !errors.Is(err, env.ErrIO) || len(w.damaged) > 0 {
			t.Errorf("a failing %s gave %v, and damage at %v", kind, err, w.damaged)
		}
		other := w.on(w.Copy())
		remove = other.Disk().FailPath(kind, "journal")
		if err := other.tryOpen(); !errors.Is(err, env.ErrIO) {
			t.Errorf("with a failing %s, Open gave %v", kind, err)
		}
		remove()
		other.open()
	}
	w.readAll()
}

func TestExtent(t *testing.T) {
	w := filled(t, 30, tiny())
	w.trim(10)
	w.sync()
	name := slices.Max(w.files(segmentSuffix))
	w.Must(w.Disk().WriteFile(name, append(w.Contents(name), "torn"...)))
	w.Await(func(e env.Env, done func()) {
		NewReader(e.Disk(), "journal").Extent(func(got Extent, err error) {
			if want := (Extent{First: w.first, Last: 30, Unfinished: 4}); got != want || err != nil {
				t.Errorf("got %+v, %v; want %+v", got, err, want)
			}
			done()
		})
	})
}

func TestNewerVersionIsRefusedByName(t *testing.T) {
	original := filled(t, 30, tiny())
	for suffix, newer := range map[string]format.Format{segmentSuffix: segmentFormat, indexSuffix: indexFormat} {
		newer.Version++
		w := original.on(original.Copy())
		name, contents := slices.Max(w.files(suffix)), newer.Wrap([]byte("anything at all"))
		w.Must(w.Disk().WriteFile(name, contents))
		err := w.tryOpen()
		if !format.IsNewer(err) || !strings.Contains(err.Error(), newer.Name+" format version 2") || !bytes.Equal(w.Contents(name), contents) {
			t.Errorf("%s: got %v, or the file was changed", name, err)
		}
	}
}

// FuzzFiles opens and reads a journal of one segment, whose index gets past its
// checksum.
func FuzzFiles(f *testing.F) {
	seed := filled(f, 5, tiny())
	segment, index := seed.files(segmentSuffix)[0], seed.files(indexSuffix)[0]
	payload, _ := indexFormat.Unwrap(seed.Contents(index), ErrDamaged)
	f.Add(seed.Contents(segment), payload)
	f.Add(seed.Contents(segment)[:70], []byte{})
	f.Fuzz(func(t *testing.T, segmentFile, indexPayload []byte) {
		for frame := range SegmentFrames(segmentFile).All() {
			if _, err := record.ParseFrame(frame); err != nil {
				t.Fatal(err)
			}
		}
		w := newTwin(disktest.New(t, 1), nil, tiny())
		w.Must(w.Disk().WriteFile(segment, segmentFile))
		w.Must(w.Disk().WriteFile(index, indexFormat.Wrap(indexPayload)))
		if w.tryOpen() != nil {
			return
		}
		w.Await(func(_ env.Env, done func()) {
			w.journal.Read(w.journal.Last().Seq, 100, func(frames record.Frames, err error) {
				if _, bad := record.ParseFrame(frames); err == nil && bad != nil {
					t.Error(bad)
				}
				done()
			})
		})
	})
}
