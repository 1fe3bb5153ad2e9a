// Package filesys models what a POSIX file system keeps across a power loss.
// It has no notion of time: every call takes effect at once. It imports only
// core/env.
package filesys

import (
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
)

// Errors beside those of package fs.
var (
	ErrIsDir    = errors.New("is a directory")
	ErrNotEmpty = errors.New("directory not empty")
)

// A node is what a name stands for: a file, a directory or, if zero, nothing.
type node struct {
	file *File
	dir  *Dir
}

// A Dir is a directory, with everything below it.
type Dir struct {
	entries  map[string]node
	durable  map[string]node
	unsynced []relink
	synced   int // counts the changes that came before unsynced
}

// A relink atomically takes one name from a node and gives it another. Either
// name may be empty.
type relink struct {
	from, to string
	node     node
}

func (c relink) apply(entries map[string]node) {
	if entries[c.from] == c.node {
		delete(entries, c.from)
	}
	if c.to != "" {
		entries[c.to] = c.node
	}
}

// NewDir returns an empty directory.
func NewDir() *Dir { return &Dir{entries: map[string]node{}, durable: map[string]node{}} }

func (d *Dir) change(c relink) {
	c.apply(d.entries)
	d.unsynced = append(d.unsynced, c)
}

func (d *Dir) find(name string, durable bool) (node, error) {
	if name = path.Clean(name); !fs.ValidPath(name) {
		return node{}, fs.ErrInvalid
	}
	at := node{dir: d}
	if name == "." {
		return at, nil
	}
	for part := range strings.SplitSeq(name, "/") {
		switch {
		case at.dir == nil:
			return node{}, fs.ErrNotExist
		case durable:
			at = at.dir.durable[part]
		default:
			at = at.dir.entries[part]
		}
	}
	if at == (node{}) {
		return at, fs.ErrNotExist
	}
	return at, nil
}

// Dir finds a directory.
func (d *Dir) Dir(name string) (*Dir, error) {
	n, err := d.find(name, false)
	if err == nil && n.dir == nil {
		err = fs.ErrInvalid
	}
	return n.dir, err
}

// File finds a file. If durable is set, it goes only by synced names.
func (d *Dir) File(name string, durable bool) (*File, error) {
	n, err := d.find(name, durable)
	if err == nil && n.file == nil {
		err = ErrIsDir
	}
	return n.file, err
}

func (d *Dir) parent(name string) (*Dir, string, error) {
	if name = path.Clean(name); name == "." || !fs.ValidPath(name) {
		return nil, "", fs.ErrInvalid
	}
	parent, err := d.Dir(path.Dir(name))
	return parent, path.Base(name), err
}

// Create makes a file, or empties the one that is there.
func (d *Dir) Create(name string) (*File, error) {
	parent, base, err := d.parent(name)
	if err != nil {
		return nil, err
	}
	switch n := parent.entries[base]; {
	case n.dir != nil:
		return nil, ErrIsDir
	case n.file != nil:
		n.file.Truncate(0)
		return n.file, nil
	}
	f := &File{Path: path.Clean(name)}
	parent.change(relink{to: base, node: node{file: f}})
	return f, nil
}

// MakeDir makes a directory, unless it is there.
func (d *Dir) MakeDir(name string) error {
	if n, err := d.find(name, false); err == nil {
		if n.dir == nil {
			return fs.ErrExist
		}
		return nil
	}
	parent, base, err := d.parent(name)
	if err == nil {
		parent.change(relink{to: base, node: node{dir: NewDir()}})
	}
	return err
}

// Rename moves a file within its directory.
func (d *Dir) Rename(from, to string) error {
	f, err := d.File(from, false)
	if err != nil {
		return err
	}
	parent, base, _ := d.parent(from)
	target, newBase, err := d.parent(to)
	switch {
	case err != nil:
		return err
	case target != parent:
		return fs.ErrInvalid
	case parent.entries[newBase].dir != nil:
		return ErrIsDir
	}
	f.Path = path.Clean(to)
	parent.change(relink{from: base, to: newBase, node: node{file: f}})
	return nil
}

// Remove deletes a file or an empty directory.
func (d *Dir) Remove(name string) error {
	parent, base, err := d.parent(name)
	if err != nil {
		return err
	}
	n, found := parent.entries[base]
	switch {
	case !found:
		return fs.ErrNotExist
	case n.dir != nil && len(n.dir.entries) > 0:
		return ErrNotEmpty
	}
	parent.change(relink{from: base, node: n})
	return nil
}

// Names lists the directory, sorted.
func (d *Dir) Names() []string { return slices.Sorted(maps.Keys(d.entries)) }

// Changes counts the changes ever made to the directory's entries.
func (d *Dir) Changes() int { return d.synced + len(d.unsynced) }

// Sync makes the first so many changes durable.
func (d *Dir) Sync(changes int) {
	for ; d.synced < changes && len(d.unsynced) > 0; d.synced++ {
		d.unsynced[0].apply(d.durable)
		d.unsynced = d.unsynced[1:]
	}
}

// Paths appends the path of each file below the directory, in order.
func (d *Dir) Paths(prefix string, durable bool, paths []string) []string {
	entries := d.entries
	if durable {
		entries = d.durable
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if dir := entries[name].dir; dir != nil {
			paths = dir.Paths(prefix+name+"/", durable, paths)
		} else {
			paths = append(paths, prefix+name)
		}
	}
	return paths
}

// LosePower keeps a random subset of what is unsynced, and makes that durable.
// Name is the directory's own path.
func (d *Dir) LosePower(name string, r *rand.Rand) {
	keep := r.IntN(4) // in thirds
	for _, c := range d.unsynced {
		if r.IntN(3) < keep {
			c.apply(d.durable)
		}
	}
	d.synced, d.unsynced, d.entries = d.Changes(), nil, maps.Clone(d.durable)
	seen := map[*File]bool{}
	for _, base := range d.Names() {
		n := d.entries[base]
		if n.dir != nil {
			n.dir.LosePower(path.Join(name, base), r)
			continue
		}
		if seen[n.file] { // of two renames only the second survived
			n.file = n.file.clone()
			d.entries[base], d.durable[base] = n, n
		}
		seen[n.file] = true
		n.file.Path = path.Join(name, base)
		n.file.losePower(r)
	}
}

// Clone copies the tree, with what is unsynced in it.
func (d *Dir) Clone() *Dir { return cloner{}.clone(node{dir: d}).dir }

type cloner map[node]node

func (c cloner) clone(n node) node {
	if copied, done := c[n]; done {
		return copied
	}
	if n.file != nil {
		c[n] = node{file: n.file.clone()}
		return c[n]
	}
	d := &Dir{entries: c.cloneAll(n.dir.entries), durable: c.cloneAll(n.dir.durable), synced: n.dir.synced}
	for _, change := range n.dir.unsynced {
		d.unsynced = append(d.unsynced, relink{change.from, change.to, c.clone(change.node)})
	}
	c[n] = node{dir: d}
	return c[n]
}

func (c cloner) cloneAll(entries map[string]node) map[string]node {
	copied := make(map[string]node, len(entries))
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		copied[name] = c.clone(entries[name])
	}
	return copied
}
