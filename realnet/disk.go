package realnet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/sequencer/sequencer/core/env"
)

// ErrLocked says that another process is using a directory.
var ErrLocked = errors.New("in use by another process")

// Data is for its owner's eyes only.
const (
	dirMode  = 0o700
	fileMode = 0o600
)

// disk is env.Disk over a directory. Each operation runs on a goroutine.
type disk struct {
	process  *Process
	root     string
	source   string
	readOnly bool
	lock     io.Closer
	busy     sync.WaitGroup

	mu   sync.Mutex
	open map[*os.File]struct{}
}

func openDisk(p *Process, c ProcessConfig) (*disk, error) {
	d := &disk{process: p, root: c.Dir, source: c.Source, readOnly: c.ReadOnly, open: map[*os.File]struct{}{}}
	_, err := os.Stat(cmp.Or(c.Source, "."))
	switch {
	case err != nil && c.Source != "":
		return nil, err
	case c.Dir == "":
		return d, nil
	case c.ReadOnly:
		_, err = os.Stat(c.Dir)
	default:
		d.lock, err = LockDir(c.Dir)
	}
	return d, err
}

// LockDir makes dir if need be, and keeps every other process from owning it
// until the lock is closed or this program ends. If one does, it is ErrLocked.
func LockDir(dir string) (lock io.Closer, err error) {
	if err = makeDurableDir(filepath.Clean(dir)); err == nil {
		lock, err = lockDir(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("directory %s: %w", dir, err)
	}
	return lock, nil
}

// makeDurableDir makes dir and its parents so that a power loss cannot undo it.
func makeDurableDir(dir string) error {
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		return syscall.ENOTDIR
	}
	parent := filepath.Dir(dir)
	if !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeDurableDir(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return err
	}
	return syncDir(parent)
}

// close waits for the operations in flight, so that none outlives the lock.
func (d *disk) close() {
	d.busy.Wait()
	for f := range d.open {
		f.Close()
	}
	if d.lock != nil {
		d.lock.Close()
	}
}

type access bool

const (
	reads  access = false
	writes access = true
)

func (d *disk) resolve(path string, a access) (string, error) {
	root, readOnly, local := d.root, d.readOnly, filepath.FromSlash(path)
	if first, rest, _ := strings.Cut(path, "/"); first == SourceDir && d.source != "" {
		root, readOnly, local = d.source, true, filepath.FromSlash(cmp.Or(rest, "."))
	}
	switch {
	case root == "":
		return "", fmt.Errorf("%s: this process has no disk", path)
	case !filepath.IsLocal(local):
		return "", fmt.Errorf("%s is outside %s: %w", path, root, fs.ErrInvalid)
	case a == writes && readOnly:
		return "", fmt.Errorf("%s is read-only to this process: %w", root, fs.ErrPermission)
	}
	return filepath.Join(root, local), nil
}

func (d *disk) do(path string, a access, op func(path string) error, done func(error)) {
	d.busy.Go(func() {
		path, err := d.resolve(path, a)
		if err == nil {
			err = diskError(op(path))
		}
		d.process.Post(func() { done(err) })
	})
}

func (d *disk) Open(path string, mode env.OpenMode, done func(env.File, error)) {
	flags := [...]int{env.ReadOnly: os.O_RDONLY, env.ReadWrite: os.O_RDWR, env.Create: os.O_RDWR | os.O_CREATE | os.O_TRUNC}
	var opened env.File
	d.do(path, mode != env.ReadOnly, func(path string) error {
		f, err := os.OpenFile(path, flags[mode], fileMode)
		if err != nil {
			return err
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.open[f], opened = struct{}{}, &file{disk: d, os: f, created: mode == env.Create}
		return nil
	}, func(err error) { done(opened, err) })
}

func (d *disk) closeFile(f *os.File) {
	d.mu.Lock()
	delete(d.open, f)
	d.mu.Unlock()
	f.Close()
}

func (d *disk) List(dir string, done func([]string, error)) {
	var names []string
	d.do(dir, reads, func(dir string) error {
		entries, err := os.ReadDir(dir)
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		return err
	}, func(err error) { done(names, err) })
}

func (d *disk) MakeDir(dir string, done func(error)) {
	d.do(dir, writes, func(dir string) error {
		if info, err := os.Stat(dir); err == nil && info.IsDir() {
			return nil
		}
		if _, err := os.Stat(filepath.Dir(dir)); err != nil {
			return err
		}
		return os.MkdirAll(dir, dirMode) // unlike Mkdir, it allows for losing a race
	}, done)
}

func (d *disk) Rename(from, to string, done func(error)) {
	d.do(from, writes, func(from string) error {
		to, err := d.resolve(to, writes)
		if err != nil {
			return err
		}
		return os.Rename(from, to)
	}, done)
}

func (d *disk) Remove(path string, done func(error)) { d.do(path, writes, os.Remove, done) }
func (d *disk) SyncDir(dir string, done func(error)) { d.do(dir, reads, syncDir, done) }

// classified is a system error that also matches one of env's.
type classified struct{ system, class error }

func (e classified) Error() string   { return e.system.Error() }
func (e classified) Unwrap() []error { return []error{e.class, e.system} }

func diskError(err error) error {
	switch {
	case err == nil:
		return nil
	case isDiskFull(err):
		return classified{err, env.ErrDiskFull}
	case errors.Is(err, syscall.EIO):
		return classified{err, env.ErrIO}
	}
	return err
}
