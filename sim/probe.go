package sim

import (
	"iter"
	"unsafe"

	"github.com/sequencer/sequencer/core/env"
)

type site struct {
	name     string
	count    uint64
	chance   float64 // of firing, for a Buggify site
	watchers hooks[func(*Process)]
}

// probeTable finds a site by the address of its name, which is a constant, and
// so spares most probes the hashing of a string.
type probeTable struct {
	recent [256]*site
	byName map[string]*site
	sites  []*site
}

func (t *probeTable) site(name string) *site {
	address := uint64(uintptr(unsafe.Pointer(unsafe.StringData(name))))
	slot := &t.recent[address*0x9e3779b97f4a7c15>>56]
	if s := *slot; s != nil && s.name == name {
		return s
	}
	s := t.byName[name]
	if s == nil {
		if t.byName == nil {
			t.byName = map[string]*site{}
		}
		s = &site{name: name}
		t.byName[name] = s
		t.sites = append(t.sites, s)
	}
	*slot = s
	return s
}

// Reach implements env.Prober.
func (r *run) Reach(kind env.ProbeKind, name string) bool {
	s := r.world.probes.site(name)
	if r.dead || kind == env.KindBuggify && !r.proc.luck.chance(s.chance) {
		return false
	}
	r.world.count(s, kind, r.proc)
	return kind == env.KindBuggify
}

func (w *World) count(s *site, kind env.ProbeKind, p *Process) {
	s.count++
	if kind != env.KindAlways && w.Tracing() {
		w.Note(p, KindProbe, s.name)
	}
	if p != nil {
		for _, watch := range s.watchers {
			(*watch)(p)
		}
	}
}

// Reach implements env.Prober, for the probes of checkers. They count for the
// process whose step it is. Buggify sites never fire here.
func (w *World) Reach(kind env.ProbeKind, name string) bool {
	if kind != env.KindBuggify {
		w.count(w.probes.site(name), kind, w.current)
	}
	return false
}

// Buggify makes a site fire with the given chance. All sites start at 0.
func (w *World) Buggify(name env.Buggify, chance float64) {
	w.probes.site(string(name)).chance = chance
}

// OnProbe runs fn inside the step of each process that reaches the named probe.
func (w *World) OnProbe(name string, fn func(*Process)) (remove func()) {
	return w.probes.site(name).watchers.add(fn)
}

// Reached counts how often a probe was reached or, for a Buggify site, fired.
func (w *World) Reached(p env.Probe) uint64 { return w.probes.site(p.Name()).count }

// Probes yields the name and count of each probe that was reached.
func (w *World) Probes() iter.Seq2[string, uint64] {
	return func(yield func(string, uint64) bool) {
		for _, s := range w.probes.sites {
			if s.count > 0 && !yield(s.name, s.count) {
				return
			}
		}
	}
}
