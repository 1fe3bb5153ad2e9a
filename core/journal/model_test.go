package journal

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/disktest"
	"github.com/sequencer/sequencer/internal/seeded"
	"github.com/sequencer/sequencer/sim"
)

// history is the records that every replica agrees on, from seq 1.
type history []record.Frame

func newHistory(records int) (h history) {
	var at record.Position
	for seq := range uint64(records) {
		var frame record.Frames
		size := []int{3, 40, 0, 150, 17, 700, 60}[seq%7]
		frame, at = frame.Append(at, &record.Record{Seq: seq + 1, Kind: record.KindInput, Input: bytes.Repeat([]byte{byte(seq)}, size)})
		h = append(h, record.Frame(frame))
	}
	return h
}

func (h history) frames(from, through uint64) (frames record.Frames) {
	for _, f := range h[from-1 : through] {
		frames = append(frames, f...)
	}
	return frames
}

// twin does everything to a journal and to its model: which part of the history
// the journal must have, and which it may.
type twin struct {
	*disktest.Machine
	history
	opts    Options
	journal *Journal
	damaged []uint64

	first, last uint64 // First may not pass the one, and Last is the other
	durable     uint64 // Last may not fall below this
	restarting  bool   // any part of the old records may be left
}

func newTwin(m *disktest.Machine, h history, o Options) *twin {
	w := &twin{Machine: m, history: h, opts: o, first: 1}
	w.opts.Damaged = func(seq uint64) { w.damaged = append(w.damaged, seq) }
	return w
}

func (w *twin) tryOpen() (err error) {
	w.journal = nil
	w.Await(func(e env.Env, done func()) {
		Open(e, "journal", w.opts, func(j *Journal, failed error) { w.journal, err = j, failed; done() })
	})
	return err
}

// open reports whether the journal is open. If not, the process is down.
func (w *twin) open() bool {
	if _ = w.tryOpen(); w.journal == nil {
		w.Kill()
		return false
	}
	j := w.journal
	if w.restarting {
		return w.restart(w.first - 1)
	}
	if j.First() > w.first || j.Last().Seq < w.durable || j.Last().Seq > w.last {
		w.Fatalf("opened with %d to %d; want %d to between %d and %d", j.First(), j.Last().Seq, w.first, w.durable, w.last)
	}
	if w.last = j.Last().Seq; w.last >= j.First() && j.Last() != w.history[w.last-1].Position() {
		w.Fatalf("opened with the wrong hash")
	}
	w.durable, w.first = w.last, j.First()
	w.readAll()
	return w.Up()
}

func (w *twin) append(count int) {
	w.Call(func() {
		if through := min(w.last+uint64(count), uint64(len(w.history))); through > w.last {
			w.journal.Append(w.frames(w.last+1, through), w.history[through-1].Position())
			w.last = through
		}
	})
}

func (w *twin) sync() bool {
	return w.Await(func(_ env.Env, done func()) {
		w.journal.Sync(func() { w.durable = w.last; done() })
	})
}

func (w *twin) trim(before uint64) {
	w.Call(func() {
		w.journal.Trim(before)
		if w.journal.First() > max(w.first, before) {
			w.Fatalf("Trim(%d) made First %d", before, w.journal.First())
		}
		w.first = w.journal.First()
	})
}

func (w *twin) restart(after uint64) bool {
	return w.Await(func(_ env.Env, done func()) {
		w.restarting, w.first, w.last, w.durable = true, after+1, after, after
		w.journal.Restart(after, func() { w.restarting = false; done() })
	})
}

type readFunc func(from uint64, maxBytes int, done func(record.Frames, error))

// readWith checks whatever is served, and returns the seq after it.
func (w *twin) readWith(m *disktest.Machine, read readFunc, from uint64, maxBytes int) (next uint64, err error) {
	var frames record.Frames
	m.Await(func(_ env.Env, done func()) {
		read(from, maxBytes, func(got record.Frames, failed error) { frames, err = got, failed; done() })
	})
	next = from
	for range frames.All() {
		next++
	}
	if next > from && !bytes.Equal(frames, w.frames(from, next-1)) || next > from+1 && len(frames) > maxBytes {
		w.Fatalf("a read of %d bytes from %d gave wrong bytes, or too many (%d)", maxBytes, from, len(frames))
	}
	return next, err
}

func (w *twin) read(from uint64, maxBytes int) (next uint64) {
	next, err := w.readWith(w.Machine, w.journal.Read, from, maxBytes)
	if w.Up() && (err != nil || next == from || next > w.last+1) {
		w.Fatalf("a read from %d of %d went up to %d: %v", from, w.last, next, err)
	}
	return next
}

