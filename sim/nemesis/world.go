package nemesis

import (
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/fault"
)

// Simulated returns a nemesis for every kind of fault.
func Simulated(w *sim.World, seed uint64) *Nemesis {
	n := New(world{w}, seed)
	n.world = w
	n.Ended = func(s *Strike) {
		for _, name := range s.Victims {
			trace(w, sim.KindHeal, s, name)
		}
	}
	return n
}

func (n *Nemesis) traceHit(s *Strike, name string) {
	if n.world != nil {
		trace(n.world, sim.KindFault, s, name)
	}
}

func trace(w *sim.World, kind sim.Kind, s *Strike, name string) {
	if w.Tracing() {
		w.Annotate(w.Process(name), sim.Event{Kind: kind, Text: s.What(), Fault: s.ID})
	}
}

// world is a sim.World as a Cluster.
type world struct{ *sim.World }

func (w world) Members() []fault.Member {
	members := make([]fault.Member, len(w.Processes()))
	for i, p := range w.Processes() {
		state := p.State()
		members[i] = fault.Member{Name: p.Name(), Group: p.Group(), Zone: p.Zone(), Role: state.Role, Term: state.Term, Up: p.Up()}
	}
	return members
}

func (w world) Kill(name string) func() {
	p := w.Process(name)
	p.Kill()
	return p.Start
}

func (w world) Pause(name string) func() {
	p := w.Process(name)
	if p.Paused() {
		return nil
	}
	p.Pause()
	return p.Resume
}

func (w world) Cut(link fault.Link) func() {
	return w.Impair(w.Process(link.From), w.Process(link.To), sim.Impairment{Cut: true})
}

func (n *Nemesis) startOnMachines(s *Strike, victims []fault.Member) {
	procs := make([]*sim.Process, len(victims))
	for i, m := range victims {
		procs[i] = n.world.Process(m.Name)
	}
	switch s.Kind {
	case fault.CrashAtProbe:
		n.crashAtProbe(s, procs)
	case fault.CrashAtDiskOp, fault.TornWrite, fault.LostEntry:
		n.crashAtDiskOp(s, procs)
	case fault.FailedSync, fault.WriteError, fault.Misdirect:
		n.failDiskOp(s, procs)
	default:
		for _, p := range procs {
			n.startOnMachine(s, p)
		}
	}
}

func (n *Nemesis) startOnMachine(s *Strike, p *sim.Process) {
	switch s.Kind {
	case fault.PowerLoss, fault.Blackout:
		n.crash(s, p, true)
	case fault.Wipe:
		if n.crash(s, p, true) {
			p.Disk().Wipe()
		}
	case fault.CrashInRecovery:
		n.crashInRecovery(s, p)
	case fault.BitFlip, fault.Truncate:
		n.damage(s, p)
	case fault.ReadError:
		n.failReads(s, p)
	default:
		if n.spares(s, p.Name(), "") {
			return
		}
		n.hit(s, p.Name())
		if undo := degrade(s.Fault, p); undo != nil {
			n.holdOn(s, p.Name(), undo)
		}
	}
}

func degrade(f fault.Fault, p *sim.Process) (undo func()) {
	switch f.Kind {
	case fault.SlowDisk:
		return p.Disk().Slow(f.By)
	case fault.DiskStall:
		return p.Disk().Stall()
	case fault.DiskFull:
		return p.Disk().Fill()
	case fault.ClockDrift:
		p.SetClockRate(float64(f.Percent) / 100)
		return func() { p.SetClockRate(1) }
	case fault.ClockSkew:
		p.JumpClock(f.By)
		return func() { p.JumpClock(-f.By) }
	case fault.ClockJump:
		p.JumpClock(f.By)
	}
	return nil
}
