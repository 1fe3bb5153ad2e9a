package disktest

import (
	"fmt"

	"github.com/sequencer/sequencer/sim"
)

// Damage is one thing done to one file.
type Damage struct {
	File, What string
	Apply      func(*sim.Disk) error
}

func (d Damage) String() string { return d.What + " " + d.File }

// Damages lists the removal of each file, and a flipped bit and a truncation at
// every step bytes of it.
func Damages(d *sim.Disk, step int) (all []Damage) {
	for _, name := range d.Files() {
		all = append(all, Damage{name, "removing", func(d *sim.Disk) error { return d.Remove(name) }})
		data, _ := d.ReadFile(name)
		for at := int64(0); at < int64(len(data)); at += int64(step) {
			all = append(all,
				Damage{name, fmt.Sprintf("flipping byte %d of", at), func(d *sim.Disk) error { return d.FlipBit(name, 8*at+at%8) }},
				Damage{name, fmt.Sprintf("truncating at byte %d", at), func(d *sim.Disk) error { return d.Truncate(name, at) }})
		}
	}
	return all
}

// EveryDamage runs check on a copy of the machine for each of its Damages.
func (m *Machine) EveryDamage(step int, check func(*Machine, Damage)) {
	for _, damage := range Damages(m.Disk(), step) {
		other := m.Copy()
		other.label = fmt.Sprintf("after %s: ", damage)
		other.Must(damage.Apply(other.Disk()))
		check(other, damage)
	}
}