func (w *twin) readAll() {
	for seq := w.first; seq <= w.last && w.Up(); {
		seq = w.read(seq, 2000)
	}
}

func tiny() Options { return Options{SegmentBytes: 1000, CacheBytes: 500, ScrubInterval: time.Hour} }

// work crosses rolls, a trim and a restart.
func (w *twin) work() {
	if !w.open() {
		return
	}
	for round := range 5 {
		w.append(3)
		w.Wait(10 * time.Millisecond)
		w.append(4)
		w.sync()
		switch round {
		case 1:
			w.trim(w.last - 2)
		case 2:
			w.restart(w.last + 3)
		}
	}
}

func TestCrashAfterEveryMutation(t *testing.T) {
	h := newHistory(60)
	mutations := disktest.EveryCrash(t, func(m *disktest.Machine) disktest.Subject {
		w := newTwin(m, h, tiny())
		return disktest.Subject{Work: w.work, Recover: func() bool {
			if !w.open() {
				return false
			}
			w.append(2)
			return w.sync()
		}}
	})
	if mutations < 50 {
		t.Errorf("the workload made only %d mutations", mutations)
	}
}

// follower is a Reader in another process on the same machine.
type follower struct {
	*disktest.Machine
	reader *Reader
	next   uint64
}

func (w *twin) newFollower() *follower {
	f := &follower{Machine: &disktest.Machine{T: w.T, World: w.World}, next: 1}
	f.Process = w.World.Add("follower", func(e env.Env) { f.reader = NewReader(e.Disk(), "journal") }, sim.OnMachine(w.Name()))
	return f
}

// follow reads on until the Reader has no more.
func (w *twin) follow(f *follower) {
	f.Boot()
	for f.Up() {
		next, err := w.readWith(f.Machine, f.reader.Read, f.next, 900)
		switch {
		case errors.Is(err, ErrTrimmed) && f.next < w.first:
			f.next = w.first
		case err != nil:
			w.Fatalf("following from %d: %v", f.next, err)
		case next > f.next:
			f.next = next
		case f.Up() && f.next <= w.durable:
			w.Fatalf("the reader is stuck at %d, and %d are synced", f.next, w.durable)
		default:
			return
		}
	}
}

func TestModel(t *testing.T) {
	h := newHistory(2000)
	seeded.Check(t, func(t *rapid.T) {
		w := newTwin(disktest.New(t, rapid.Uint64().Draw(t, "seed")), h, Options{
			SegmentBytes:  rapid.IntRange(1, 6000).Draw(t, "segment"),
			CacheBytes:    rapid.IntRange(1, 3000).Draw(t, "cache"),
			ScrubInterval: 20 * time.Millisecond,
		})
		f := w.newFollower()
		upTo := func(t *rapid.T, n int) int { return rapid.IntRange(1, n).Draw(t, "n") }
		someSeq := func(t *rapid.T) uint64 { return rapid.Uint64Range(w.first, max(w.first, w.last)).Draw(t, "seq") }
		t.Repeat(map[string]func(*rapid.T){
			"": func(t *rapid.T) {
				for w.journal == nil || !w.Up() {
					w.Boot()
					w.open()
				}
				if len(w.damaged) > 0 {
					t.Fatalf("damage was reported at %v", w.damaged)
				}
			},
			"append": func(t *rapid.T) { w.append(upTo(t, 20)) },
			"write":  func(t *rapid.T) { w.append(upTo(t, 20)); w.Wait(time.Duration(upTo(t, 30)) * time.Millisecond) },
			"sync":   func(*rapid.T) { w.sync() },
			"read": func(t *rapid.T) {
				if from := someSeq(t); from <= w.last {
					w.read(from, upTo(t, 3000))
				}
			},
			"follow":    func(*rapid.T) { w.follow(f) },
			"trim":      func(t *rapid.T) { w.trim(someSeq(t)) },
			"restart":   func(t *rapid.T) { w.restart(someSeq(t) + uint64(upTo(t, 5)) - 1) },
			"kill":      func(*rapid.T) { w.Kill() },
			"power off": func(*rapid.T) { w.PowerOff() },
			"crash soon": func(t *rapid.T) {
				rapid.SampledFrom(disktest.Crashes()).Draw(t, "crash").Arm(w.Disk(), upTo(t, 10))
			},
			"fill the disk": func(t *rapid.T) {
				defer w.Disk().Fill()()
				w.append(upTo(t, 20))
				w.Wait(time.Second)
			},
		})
	})
}
