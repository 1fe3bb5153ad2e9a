// Package datadir works on a node's files without a node: it reads and replays
// a journal, takes a backup from a running cluster, and turns a backup or what
// is left of a data directory into the seed of a new cluster.
//
// Each job is the whole work of a process, written against env, and that process
// should stop once it is done. A job reads a source directory, which it never
// changes and a node may be using, and writes to the root of the process's disk.
// The package imports core and transport.
package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/journal"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/core/statefile"
	"github.com/sequencer/sequencer/internal/diskio"
)

// manifestFile is the state file that a backup ends with.
const manifestFile = "backup"

const pageBytes = 1 << 20

// ErrUnknownApp says that a job needs an application that it was not given.
var ErrUnknownApp = errors.New("unknown application")

// Summary describes a journal. As JSON, it is also a backup's manifest.
type Summary struct {
	Cluster string `json:"cluster"`
	App     string `json:"app"`
	First   uint64 `json:"first"`
	Last    uint64 `json:"last"`
	Hash    uint64 `json:"hash,string"` // the running hash at Last
	// Snapshot is the seq of the snapshot that was used or written, if any.
	Snapshot uint64 `json:"snapshot,omitempty"`
	// Unfinished counts bytes after Last that are no record: a write that was
	// under way or torn, or damage to the newest records.
	Unfinished int64 `json:"unfinished_bytes,omitempty"`
	// Salvaged counts the last records that a restore derived from the WAL, since
	// the journal lacks them. LogUnused is why it could not look for any.
	Salvaged  uint64 `json:"salvaged,omitempty"`
	LogUnused error  `json:"-"`
	// IsBackup says that a manifest vouches for Last. A data directory's journal
	// may end before the last input that was acknowledged.
	IsBackup bool `json:"-"`
}

// source is a data directory or a backup.
type source struct {
	Summary // without a Hash, unless it is a backup
	disk    env.Disk
	dir     string
	names   []string
	reader  *journal.Reader
}

// open finds out what the directory is, and whose. A node's may no longer say.
func (s *source) open(done func(error)) {
	s.disk.List(s.dir, func(names []string, err error) {
		s.names, s.reader = names, journal.NewReader(s.disk, path.Join(s.dir, node.JournalDir))
		if err == nil && !slices.Contains(names, node.JournalDir) {
			err = fmt.Errorf("this is no data directory or backup: it has no %s/, only %q", node.JournalDir, names[:min(len(names), 10)])
		}
		if err != nil {
			done(err)
			return
		}
		statefile.Peek(s.disk, path.Join(s.dir, manifestFile), func(data []byte, err error) {
			if s.IsBackup = err == nil; s.IsBackup {
				err = json.Unmarshal(data, &s.Summary)
			}
			if !errors.Is(err, fs.ErrNotExist) {
				done(err)
				return
			}
			node.ReadOwner(s.disk, s.dir, func(cluster, app string, err error) {
				if s.Cluster, s.App = cluster, app; errors.Is(err, fs.ErrNotExist) || errors.Is(err, statefile.ErrDamaged) {
					err = nil
				}
				done(err)
			})
		})
	})
}

// measure finds the ends of the journal, unless a manifest has told them. Damage
// at the end makes Last a record that cannot be read, so that it is not missed.
func (s *source) measure(done func(error)) {
	if s.IsBackup {
		done(nil)
		return
	}
	s.reader.Extent(func(x journal.Extent, err error) {
		if s.First, s.Last, s.Unfinished = x.First, x.Last, x.Unfinished; errors.Is(err, journal.ErrDamaged) {
			s.Last, err = s.Last+1, nil
		}
		done(err)
	})
}

// app picks the source's application, or else the only one.
func (s *source) app(apps []machine.App) (machine.App, error) {
	i := slices.IndexFunc(apps, func(a machine.App) bool { return a.Name == s.App })
	switch {
	case i >= 0:
		return apps[i], nil
	case s.App != "":
		return machine.App{}, fmt.Errorf("%w: the journal is that of %q", ErrUnknownApp, s.App)
	case len(apps) != 1:
		return machine.App{}, fmt.Errorf("%w: the directory does not say whose journal it has", ErrUnknownApp)
	}
	s.App = apps[0].Name
	return apps[0], nil
}

func damageAt(seq uint64) error { return &journal.DamageError{Seq: seq, File: node.JournalDir + "/"} }

// pages hands the records from a seq through another to use, a page at a time.
func (s *source) pages(from, through uint64, use func(record.Frames, func(error)), done func(error)) {
	if from > through {
		done(nil)
		return
	}
	s.reader.Read(from, pageBytes, func(frames record.Frames, err error) {
		if err == nil && len(frames) == 0 {
			err = damageAt(from)
		}
		if err != nil {
			done(err)
			return
		}
		frames, _, last := frames.Cut(through)
		use(frames, func(err error) {
			if err != nil {
				done(err)
				return
			}
			s.pages(last.Seq+1, through, use, done)
		})
	})
}

// Scan hands the records in dir to each, verified and in order. It starts at a
// seq, or with zero at the oldest, and takes limit records, or with zero all.
func Scan(e env.Env, dir string, from, limit uint64, each func(record.Frames) error, done func(Summary, error)) {
	s := &source{disk: e.Disk(), dir: dir}
	read := func(done func(error)) {
		if from == 0 {
			from = s.First
		}
		at, through := record.Position{Seq: from - 1}, s.Last
		if limit > 0 && from <= through {
			through = from + min(limit-1, through-from)
		}
		s.pages(from, through, func(frames record.Frames, next func(error)) {
			var err error
			if at, err = frames.Verify(at); err == nil {
				err = each(frames)
			}
			next(err)
		}, done)
	}
	diskio.Run(func(err error) { done(s.Summary, err) }, s.open, s.measure, read)
}
