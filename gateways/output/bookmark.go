package output

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/core/statefile"
	"github.com/sequencer/sequencer/gateways/internal/feed"
	"github.com/sequencer/sequencer/internal/diskio"
	"github.com/sequencer/sequencer/internal/flat"
	"github.com/sequencer/sequencer/internal/format"
)

var bookmarkFormat = format.Format{Name: "resume position", Magic: "SQOP", Version: 1}

// A bookmark is the gateway's resume position. After a restart it puts the pages
// that returning subscribers need back in memory, and its hash keeps the gateway
// from continuing their streams with another history. Subscribers have their own
// positions, so nothing is lost or repeated if it is old or missing.
type bookmark struct {
	env      env.Env
	name     string
	interval time.Duration
	timer    env.Timer
	busy     bool // a save is due or under way

	cluster         string
	position, saved record.Position
}

// open calls done with where to go on, and pins c.Source to the cluster on disk.
func (b *bookmark) open(e env.Env, c *Config, done func(record.Position)) {
	*b = bookmark{env: e, name: path.Join(c.Dir, "position"), interval: c.Limits.SaveInterval}
	b.timer = e.NewTimer(b.save)
	diskio.Run(func(err error) {
		switch {
		case errors.Is(err, statefile.ErrDamaged), errors.Is(err, env.ErrDiskFull):
			e.Log().Warn("starting at the journal's end", "cause", err)
			done(feed.End())
		case errors.Is(err, fs.ErrNotExist):
			done(feed.End())
		case err != nil:
			e.Stop(err)
		case c.Source.Cluster != "" && c.Source.Cluster != b.cluster:
			e.Stop(fmt.Errorf("%s is a position in cluster %q, not %q: give this gateway a new directory", b.name, b.cluster, c.Source.Cluster))
		default:
			probeResumed.Hit(e)
			c.Source.Cluster = b.cluster
			done(b.position)
		}
	}, diskio.MakeDir(e.Disk(), c.Dir), b.load)
}

func (b *bookmark) load(done func(error)) {
	statefile.Load(b.env, b.name, func(data []byte, err error) {
		if err == nil {
			err = b.decode(data)
		}
		done(err)
	})
}

func (b *bookmark) decode(data []byte) error {
	data, err := bookmarkFormat.Unwrap(data, statefile.ErrDamaged)
	if err != nil {
		return fmt.Errorf("%s: %w", b.name, err)
	}
	r := flat.NewReader(data)
	b.cluster, b.position = r.Text(), record.Position{Seq: r.Word(), Hash: r.Word()}
	b.saved = b.position
	if err := r.Finish(); err != nil {
		return fmt.Errorf("%s: %w: %w", b.name, statefile.ErrDamaged, err)
	}
	return nil
}

func (b *bookmark) advance(cluster string, p record.Position) {
	b.cluster, b.position = cluster, p
	if !b.busy && b.position != b.saved {
		b.busy = true
		b.timer.Reset(b.interval)
	}
}

func (b *bookmark) save() {
	p := b.position
	data := flat.AppendWord(flat.AppendWord(flat.AppendBytes(nil, b.cluster), p.Seq), p.Hash)
	statefile.Save(b.env, b.name, bookmarkFormat.Wrap(data), func(err error) {
		if err != nil {
			b.env.Log().Warn("cannot save the resume position", "cause", err) // the next save writes new files
		} else {
			b.saved = p
		}
		b.busy = false
		b.advance(b.cluster, b.position)
	})
}
