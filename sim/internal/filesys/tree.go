// Package filesys models what a POSIX file system keeps across a power loss.
// It has no notion of time: every call takes effect at once. It imports only
// core/env.
package filesys

import (
	"errors"
	"io/fs"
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

// A listing is a directory's entries, sorted by name.
type listing []entry

type entry struct {
	name string
	node
}

func (l listing) search(name string) (int, bool) {
	return slices.BinarySearchFunc(l, name, func(e entry, name string) int { return strings.Compare(e.name, name) })
}

func (l listing) get(name string) node {
	if i, found := l.search(name); found {
		return l[i].node
	}
	return node{}
}

// A Dir is a directory, with everything below it. The zero value is empty.
type Dir struct {
	entries  listing
	durable  listing
	unsynced []relink
	synced   int // counts the changes that came before unsynced
}

// A relink atomically takes one name from a node and gives it another. Either
// name may be empty.
type relink struct {
	from, to string
	node     node
}

func (c relink) apply(l *listing) {
	if i, found := l.search(c.from); found && (*l)[i].node == c.node {
		*l = slices.Delete(*l, i, i+1)
	}
	if i, found := l.search(c.to); found {
		(*l)[i].node = c.node
	} else if c.to != "" {
		*l = slices.Insert(*l, i, entry{c.to, c.node})
	}
}

func (d *Dir) change(c relink) {
	c.apply(&d.entries)
	d.unsynced = append(d.unsynced, c)
}

func (d *Dir) find(name string, durable bool) (node, error) {
	if !fs.ValidPath(name) { // a valid path is clean already
		if name = path.Clean(name); !fs.ValidPath(name) {
			return node{}, fs.ErrInvalid
		}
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
			at = at.dir.durable.get(part)
		default:
			at = at.dir.entries.get(part)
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
	switch n := parent.entries.get(base); {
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
		parent.change(relink{to: base, node: node{dir: new(Dir)}})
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
	case parent.entries.get(newBase).dir != nil:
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
	n := parent.entries.get(base)
	switch {
	case n == node{}:
		return fs.ErrNotExist
	case n.dir != nil && len(n.dir.entries) > 0:
		return ErrNotEmpty
	}
	parent.change(relink{from: base, node: n})
	return nil
}

// Names lists the directory, sorted.
func (d *Dir) Names() []string {
	var names []string
	for _, e := range d.entries {
		names = append(names, e.name)
	}
	return names
}

// Changes counts the changes ever made to the directory's entries.
func (d *Dir) Changes() int { return d.synced + len(d.unsynced) }

// Sync makes the first so many changes durable.
func (d *Dir) Sync(changes int) {
	for ; d.synced < changes && len(d.unsynced) > 0; d.synced++ {
		d.unsynced[0].apply(&d.durable)
		d.unsynced = d.unsynced[1:]
	}
}

// Paths appends the path of each file below the directory, in order.
func (d *Dir) Paths(prefix string, durable bool, paths []string) []string {
	entries := d.entries
	if durable {
		entries = d.durable
	}
	paths = slices.Grow(paths, len(entries))
	for _, e := range entries {
		if e.dir != nil {
			paths = e.dir.Paths(prefix+e.name+"/", durable, paths)
		} else {
			paths = append(paths, prefix+e.name)
		}
	}
	return paths
}

// LosePower keeps a random subset of what is unsynced, and makes that durable.
func (d *Dir) LosePower(r *rand.Rand) {
	if len(d.unsynced) > 0 {
		d.loseNames(r)
	}
	for _, e := range d.entries {
		if e.dir != nil {
			e.dir.LosePower(r)
		} else {
			e.file.losePower(r)
		}
	}
}

func (d *Dir) loseNames(r *rand.Rand) {
	keep := r.IntN(4) // in thirds
	for _, c := range d.unsynced {
		if r.IntN(3) < keep {
			c.apply(&d.durable)
		}
	}
	seen := make(map[*File]bool, len(d.durable))
	for i := range d.durable {
		e := &d.durable[i]
		if e.file == nil {
			continue
		}
		if seen[e.file] { // of two renames only the second survived
			e.file = e.file.clone()
		}
		seen[e.file] = true
		if dir, base := path.Split(e.file.Path); base != e.name {
			e.file.Path = dir + e.name
		}
	}
	d.synced, d.unsynced, d.entries = d.Changes(), nil, slices.Clone(d.durable)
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

func (c cloner) cloneAll(entries listing) listing {
	copied := slices.Clone(entries)
	for i := range copied {
		copied[i].node = c.clone(copied[i].node)
	}
	return copied
}
