package signer

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/statefile"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/internal/diskio"
)

const (
	stateName = "state"
	rowPrefix = "hashes-"

	cannotSign = "without it the signer could contradict what it has signed. " +
		"Restore the directory from another signer of this cluster, or start with a new directory and a new key"
)

// rows has new hashes for each row. Row r is every node at level r*tileHeight,
// in order, and the levels between rows are computed when they are needed.
type rows [][]byte

func (rs *rows) add(row int, hashes []byte) {
	for len(*rs) <= row {
		*rs = append(*rs, nil)
	}
	(*rs)[row] = append((*rs)[row], hashes...)
}

// A store is the signer's directory: its state, and a file for each row.
type store struct {
	env env.Env
	dir string
	// committed is durable. Before the first commit it has no cluster.
	committed state
	files     []env.File // by row
}

func (s *store) statePath() string      { return path.Join(s.dir, stateName) }
func (s *store) rowPath(row int) string { return path.Join(s.dir, rowPrefix+strconv.Itoa(row)) }

// rowLength is how many hashes of a row are committed.
func (s *store) rowLength(row int) uint64 {
	return s.committed.tree.Size() >> (row * s.committed.tileHeight)
}

func (s *store) open(done func(error)) {
	d := s.env.Disk()
	var names []string
	load := func(done func(error)) {
		statefile.Load(s.env, s.statePath(), func(data []byte, err error) { done(s.adopt(data, err, names)) })
	}
	openRows := func(done func(error)) {
		count := 0
		for s.rowLength(count) > 0 {
			count++
		}
		s.openRows(count, done)
	}
	diskio.Run(done, diskio.MakeDir(d, s.dir), diskio.List(d, s.dir, &names), load, openRows)
}

func (s *store) adopt(data []byte, err error, names []string) error {
	used := slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, rowPrefix) })
	switch {
	case errors.Is(err, fs.ErrNotExist) && !used:
		return nil
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, statefile.ErrDamaged):
		return fmt.Errorf("%w: %s", err, cannotSign)
	case err != nil:
		return err
	}
	if s.committed, err = decodeState(data); err != nil {
		return fmt.Errorf("%s: %w", s.statePath(), err)
	}
	probeResumed.Hit(s.env)
	return nil
}

// openRows opens or makes the files of the first count rows.
func (s *store) openRows(count int, done func(error)) {
	if len(s.files) >= count {
		done(nil)
		return
	}
	d, name := s.env.Disk(), s.rowPath(len(s.files))
	var file env.File
	open := func(done func(error)) {
		diskio.Open(d, name, env.ReadWrite, &file)(func(err error) {
			if errors.Is(err, fs.ErrNotExist) {
				diskio.Open(d, name, env.Create, &file)(done)
			} else {
				done(err)
			}
		})
	}
	diskio.Run(func(err error) {
		if err != nil {
			done(err)
			return
		}
		s.files = append(s.files, file)
		s.openRows(count, done)
	}, open)
}

// commit makes next the committed state, given the hashes that it adds. After an
// error it may be called again with the same, unless that is a diskio.ErrSync.
func (s *store) commit(next state, added rows, done func(error)) {
	var steps []diskio.Step
	if s.committed.cluster == "" && len(added) > 0 {
		// A state comes before any row, so that rows without one mean that it was lost.
		steps = append(steps, s.save(state{cluster: next.cluster, tileHeight: next.tileHeight}))
	}
	if len(added) > 0 && s.rowLength(len(added)-1) == 0 {
		steps = append(steps, func(done func(error)) { s.openRows(len(added), done) }, diskio.SyncDir(s.env.Disk(), s.dir))
	}
	for row, hashes := range added {
		steps = append(steps, s.write(row, s.rowLength(row), hashes))
	}
	diskio.Run(done, append(steps, s.save(next))...)
}

func (s *store) save(next state) diskio.Step {
	return func(done func(error)) {
		statefile.Save(s.env, s.statePath(), next.encode(), func(err error) {
			if err == nil {
				s.committed = next
			}
			done(err)
		})
	}
}

func (s *store) write(row int, index uint64, hashes []byte) diskio.Step {
	return func(done func(error)) {
		diskio.WriteSync(s.files[row], int64(index)*evidence.HashSize, [][]byte{hashes}, done)
	}
}

// read returns up to count hashes of a row, unchecked.
func (s *store) read(row int, index uint64, count int, done func([]evidence.Hash, error)) {
	s.files[row].ReadAt(int64(index)*evidence.HashSize, count*evidence.HashSize, func(data []byte, err error) {
		done(splitHashes(data), err)
	})
}
