package nemesis

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/fault"
)

func (n *Nemesis) failDiskOp(s *Strike, procs []*sim.Process) {
	mishap := sim.IOError
	if s.Kind == fault.Misdirect {
		mishap = sim.Misdirected
	}
	t := n.newTrap(s.Count)
	for _, p := range procs {
		t.add(p.Disk().Inject(func(op sim.DiskOp) sim.Mishap {
			if op.Process != p || !watchedOp(s.Fault, op) || !t.springs() || n.spares(s, p.Name(), op.Path) {
				return sim.NoMishap
			}
			n.hit(s, p.Name())
			return mishap
		}))
	}
}

func (n *Nemesis) failReads(s *Strike, p *sim.Process) {
	if n.spares(s, p.Name(), "") {
		return
	}
	r := sim.NewRand(n.seedOf(s), p.Name())
	n.hit(s, p.Name())
	n.holdOn(s, p.Name(), p.Disk().Inject(func(op sim.DiskOp) sim.Mishap {
		if watchedOp(s.Fault, op) && r.IntN(100) < s.Percent {
			return sim.IOError
		}
		return sim.NoMishap
	}))
}

// damage spoils a file where it holds data, and not in its zeroed reserve.
func (n *Nemesis) damage(s *Strike, p *sim.Process) {
	r, disk := sim.NewRand(n.seedOf(s), p.Name()), p.Disk()
	paths := slices.DeleteFunc(disk.Files(), func(path string) bool { return !sim.DiskOp{Path: path}.Matches(s.Path) })
	for _, i := range r.Perm(len(paths)) {
		path := paths[i]
		data, err := disk.ReadFile(path)
		used := int64(len(bytes.TrimRight(data, "\x00")))
		if err != nil || used == 0 || n.spares(s, p.Name(), path) {
			continue
		}
		n.hit(s, p.Name())
		offset := r.Int64N(used)
		if s.Kind == fault.BitFlip {
			err = disk.FlipBit(path, offset*8+r.Int64N(8))
		} else {
			err = disk.Truncate(path, offset)
		}
		if err != nil {
			panic(err) // the file was just read
		}
		if n.world.Tracing() {
			n.world.Note(p, sim.KindNote, fmt.Sprintf("%s of %s at byte %d of %d", s.Kind, path, offset, used))
		}
		return
	}
}
