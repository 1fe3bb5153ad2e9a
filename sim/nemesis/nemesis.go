// Package nemesis carries out faults, on a simulated world or on real
// processes, and heals them. It imports only sim and sim/fault.
package nemesis

import (
	"slices"
	"time"

	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/fault"
)

// A Cluster is what the kinds in Portable need. Its methods and the functions
// given to After must all run on one goroutine, with those of the Nemesis.
type Cluster interface {
	Members() []fault.Member
	After(d time.Duration, fn func())
	// Each of these starts a fault, and returns the function that ends it, or
	// nil if there was nothing to do.
	Kill(name string) (restart func())
	Pause(name string) (resume func())
	Cut(link fault.Link) (heal func())
}

// Portable returns the kinds that work on any Cluster.
func Portable() []fault.Kind {
	return []fault.Kind{
		fault.Partition, fault.Isolate, fault.OneWay, fault.Bridge, fault.Ring, fault.CutLink,
		fault.Flap, fault.CutZone, fault.Kill, fault.Pause,
	}
}

// A Strike is a fault in the hands of a Nemesis.
type Strike struct {
	fault.Fault
	// ID counts from 1, in the order in which the faults were added.
	ID int
	// Victims names the processes that it has hit. If none, it had no effect.
	Victims []string
	// Struck is the time of the simulated world at which it first hit.
	Struck time.Duration

	members []fault.Member // when it started
	effects int            // that are not yet undone
}

// InForce reports whether some of the strike is still to be undone.
func (s *Strike) InForce() bool { return s.effects > 0 }

// An effect is one part of a strike that can be undone. It is healed when both
// of its processes are, which are the same unless it is on a link.
type effect struct {
	fault.Link
	strike *Strike
	undo   func()
	stuck  bool // it outlasts its time, until it is healed
}

// A Nemesis carries out faults.
type Nemesis struct {
	// Veto, if set, is asked just before a fault hits a process, and spares it
	// by returning true. Path is the file that is about to be damaged, if any.
	// After false, a fault whose kind Damages is certain to happen.
	Veto func(f fault.Fault, process, path string) bool
	// Began and Ended, if set, are told when a fault first takes effect, and
	// when the last of it is undone.
	Began, Ended func(*Strike)

	cluster Cluster
	world   *sim.World // nil for real processes
	seed    uint64
	strikes []*Strike
	effects []*effect
	era     int      // Disarm begins a new one
	traps   []func() // each removes a hook that waits to strike
}

// New returns a nemesis for the kinds in Portable. Others have no effect.
func New(c Cluster, seed uint64) *Nemesis { return &Nemesis{cluster: c, seed: seed} }

// Add starts a fault after the given time, whatever its At says.
func (n *Nemesis) Add(f fault.Fault, after time.Duration) *Strike {
	s := &Strike{Fault: f, ID: len(n.strikes) + 1}
	n.strikes = append(n.strikes, s)
	n.later(after, func() {
		if f.After == "" {
			n.start(s, f.Target)
		} else if n.world != nil {
			n.startAfterProbe(s)
		}
	})
	return s
}

// Strikes returns every fault that was added.
func (n *Nemesis) Strikes() []*Strike { return n.strikes }

// later runs fn after d, unless Disarm comes first.
func (n *Nemesis) later(d time.Duration, fn func()) {
	era := n.era
	n.cluster.After(d, func() {
		if n.era == era {
			fn()
		}
	})
}

// Disarm drops the faults that have not yet struck. The others run their course.
func (n *Nemesis) Disarm() {
	n.era++
	for _, remove := range n.traps {
		remove()
	}
	n.traps = nil
}

// Heal disarms, and ends every fault on the named processes and on the links
// between them. All other faults now last until a later call heals them.
func (n *Nemesis) Heal(names ...string) {
	n.Disarm()
	for _, e := range n.effects {
		e.stuck = true
		if slices.Contains(names, e.From) && slices.Contains(names, e.To) {
			n.undo(e)
		}
	}
}

// HealAll disarms, and ends every fault.
func (n *Nemesis) HealAll() {
	n.Disarm()
	for _, e := range n.effects {
		n.undo(e)
	}
}

func (n *Nemesis) undo(e *effect) {
	if undo := e.undo; undo != nil {
		e.undo = nil
		undo()
		if e.strike.effects--; e.strike.effects == 0 && n.Ended != nil {
			n.Ended(e.strike)
		}
	}
}

// hold keeps effects for d, or until they are healed if d is 0.
func (n *Nemesis) hold(d time.Duration, effects ...*effect) {
	for _, e := range effects {
		e.strike.effects++
	}
	n.effects = append(n.effects, effects...)
	if d > 0 && len(effects) > 0 {
		n.cluster.After(d, func() {
			for _, e := range effects {
				if !e.stuck {
					n.undo(e)
				}
			}
		})
	}
}

// holdOn keeps an effect on one process for the strike's time.
func (n *Nemesis) holdOn(s *Strike, name string, undo func()) {
	n.hold(s.For, &effect{Link: fault.Link{From: name, To: name}, strike: s, undo: undo})
}

// hit notes that a strike has taken effect.
func (n *Nemesis) hit(s *Strike, names ...string) {
	first := len(s.Victims) == 0
	for _, name := range names {
		if !slices.Contains(s.Victims, name) {
			s.Victims = append(s.Victims, name)
			n.traceHit(s, name)
		}
	}
	if first && n.world != nil {
		s.Struck = n.world.Now()
	}
	if first && n.Began != nil {
		n.Began(s)
	}
}

func (n *Nemesis) spares(s *Strike, name, path string) bool {
	return n.Veto != nil && n.Veto(s.Fault, name, path)
}

func (n *Nemesis) start(s *Strike, target fault.Target) {
	s.members = n.cluster.Members()
	victims := target.Resolve(s.members, sim.NewRand(n.seedOf(s), "target"))
	if s.Kind.Family() == fault.Network {
		n.startOnLinks(s, slices.DeleteFunc(victims, func(m fault.Member) bool { return n.spares(s, m.Name, "") }))
		return
	}
	if s.Kind != fault.Kill && s.Kind != fault.Pause {
		if n.world != nil {
			n.startOnMachines(s, victims)
		}
		return
	}
	for _, m := range victims {
		if !m.Up || n.spares(s, m.Name, "") {
			continue
		}
		strike := n.cluster.Kill
		if s.Kind == fault.Pause {
			strike = n.cluster.Pause
		}
		if undo := strike(m.Name); undo != nil {
			n.hit(s, m.Name)
			n.holdOn(s, m.Name, undo)
		}
	}
}

// seedOf gives each fault luck that does not depend on the others.
func (n *Nemesis) seedOf(s *Strike) uint64 { return n.seed ^ uint64(s.At)*0x9e3779b97f4a7c15 }
