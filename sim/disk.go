package sim

import (
	"io/fs"
	"math/rand/v2"
	"path"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/sequencer/sequencer/sim/internal/filesys"
)

// A Disk is one machine's storage, seen from outside. Its methods take effect
// at once, and the processes on the machine see it as their env.Disk.
type Disk struct {
	world *World
	root  *filesys.Dir
	luck  *stream
	rand  *rand.Rand // over luck
	procs []*Process
	off   bool

	mutations int
	injectors hooks[func(DiskOp) Mishap]
	watchers  hooks[func(DiskOp)]
	slowdowns hooks[time.Duration]
	stalls    int
	stalled   []*event
}

// Disk returns a machine's disk, which is empty at first.
func (w *World) Disk(machine string) *Disk {
	if w.disks[machine] == nil {
		luck := w.newStream(mix(xxhash.Sum64String(machine), 4))
		w.disks[machine] = &Disk{world: w, root: new(filesys.Dir), luck: luck, rand: rand.New(luck)}
	}
	return w.disks[machine]
}

// Processes returns the processes on the disk's machine.
func (d *Disk) Processes() []*Process { return d.procs }

// Files returns the path of every file.
func (d *Disk) Files() []string { return d.root.Paths("", false, nil) }

// DurableFiles is Files after a power loss that kept nothing unsynced.
func (d *Disk) DurableFiles() []string { return d.root.Paths("", true, nil) }

func (d *Disk) file(name string, durable bool) (*filesys.File, error) {
	f, err := d.root.File(name, durable)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return f, nil
}

// ReadFile returns a copy of a file, as a process would read it.
func (d *Disk) ReadFile(name string) ([]byte, error) {
	f, err := d.file(name, false)
	if err != nil {
		return nil, err
	}
	return f.Read(0, int(f.Size())), nil
}

// ReadDurable returns up to length bytes of a file, as they would be after a
// power loss that kept nothing unsynced. If its name would be lost, the error
// is fs.ErrNotExist. The cost follows length, not the size of the file.
func (d *Disk) ReadDurable(name string, offset int64, length int) ([]byte, error) {
	f, err := d.file(name, true)
	if err != nil {
		return nil, err
	}
	return f.ReadDurable(offset, length), nil
}

// WriteFile durably sets a file's contents, and makes the directories above it.
func (d *Disk) WriteFile(name string, data []byte) error {
	dir := "."
	for part := range strings.SplitSeq(path.Dir(name), "/") {
		dir = path.Join(dir, part)
		if err := d.root.MakeDir(dir); err != nil {
			return &fs.PathError{Op: "mkdir", Path: dir, Err: err}
		}
		d.syncParent(dir)
	}
	f, err := d.root.Create(name)
	if err != nil {
		return &fs.PathError{Op: "create", Path: name, Err: err}
	}
	f.Write(0, data)
	f.Sync()
	d.syncParent(name)
	return nil
}

func (d *Disk) syncParent(name string) {
	if dir, err := d.root.Dir(path.Dir(name)); err == nil {
		dir.Sync(dir.Changes())
	}
}

// Remove durably deletes a file or an empty directory.
func (d *Disk) Remove(name string) error {
	if err := d.root.Remove(name); err != nil {
		return &fs.PathError{Op: "remove", Path: name, Err: err}
	}
	d.syncParent(name)
	return nil
}

// FlipBit inverts one bit of a file, counted from its start, as decay would.
func (d *Disk) FlipBit(name string, bit int64) error {
	f, err := d.file(name, false)
	if err != nil {
		return err
	}
	if bit < 0 || bit/8 >= f.Size() {
		return &fs.PathError{Op: "flip a bit of", Path: name, Err: fs.ErrInvalid}
	}
	f.Overwrite(bit/8, []byte{f.Read(bit/8, 1)[0] ^ 1<<(bit%8)})
	return nil
}

// Truncate durably sets the size of a file.
func (d *Disk) Truncate(name string, size int64) error {
	f, err := d.file(name, false)
	if err == nil {
		f.Truncate(size)
		f.Sync()
	}
	return err
}

// Wipe empties the disk. End its processes first.
func (d *Disk) Wipe() { d.root = new(filesys.Dir) }

// CopyFrom makes the disk a copy of another, which may be in another world.
// What is unsynced there is unsynced here. End this disk's processes first.
func (d *Disk) CopyFrom(other *Disk) { d.root = other.root.Clone() }

// PowerOff ends the machine's processes, and keeps an arbitrary subset of the
// unsynced sectors and directory changes.
func (d *Disk) PowerOff() {
	d.off = true
	for _, p := range d.procs {
		p.wantsPower = p.wantsPower || p.Up() || p.starter.due.isSet()
		p.end(Exit{Cause: PowerLost})
	}
	d.root.LosePower(d.rand)
}

// PowerOn starts the processes that PowerOff ended.
func (d *Disk) PowerOn() {
	if !d.off {
		return
	}
	d.off = false
	for _, p := range d.procs {
		if p.wantsPower {
			p.wantsPower = false
			p.Start()
		}
		for _, from := range d.world.procs {
			if p.id < len(from.links) && from.links[p.id] != nil {
				from.links[p.id].release(true)
			}
		}
	}
}
