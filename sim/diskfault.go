package sim

import (
	"fmt"
	"path"
	"time"
)

// OpKind names an operation of env.Disk or env.File.
type OpKind string

// The kinds of DiskOp.
const (
	OpOpen     OpKind = "open"
	OpList     OpKind = "list"
	OpRead     OpKind = "read"
	OpSize     OpKind = "size"
	OpCreate   OpKind = "create"
	OpMakeDir  OpKind = "mkdir"
	OpRename   OpKind = "rename"
	OpRemove   OpKind = "remove"
	OpWrite    OpKind = "write"
	OpTruncate OpKind = "truncate"
	OpSync     OpKind = "sync"
	OpSyncDir  OpKind = "syncdir"
)

// Mutates reports whether the operation changes what is visible or durable.
func (k OpKind) Mutates() bool { return k != OpRead && k != OpOpen && k != OpList && k != OpSize }

// A DiskOp is one operation of a process on its disk.
type DiskOp struct {
	Process *Process
	Kind    OpKind
	Path    string // the file's present name
	To      string // of a rename
	// Offset and Length give the bytes read or written, or a range around those
	// that a sync makes durable. For a truncation, Offset is the new size.
	Offset int64
	Length int
	Data   []byte // of a write
	Grows  bool   // it needs free space
	Err    error  // its result, once it has one
}

func (op DiskOp) String() string {
	text := string(op.Kind) + " " + op.Path
	switch op.Kind {
	case OpRename:
		text += " " + op.To
	case OpRead, OpWrite:
		text += fmt.Sprintf(" %d+%d", op.Offset, op.Length)
	case OpTruncate:
		text += fmt.Sprintf(" %d", op.Offset)
	}
	if op.Err != nil {
		text += ": " + op.Err.Error()
	}
	return text
}

// Matches reports whether the path, or a directory above it, fits a pattern of
// path.Match. The empty pattern fits everything.
func (op DiskOp) Matches(pattern string) bool {
	for name := op.Path; pattern != ""; name = path.Dir(name) {
		if ok, _ := path.Match(pattern, name); ok || name == "." || name == "/" {
			return ok
		}
	}
	return true
}

// A Mishap is what goes wrong with one disk operation.
type Mishap uint8

// The mishaps. Part of a write that fails may land.
const (
	NoMishap Mishap = iota
	// IOError gives env.ErrIO. A sync that gets it drops some dirty sectors.
	IOError
	// NoSpace gives env.ErrDiskFull to an operation that Grows.
	NoSpace
	// Misdirected makes a write succeed, but land elsewhere in its file.
	Misdirected
)

// Inject has decide choose the fate of each operation, just before it happens.
func (d *Disk) Inject(decide func(DiskOp) Mishap) (remove func()) { return d.injectors.add(decide) }

// FailPath gives IOError to the operations of one kind that match a pattern.
func (d *Disk) FailPath(kind OpKind, pattern string) (remove func()) {
	return d.Inject(func(op DiskOp) Mishap {
		if op.Kind == kind && op.Matches(pattern) {
			return IOError
		}
		return NoMishap
	})
}

// Fill leaves no free space. Files can still be overwritten and removed.
func (d *Disk) Fill() (free func()) { return d.Inject(func(DiskOp) Mishap { return NoSpace }) }

// Slow adds about d to every operation.
func (d *Disk) Slow(extra time.Duration) (restore func()) { return d.slowdowns.add(extra) }

// Stall keeps every operation from finishing until release is called, once.
func (d *Disk) Stall() (release func()) {
	d.stalls++
	return func() {
		d.stalls--
		for _, e := range d.stalled {
			d.world.queue.arm(e, d.world.in(d.luck.upTo(d.world.Config.SyncLatency)))
		}
		d.stalled = nil
	}
}

// OnOp runs fn after each operation has taken effect, and before its process is
// told. A successful OpSync or OpSyncDir is the moment when something becomes
// durable. The function may kill the process or cut its power.
func (d *Disk) OnOp(fn func(DiskOp)) (remove func()) { return d.watchers.add(fn) }

// Mutations counts the mutating operations so far, failed ones included.
func (d *Disk) Mutations() int { return d.mutations }

// LogMutations returns a list to which every later mutation is appended.
func (d *Disk) LogMutations() *[]DiskOp {
	var log []DiskOp
	d.OnOp(func(op DiskOp) {
		if op.Kind.Mutates() {
			log = append(log, op)
		}
	})
	return &log
}

// PowerOffAfter cuts the power right after n more mutations, for n above 0.
func (d *Disk) PowerOffAfter(n int) (cancel func()) {
	last := d.mutations + n
	cancel = d.OnOp(func(op DiskOp) {
		if d.mutations >= last && op.Process.Up() {
			cancel()
			d.PowerOff()
		}
	})
	return cancel
}
