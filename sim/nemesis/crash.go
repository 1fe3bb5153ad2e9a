package nemesis

import (
	"slices"

	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/fault"
)

// A trap is a set of hooks that wait for the count-th occurrence of something.
type trap struct {
	left  int
	hooks []func()
}

func (n *Nemesis) newTrap(count int) *trap {
	t := &trap{left: max(1, count)}
	n.traps = append(n.traps, t.remove)
	return t
}

func (t *trap) add(remove func()) { t.hooks = append(t.hooks, remove) }

// springs counts an occurrence, and reports whether it is the awaited one.
func (t *trap) springs() bool {
	if t.left--; t.left != 0 {
		return false
	}
	t.remove()
	return true
}

func (t *trap) remove() {
	for _, remove := range t.hooks {
		remove()
	}
	t.left, t.hooks = 0, nil
}

func (n *Nemesis) startAfterProbe(s *Strike) {
	t := n.newTrap(1)
	t.add(n.world.OnProbe(s.After, func(p *sim.Process) {
		target := s.Target
		if target == fault.Trigger {
			target = fault.Target(p.Name())
		}
		if t.springs() {
			n.later(s.Lag, func() { n.start(s, target) })
		}
	}))
}

// crash ends a process for the strike's time, and reports whether it did.
func (n *Nemesis) crash(s *Strike, p *sim.Process, power bool) bool {
	if !power && !p.Up() || n.spares(s, p.Name(), "") {
		return false
	}
	n.hit(s, p.Name())
	if !power {
		p.Kill()
		n.holdOn(s, p.Name(), p.Start)
		return true
	}
	p.PowerOff()
	for _, neighbour := range p.Disk().Processes() {
		n.holdOn(s, neighbour.Name(), p.Disk().PowerOn)
	}
	return true
}

func (n *Nemesis) crashAtProbe(s *Strike, procs []*sim.Process) {
	t := n.newTrap(s.Count)
	t.add(n.world.OnProbe(s.Probe, func(p *sim.Process) {
		if slices.Contains(procs, p) && t.springs() {
			n.crash(s, p, s.Power)
		}
	}))
}

func (n *Nemesis) crashInRecovery(s *Strike, p *sim.Process) {
	boots := p.Boots()
	if !n.crash(s, p, false) {
		return
	}
	t := n.newTrap(s.Count)
	t.add(p.Disk().OnOp(func(op sim.DiskOp) {
		if op.Process == p && p.Boots() > boots && p.Up() && t.springs() {
			n.crash(s, p, s.Power)
			if s.effects == 1 {
				n.traceHit(s, p.Name())
			}
		}
	}))
}

// watchedOp reports whether an operation is one that the fault counts.
func watchedOp(f fault.Fault, op sim.DiskOp) bool {
	counts := op.Kind == sim.OpWrite
	switch f.Kind {
	case fault.CrashAtDiskOp:
		counts = op.Kind.Mutates()
	case fault.LostEntry:
		counts = op.Kind == sim.OpCreate || op.Kind == sim.OpRename || op.Kind == sim.OpRemove || op.Kind == sim.OpMakeDir
	case fault.FailedSync:
		counts = op.Kind == sim.OpSync || op.Kind == sim.OpSyncDir
	case fault.ReadError:
		counts = op.Kind == sim.OpRead
	}
	return counts && op.Process.Up() && op.Matches(f.Path)
}

func (n *Nemesis) crashAtDiskOp(s *Strike, procs []*sim.Process) {
	t := n.newTrap(s.Count)
	for _, p := range procs {
		crash := func() { n.crash(s, p, s.Power || s.Kind != fault.CrashAtDiskOp) }
		t.add(p.Disk().OnOp(func(op sim.DiskOp) {
			switch {
			case op.Process != p || !watchedOp(s.Fault, op) || !t.springs():
			case s.By > 0:
				n.later(s.By, crash)
			default:
				crash()
			}
		}))
	}
}
