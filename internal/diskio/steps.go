// Package diskio strings the callbacks of env.Disk into sequences, and has the
// ones that every store needs. It imports only core/env.
package diskio

import (
	"errors"
	"io/fs"
	"path"

	"github.com/sequencer/sequencer/core/env"
)

// A Step is an operation that has not begun yet. It calls done once.
type Step func(done func(error))

// Run runs the steps one after another, up to the first that fails.
func Run(done func(error), steps ...Step) {
	var next func(error)
	next = func(err error) {
		if err != nil || len(steps) == 0 {
			done(err)
			return
		}
		step := steps[0]
		steps = steps[1:]
		step(next)
	}
	next(nil)
}

// MakeDir makes a directory, if need be, and makes its name durable.
func MakeDir(d env.Disk, dir string) Step {
	return func(done func(error)) {
		Run(done, func(done func(error)) { d.MakeDir(dir, done) }, SyncDir(d, path.Dir(dir)))
	}
}

// SyncDir makes a directory's entries durable.
func SyncDir(d env.Disk, dir string) Step {
	return func(done func(error)) {
		d.SyncDir(dir, func(err error) { done(syncError(err)) })
	}
}

// List stores a directory's names.
func List(d env.Disk, dir string, names *[]string) Step {
	return func(done func(error)) {
		d.List(dir, func(found []string, err error) {
			*names = found
			done(err)
		})
	}
}

// Rename renames a file.
func Rename(d env.Disk, from, to string) Step {
	return func(done func(error)) { d.Rename(from, to, done) }
}

// Remove removes a file, if it exists.
func Remove(d env.Disk, name string) Step {
	return func(done func(error)) {
		d.Remove(name, func(err error) {
			if errors.Is(err, fs.ErrNotExist) {
				err = nil
			}
			done(err)
		})
	}
}

// Open stores an open file.
func Open(d env.Disk, name string, mode env.OpenMode, f *env.File) Step {
	return func(done func(error)) {
		d.Open(name, mode, func(opened env.File, err error) {
			if err == nil {
				*f = opened
			}
			done(err)
		})
	}
}

// With opens a file, runs use on it, and closes it.
func With(d env.Disk, name string, mode env.OpenMode, use func(f env.File, done func(error))) Step {
	return func(done func(error)) {
		d.Open(name, mode, func(f env.File, err error) {
			if err != nil {
				done(err)
				return
			}
			use(f, func(err error) {
				f.Close()
				done(err)
			})
		})
	}
}
