// Package relay serves the journal's raw records, so that readers need not load
// the nodes. It speaks the nodes' own protocol (wire.ServiceJournal), so relays
// can be chained, and the public API (api.ServiceRecords). Both take the journal
// right. History and live records come the same way, at each reader's own pace.
//
// A relay stores nothing. It is written against core/env, and imports
// core/journal and transport.
package relay

import (
	"errors"
	"slices"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/journal"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/gateways/internal/feed"
	"github.com/sequencer/sequencer/gateways/internal/serve"
	"github.com/sequencer/sequencer/transport/api"
	"github.com/sequencer/sequencer/transport/wire"
)

// envelopeBytes is at least what a message adds to the frames in it.
const envelopeBytes = 64

// Relay is a running relay. Its methods belong to its process's loop.
type Relay struct {
	env    env.Env
	config Config
	server *serve.Server

	tail    tail
	view    *feed.View // the tail's
	recent  feed.Window[record.Frames]
	disk    *disk         // nil without a journal directory
	history *feed.History // nil without seeds
}

// A tail is where the newest records come from.
type tail interface {
	Stale() bool
	Status(seq uint64) feed.Status
}

// Status describes a relay.
type Status struct {
	feed.Status
	Readers int
}

// Start runs a relay on e. c must be valid.
func Start(e env.Env, c Config) *Relay {
	c.Limits, c.Source.Limits = c.Limits.withDefaults(), c.Source.WithDefaults()
	r := &Relay{
		env: e, config: c,
		server: serve.NewServer(e, c.Limits.MaxReaders, c.Limits.MarkInterval),
		recent: feed.Window[record.Frames]{MaxBytes: c.Limits.CacheBytes},
	}
	if c.Journal != "" {
		r.disk = &disk{reader: journal.NewReader(e.Disk(), c.Journal)}
	}
	if len(c.Source.Seeds) > 0 {
		t := feed.NewTail(e, c.Source, feed.End(), c.Limits.MaxLag, r.accept)
		r.tail, r.view, r.history = t, &t.View, feed.NewHistory(e, c.Source)
	} else {
		p := newPoller(e, &r.config, r.accept)
		r.tail, r.view, r.disk.onTrimmed = p, &p.View, p.remeasure
	}
	r.server.Listen(wire.ServiceJournal, busy, r.greet)
	serve.Handle(r.server, api.ServiceRecords, r.openStream)
	return r
}

// Status returns the relay's present state.
func (r *Relay) Status() Status {
	return Status{Status: r.tail.Status(r.view.Position.Seq), Readers: r.server.Len()}
}

func (r *Relay) accept(first uint64, frames record.Frames) {
	if len(frames) > 0 {
		r.recent.Add(first, r.view.Position.Seq, len(frames), frames)
	}
	r.server.Wake()
}

func (r *Relay) stale() bool {
	stale := r.tail.Stale()
	if stale {
		probeStale.Hit(r.env)
	}
	return stale
}

// read calls done, perhaps at once, with the record at from and those after it
// that fit into maxBytes. from must not be past the relay's position.
func (r *Relay) read(from uint64, maxBytes int, done func(record.Frames, *wire.Refusal)) {
	if maxBytes = min(maxBytes, r.config.Source.PageBytes, r.env.MaxMessage()-envelopeBytes); buggifyOne.Fires(r.env) {
		maxBytes = 1
	}
	if frames := r.readRecent(from, maxBytes); frames != nil {
		done(frames, nil)
		return
	}
	if r.disk == nil {
		r.history.Fetch(r.view.Cluster, from, maxBytes, done)
		return
	}
	r.disk.read(from, maxBytes, func(frames record.Frames, err error) {
		switch {
		case len(frames) > 0:
			probeFromDisk.Hit(r.env)
			done(frames, nil)
		case r.history != nil:
			r.history.Fetch(r.view.Cluster, from, maxBytes, done)
		case errors.Is(err, journal.ErrTrimmed):
			done(nil, feed.Trimmed(from, r.view.First))
		case err != nil:
			done(nil, wire.Refuse(wire.CodeUnavailable, "cannot read the journal: %v", err))
		default:
			done(nil, wire.Refuse(wire.CodeUnavailable, "the journal has lost seq %d, and its node has yet to write it again", from))
		}
	})
}

func (r *Relay) readRecent(from uint64, maxBytes int) (frames record.Frames) {
	for {
		page, ok := r.recent.Find(from)
		if !ok {
			return frames
		}
		start, end := 0, 0
		for f := range page.All() {
			if f.Seq() < from {
				start += len(f)
			} else if taken := len(frames) + end - start; taken > 0 && taken+len(f) > maxBytes {
				break
			} else {
				from++
			}
			end += len(f)
		}
		if frames == nil {
			frames = slices.Clip(page[start:end]) // so that appending copies
		} else {
			frames = append(frames, page[start:end]...)
		}
		if end < len(page) {
			return frames
		}
	}
}

func denied(caller env.Identity) *wire.Refusal {
	if caller.Has(wire.RightJournal) {
		return nil
	}
	return wire.Refuse(wire.CodeDenied, "%q lacks the %s right", caller.Name, wire.RightJournal)
}

func (r *Relay) notReady() *wire.Refusal {
	return wire.Refuse(wire.CodeUnavailable, "this relay is not ready: %s", r.Status().Problem)
}
