package disktest

import (
	"fmt"
	"time"

	"github.com/sequencer/sequencer/sim"
)

// A Crash is a way for a process to end at a disk mutation.
type Crash string

// The kinds of Crash. After the last two, the page cache shows what the device
// may never get.
const (
	PowerLoss Crash = "power loss"
	Kill      Crash = "kill"
	IOError   Crash = "I/O error"
)

// Crashes lists every Crash.
func Crashes() []Crash { return []Crash{PowerLoss, Kill, IOError} }

// Arm makes the crash happen at the nth mutation of a disk from now. An I/O
// error fails that mutation, and leaves it to the process to stop. The returned
// function calls the crash off, and reports whether it had happened.
func (c Crash) Arm(d *sim.Disk, n int) (disarm func() (happened bool)) {
	at, happened := d.Mutations()+n, false
	due := func(op sim.DiskOp) bool {
		now := !happened && op.Kind.Mutates() && d.Mutations() >= at && op.Process.Up()
		happened = happened || now
		return now
	}
	var remove func()
	if c == IOError {
		remove = d.Inject(func(op sim.DiskOp) sim.Mishap {
			if due(op) {
				return sim.IOError
			}
			return sim.NoMishap
		})
	} else {
		remove = d.OnOp(func(op sim.DiskOp) {
			switch {
			case !due(op):
			case c == Kill:
				op.Process.Kill()
			default:
				d.PowerOff()
			}
		})
	}
	return func() bool {
		remove()
		return happened
	}
}

// A Subject is a store and a model of what it has promised. Both functions
// return early if the process ends.
type Subject struct {
	// Work starts from an empty disk.
	Work func()
	// Recover opens the store, checks it against the model, and writes to it. It
	// reports whether it got through.
	Recover func() bool
}

// EveryCrash runs a subject once for each kind of crash at each mutation of its
// work, combined with a crash at each mutation of its recovery. It must then
// recover, and again after a power loss. The result is the number of mutations.
func EveryCrash(t T, subject func(*Machine) Subject) (mutations int) {
	t.Helper()
	crashes := Crashes()
	for i, first := range crashes {
		for n, inWork := 1, true; inWork; n++ {
			for k, inRecovery := 1, true; inRecovery; k++ {
				second := crashes[(i+n+k)%len(crashes)]
				m := New(t, uint64(n<<16+k))
				m.label = fmt.Sprintf("%s at mutation %d, then %s at %d of the recovery: ", first, n, second, k)
				s := subject(m)
				inWork = m.crash(first, n, s.Work)
				inRecovery = m.crash(second, k, func() { s.Recover() })
				for range 2 {
					if !s.Recover() {
						m.Fatalf("no recovery: %v", m.LastExit())
					}
					m.PowerOff()
					m.Boot()
				}
			}
			mutations = max(mutations, n-1)
		}
	}
	return mutations
}

func (m *Machine) crash(c Crash, n int, run func()) (happened bool) {
	disarm := c.Arm(m.Disk(), n)
	run()
	happened = disarm()
	m.Kill()
	m.Boot()
	return happened
}

// Series makes the crash happen to a process after each count of mutations in
// turn: the first from now, and each other from the exit that the last one led to.
func (c Crash) Series(w *sim.World, p *sim.Process, counts ...int) {
	d := p.Disk()
	at := d.Mutations() + counts[0]
	c.Arm(d, counts[0])
	w.OnExit(func(ended *sim.Process, _ sim.Exit) {
		if ended == p && d.Mutations() >= at && len(counts) > 1 {
			counts = counts[1:]
			at = d.Mutations() + counts[0]
			c.Arm(d, counts[0])
		}
	})
}

// Supervise starts a process again whenever it ends, if restart agrees.
func Supervise(w *sim.World, p *sim.Process, restart func() bool) {
	w.OnExit(func(ended *sim.Process, _ sim.Exit) {
		if ended == p && restart() {
			w.After(time.Millisecond, p.Start)
		}
	})
}

// EveryPair runs a story calmly, and then with each kind of crash at each
// mutation of its process, and again at each of the first few after that.
func EveryPair(recovery int, story func(attach func(*sim.World, *sim.Process))) {
	var calm *sim.Disk
	story(func(_ *sim.World, p *sim.Process) { calm = p.Disk() })
	for _, c := range Crashes() {
		for n := 1; n <= calm.Mutations(); n++ {
			for k := 1; k <= recovery; k++ {
				story(func(w *sim.World, p *sim.Process) {
					Supervise(w, p, func() bool { return true })
					c.Series(w, p, n, k)
				})
			}
		}
	}
}
