package wal

import (
	"bytes"
	"errors"
	"path"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/disktest"
	"github.com/sequencer/sequencer/internal/seeded"
)

// twin does everything to a log and to its model, which is a list of the
// contents that the log has had.
type twin struct {
	*disktest.Machine
	opts    Options
	log     *Log
	history []Recovered
	durable int // the oldest of them that may be recovered, or -1 before Create is done
	serial  byte
}

func newTwin(m *disktest.Machine, segmentBytes int) *twin {
	return &twin{Machine: m, opts: Options{SegmentBytes: segmentBytes}, history: []Recovered{{}}, durable: -1}
}

func (w *twin) now() Recovered { return w.history[len(w.history)-1] }

func (w *twin) last() uint64 { return w.now().Base.Index + uint64(len(w.now().Entries)) }

func equal(a, b Recovered) bool {
	return a.State == b.State && a.Base == b.Base && slices.EqualFunc(a.Entries, b.Entries, func(x, y Entry) bool {
		return x.Index == y.Index && x.Term == y.Term && x.Type == y.Type && bytes.Equal(x.Data, y.Data)
	})
}

func open(m *disktest.Machine, o Options) (l *Log, got Recovered, err error) {
	m.Await(func(e env.Env, done func()) {
		Open(e, "wal", o, func(opened *Log, r Recovered, failed error) { l, got, err = opened, r, failed; done() })
	})
	return l, got, err
}

// open reports whether the log is open. If not, the process is down.
func (w *twin) open() bool {
	l, got, err := open(w.Machine, w.opts)
	if errors.Is(err, ErrDamaged) && w.durable < 0 {
		err = nil
		w.Await(func(e env.Env, done func()) {
			Create(e, "wal", w.opts, func(made *Log, failed error) { l, err = made, failed; done() })
		})
	}
	if errors.Is(err, ErrDamaged) {
		w.Fatalf("a crash was taken for damage: %v", err)
	}
	if w.log = l; l == nil {
		w.Kill()
		return false
	}
	if !slices.ContainsFunc(w.history[max(w.durable, 0):], func(r Recovered) bool { return equal(r, got) }) {
		w.Fatalf("recovered %+v after %+v with %d entries, which the log has not held since its last sync", got.State, got.Base, len(got.Entries))
	}
	w.history, w.durable = []Recovered{got}, 0
	return true
}

// append drops some entries, and adds one of each size.
func (w *twin) append(drop int, sizes ...int) {
	w.Call(func() {
		next := w.now()
		next.State.Commit++
		if drop = min(drop, len(next.Entries)); len(sizes) == 0 {
			drop = 0
		} else if drop > 0 || next.State.Term == 0 {
			next.State.Term++
			next.State.Vote++
		}
		kept := len(next.Entries) - drop
		next.Entries = slices.Clone(next.Entries[:kept])
		for _, size := range sizes {
			w.serial++
			index := next.Base.Index + uint64(len(next.Entries)) + 1
			next.Entries = append(next.Entries, Entry{index, next.State.Term, w.serial % 3, bytes.Repeat([]byte{w.serial}, size)})
		}
		w.history = append(w.history, next)
		w.log.Append(next.State, next.Entries[kept:])
	})
}

func (w *twin) compact(count int) {
	w.Call(func() {
		next := w.now()
		w.log.Compact(next.Base.Index + uint64(count))
		if count = min(count, len(next.Entries)); count > 0 {
			next.Base, next.Entries = Mark{next.Entries[count-1].Index, next.Entries[count-1].Term}, next.Entries[count:]
		}
		w.history = append(w.history, next)
	})
}

func (w *twin) reset(index uint64) {
	w.Call(func() {
		next := Recovered{State: w.now().State}
		next.State.Term++
		next.Base = Mark{index, next.State.Term}
		w.history = append(w.history, next)
		w.log.Reset(next.State, next.Base)
	})
}

func (w *twin) beginSync() {
	w.Call(func() {
		covered := len(w.history) - 1
		w.log.Sync(func() {
			if covered < w.durable {
				w.Fatalf("syncs were answered out of order")
			}
			w.durable = covered
		})
	})
}

func (w *twin) sync() bool {
	w.beginSync()
	w.Until(func() bool { return !w.Up() || w.durable == len(w.history)-1 })
	return w.Up()
}

// work crosses rolls, a batch that spans segments, recycling and a reset.
func (w *twin) work() {
	if !w.open() {
		return
	}
	for round := range 4 {
		w.append(0, 700, 0, 10)
		w.beginSync()
		w.append(round%2*2, 100+1000*round)
		w.sync()
		w.compact(3)
		if round == 2 {
			w.reset(w.last() + 5)
		}
	}
	w.sync()
}

func TestCrashAfterEveryMutation(t *testing.T) {
	mutations := disktest.EveryCrash(t, func(m *disktest.Machine) disktest.Subject {
		w := newTwin(m, 2560)
		return disktest.Subject{Work: w.work, Recover: func() bool {
			if !w.open() {
				return false
			}
			w.append(0, 900)
			return w.sync()
		}}
	})
	if mutations < 50 {
		t.Errorf("the workload made only %d mutations", mutations)
	}
}

func TestModel(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		m := disktest.New(t, rapid.Uint64().Draw(t, "seed"))
		w := newTwin(m, rapid.IntRange(1024, 8192).Draw(t, "segment"))
		small := func(t *rapid.T, name string) int { return rapid.IntRange(0, 6).Draw(t, name) }
		appendSome := func(t *rapid.T) {
			w.append(small(t, "drop")/3, rapid.SliceOfN(rapid.IntRange(0, 3000), 0, 3).Draw(t, "sizes")...)
		}
		t.Repeat(map[string]func(*rapid.T){
			"": func(*rapid.T) {
				for w.log == nil || !w.Up() {
					w.Boot()
					w.open()
				}
			},
			"append":          appendSome,
			"append and sync": func(t *rapid.T) { appendSome(t); w.beginSync() },
			"compact":         func(t *rapid.T) { w.compact(small(t, "count")) },
			"reset":           func(t *rapid.T) { w.reset(w.now().Base.Index + uint64(small(t, "ahead"))) },
			"sync":            func(*rapid.T) { w.sync() },
			"power off":       func(*rapid.T) { w.PowerOff() },
			"crash soon": func(t *rapid.T) {
				rapid.SampledFrom(disktest.Crashes()).Draw(t, "crash").Arm(w.Disk(), 1+small(t, "after"))
			},
			"fill the disk": func(t *rapid.T) {
				defer w.Disk().Fill()()
				appendSome(t)
				w.beginSync()
				w.Wait(time.Second)
			},
		})
	})
}

func inspect(m *disktest.Machine) (Recovered, error) {
	var names []string
	for _, name := range m.Disk().Files() {
		names = append(names, path.Base(name))
	}
	return Inspect(names, func(name string) []byte { return m.Contents("wal/" + name) })
}
