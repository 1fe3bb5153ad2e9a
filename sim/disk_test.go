package sim_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/sim"
)

// replace swaps a file's contents the careful way, and ignores errors.
func replace(d env.Disk, name, text string, syncFile bool, done func()) {
	d.Open("tmp", env.Create, func(f env.File, _ error) {
		rename := func(error) {
			d.Rename("tmp", name, func(error) { d.SyncDir(".", func(error) { done() }) })
		}
		if syncFile {
			f.WriteAt(0, []byte(text), func(error) {})
			f.Sync(rename)
		} else {
			f.WriteAt(0, []byte(text), rename)
		}
	})
}

func ExampleDisk_LogMutations() {
	w := sim.New(1)
	p := w.Add("writer", func(e env.Env) { replace(e.Disk(), "config", "new", true, func() {}) })
	log := p.Disk().LogMutations()
	fmt.Println(w.RunUntilIdle(time.Second), *log)
	// Output: <nil> [create tmp write tmp 0+3 sync tmp rename tmp config syncdir .]
}

func TestPowerOffAfterEachMutation(t *testing.T) {
	outcomes := func(syncFile bool) []string {
		seen := map[string]bool{}
		for n := 1; n <= 4; n++ {
			for seed := range uint64(30) {
				w := sim.New(seed)
				p := w.Add("writer", func(e env.Env) {
					replace(e.Disk(), "config", "new", syncFile, func() { t.Error("it was told after the power went") })
				})
				must.Succeed(t, p.Disk().WriteFile("config", []byte("old")))
				p.Disk().PowerOffAfter(n)
				must.Succeed(t, w.RunUntilIdle(time.Second))
				data, err := p.Disk().ReadFile("config")
				must.Succeed(t, err)
				seen[string(bytes.Trim(data, "\x00"))] = true
			}
		}
		return slices.Sorted(maps.Keys(seen))
	}
	if got := outcomes(true); !slices.Equal(got, []string{"new", "old"}) {
		t.Errorf("with a sync before the rename: %q", got)
	}
	if got := outcomes(false); !slices.Equal(got, []string{"", "new", "old"}) {
		t.Errorf("without one: %q", got)
	}
}

// withFile returns an idle process that has the durable, empty file "f" open.
func withFile(t *testing.T, seed uint64) (*sim.World, *sim.Process, env.File) {
	w := sim.New(seed)
	var file env.File
	p := w.Add("a", func(e env.Env) {
		e.Disk().Open("f", env.ReadWrite, func(f env.File, _ error) { file = f })
	})
	must.Succeed(t, p.Disk().WriteFile("f", nil))
	must.Succeed(t, w.RunUntilIdle(time.Second))
	return w, p, file
}

func TestKillKeepsThePageCache(t *testing.T) {
	w, p, f := withFile(t, 1)
	f.WriteAt(0, []byte("data"), func(error) { p.Kill() })
	must.Succeed(t, w.RunUntilIdle(time.Second))
	cached, _ := p.Disk().ReadFile("f")
	durable, _ := p.Disk().ReadDurable("f", 0, 10)
	if string(cached) != "data" || len(durable) > 0 {
		t.Errorf("cached %q, durable %q", cached, durable)
	}
}

func TestRetriedSyncDoesNotBringPagesBack(t *testing.T) {
	lost := 0
	for seed := range uint64(20) {
		w, p, f := withFile(t, seed)
		mend := p.Disk().FailPath(sim.OpSync, "f")
		var errs []error
		f.WriteAt(0, []byte("data"), func(error) {})
		f.Sync(func(err error) { errs = append(errs, err); mend() })
		f.Sync(func(err error) { errs = append(errs, err) })
		must.Succeed(t, w.RunUntilIdle(time.Second))
		if cached, _ := p.Disk().ReadFile("f"); string(cached) != "data" || !errors.Is(errs[0], env.ErrIO) || errs[1] != nil {
			t.Fatalf("reads show %q after the syncs gave %v", cached, errs)
		}
		p.PowerOff()
		if data, _ := p.Disk().ReadFile("f"); string(data) != "data" {
			lost++
		}
	}
	if lost == 0 {
		t.Error("the data always survived")
	}
}

func TestFullDiskTakesOverwrites(t *testing.T) {
	w, p, f := withFile(t, 1)
	must.Succeed(t, p.Disk().WriteFile("f", []byte("1234")))
	p.Disk().Fill()
	var inside, beyond error
	f.WriteAt(0, []byte("ab"), func(err error) { inside = err })
	f.WriteAt(3, []byte("cd"), func(err error) { beyond = err })
	must.Succeed(t, w.RunUntilIdle(time.Second))
	if inside != nil || !errors.Is(beyond, env.ErrDiskFull) {
		t.Errorf("inside the file: %v; beyond it: %v", inside, beyond)
	}
}

func TestMisdirectedWriteLandsElsewhere(t *testing.T) {
	w, p, f := withFile(t, 1)
	must.Succeed(t, p.Disk().WriteFile("f", make([]byte, 8*env.SectorSize)))
	p.Disk().Inject(func(sim.DiskOp) sim.Mishap { return sim.Misdirected })
	f.WriteAt(env.SectorSize, []byte("data"), func(err error) { must.Succeed(t, err) })
	must.Succeed(t, w.RunUntilIdle(time.Second))
	data, _ := p.Disk().ReadFile("f")
	if at := bytes.Index(data, []byte("data")); at < 0 || at == env.SectorSize {
		t.Errorf("the write landed at %d", at)
	}
}

func TestStalledDisk(t *testing.T) {
	w, p, f := withFile(t, 1)
	w.After(time.Minute, p.Disk().Stall())
	var synced time.Duration
	f.Sync(func(error) { synced = w.Now() })
	must.Succeed(t, w.RunUntilIdle(time.Hour))
	if synced < time.Minute {
		t.Errorf("the sync finished at %v", synced)
	}
}

func TestCopyIsIndependentAndKeepsWhatIsUnsynced(t *testing.T) {
	w, p, f := withFile(t, 1)
	f.WriteAt(0, []byte("a"), func(error) {})
	p.Do(func(e env.Env) { e.Disk().Open("unnamed", env.Create, func(env.File, error) {}) })
	must.Succeed(t, w.RunUntilIdle(time.Second))
	other := sim.New(2).Disk("other")
	other.CopyFrom(p.Disk())
	must.Succeed(t, p.Disk().FlipBit("f", 1))
	original, _ := p.Disk().ReadFile("f")
	copied, _ := other.ReadFile("f")
	_, err := other.ReadDurable("unnamed", 0, 1)
	if string(original) != "c" || string(copied) != "a" || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("original %q, copy %q, unsynced name: %v", original, copied, err)
	}
	if all, durable := other.Files(), other.DurableFiles(); len(all) != 2 || len(durable) != 1 {
		t.Errorf("files %q, of which durable %q", all, durable)
	}
}
