// Package statefile stores one small value so that neither a crash nor the loss
// of one file can take it away: it is versioned, checksummed, kept in two files
// and replaced atomically. It imports core/env and no other public package.
package statefile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/diskio"
	"github.com/sequencer/sequencer/internal/format"
)

// ErrDamaged says that a value was stored, and neither copy is intact.
var ErrDamaged = errors.New("state file is damaged")

const (
	copySuffix = ".copy"

	probeRepaired env.Sometimes = "statefile.copy-repaired"
)

var fileFormat = format.Format{Name: "state file", Magic: "SQST", Version: 1}

// Probes lists the package's probes.
func Probes() []env.Probe { return []env.Probe{probeRepaired} }

// Save stores data durably, in a directory that exists. After an error or a
// crash, Load finds the old value or the new one. Wait for done before the next
// Save or Load of the same name.
func Save(e env.Env, name string, data []byte, done func(error)) {
	d, contents := e.Disk(), fileFormat.Wrap(data)
	diskio.Run(func(err error) { done(named(name, err)) },
		diskio.Replace(d, name, contents), diskio.Replace(d, name+copySuffix, contents), diskio.SyncDir(d, path.Dir(name)))
}

// Load returns the stored value, once it is durable in both copies. The error
// is fs.ErrNotExist if there is none, ErrDamaged, the refusal of a newer
// version, or else transient.
func Load(e env.Env, name string, done func(data []byte, err error)) {
	d := e.Disk()
	readBoth(d, name, func(good, other stored, err error) {
		if err != nil {
			done(nil, named(name, err))
			return
		}
		steps := []diskio.Step{diskio.SyncDir(d, path.Dir(name))}
		if other.err != nil || !bytes.Equal(good.data, other.data) {
			probeRepaired.Hit(e)
			steps = []diskio.Step{diskio.Replace(d, other.name, fileFormat.Wrap(good.data)), steps[0]}
		}
		diskio.Run(func(err error) {
			if err != nil {
				good.data = nil
			}
			done(good.data, named(name, err))
		}, steps...)
	})
}

// Peek is Load for a process that does not own the file: it changes nothing.
func Peek(d env.Disk, name string, done func(data []byte, err error)) {
	readBoth(d, name, func(good, _ stored, err error) { done(good.data, named(name, err)) })
}

// Inspect returns the value in the contents of one of the two files. It is pure.
func Inspect(file []byte) ([]byte, error) { return fileFormat.Unwrap(file, ErrDamaged) }

// stored is what one of the two files holds.
type stored struct {
	name string
	data []byte
	err  error
}

// readBoth picks the copy to believe. Two intact ones differ only after a Save
// that did not finish, and then either will do.
func readBoth(d env.Disk, name string, done func(good, other stored, err error)) {
	read(d, name, func(a stored) {
		read(d, name+copySuffix, func(b stored) {
			switch err := cmp.Or(a.unknown(), b.unknown()); {
			case err != nil:
				done(stored{}, stored{}, err)
			case a.err == nil:
				done(a, b, nil)
			case b.err == nil:
				done(b, a, nil)
			case errors.Is(a.err, ErrDamaged):
				done(stored{}, stored{}, a.err)
			default:
				done(stored{}, stored{}, b.err)
			}
		})
	})
}

// unknown is the error, if it leaves open what the file holds.
func (s stored) unknown() error {
	if errors.Is(s.err, ErrDamaged) || errors.Is(s.err, fs.ErrNotExist) {
		return nil
	}
	return s.err
}

func read(d env.Disk, name string, done func(stored)) {
	var pieces [][]byte
	diskio.ReadAll(d, name, &pieces)(func(err error) {
		s := stored{name: name, err: err}
		if err == nil {
			s.data, s.err = Inspect(bytes.Join(pieces, nil))
		}
		done(s)
	})
}

func named(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", name, err)
}
