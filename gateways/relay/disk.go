package relay

import (
	"errors"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/journal"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/gateways/internal/feed"
)

const (
	// maxDiskReads bounds the load that the relay puts on its node's disk.
	maxDiskReads = 4
	// maxQueuedReads is reached only if readers keep reconnecting while it stalls.
	maxQueuedReads = 1 << 15
)

var errDiskBusy = errors.New("too many reads are waiting for the disk")

// disk reads history from the journal beside the relay.
type disk struct {
	reader    *journal.Reader
	onTrimmed func() // may be nil
	running   int
	queue     []func()
}

func (d *disk) read(from uint64, maxBytes int, done func(record.Frames, error)) {
	if len(d.queue) >= maxQueuedReads {
		done(nil, errDiskBusy)
		return
	}
	if d.running == maxDiskReads {
		d.queue = append(d.queue, func() { d.read(from, maxBytes, done) })
		return
	}
	d.running++
	d.reader.Read(from, maxBytes, func(frames record.Frames, err error) {
		if d.running--; len(d.queue) > 0 {
			next := d.queue[0]
			d.queue[0], d.queue = nil, d.queue[1:]
			next()
		}
		if errors.Is(err, journal.ErrTrimmed) && d.onTrimmed != nil {
			d.onTrimmed()
		}
		done(frames, err)
	})
}

// A poller is the tail of a relay that has only a journal directory.
type poller struct {
	feed.View
	env     env.Env
	config  *Config
	reader  *journal.Reader
	deliver func(first uint64, frames record.Frames)
	timer   env.Timer

	measured   bool // First and Last are believed
	freshUntil time.Duration
	trouble    error
}

func newPoller(e env.Env, c *Config, deliver func(uint64, record.Frames)) *poller {
	p := &poller{env: e, config: c, reader: journal.NewReader(e.Disk(), c.Journal), deliver: deliver}
	p.Cluster, p.App = c.Source.Cluster, c.Source.App
	p.timer = env.After(e, 0, p.poll)
	return p
}

// Stale cannot tell a quiet cluster from a node that is cut off, so it warns of both.
func (p *poller) Stale() bool { return p.env.Now() >= p.freshUntil }

func (p *poller) Status(seq uint64) feed.Status {
	s := feed.Status{Ready: p.Started && p.trouble == nil, Seq: seq}
	if p.trouble != nil {
		s.Problem = "cannot read the journal: " + p.trouble.Error()
	} else if !p.Started {
		s.Problem = "looking for the journal's end"
	}
	return s
}

func (p *poller) remeasure() { p.measured = false }

func (p *poller) poll() {
	if !p.measured {
		p.reader.Extent(p.measure)
		return
	}
	p.reader.Read(p.Position.Seq+1, p.config.Source.PageBytes, func(frames record.Frames, err error) {
		end := p.Position
		if err == nil {
			end, err = frames.Verify(p.Position)
		}
		if p.trouble = err; err != nil {
			p.measured = false
			p.timer.Reset(p.config.Source.MaxBackoff)
			return
		}
		if len(frames) == 0 {
			p.timer.Reset(p.config.Limits.PollInterval)
			return
		}
		p.advance(end, frames)
	})
}

func (p *poller) measure(x journal.Extent, err error) {
	if p.trouble = err; err != nil {
		p.timer.Reset(p.config.Source.MaxBackoff)
		return
	}
	p.measured, p.First = true, x.First
	if !p.Started || x.First > p.Position.Seq+1 {
		p.Started = true
		p.advance(record.Position{Seq: x.Last}, nil)
		return
	}
	p.poll()
}

func (p *poller) advance(end record.Position, frames record.Frames) {
	first := p.Position.Seq + 1
	p.Position, p.Last, p.freshUntil = end, end.Seq, p.env.Now()+p.config.Source.PollWait
	p.deliver(first, frames)
	p.poll()
}
