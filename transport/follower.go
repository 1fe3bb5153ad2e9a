package transport

import (
	"errors"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/transport/wire"
)

var (
	errStale = errors.New("the source is out of touch with the cluster")
	errSlow  = errors.New("the source is slow to read its records")
)

// A Page is the next records of the journal. Without any it is a progress mark.
type Page struct {
	Frames record.Frames   // verified, and the consumer's to keep
	End    record.Position // of the last record delivered so far
	// First and Last are the oldest and the newest seq that the source has.
	First, Last uint64
	// Stale says that other sources may have more than Last.
	Stale bool
	// Cluster and App say whose journal this is.
	Cluster, App string
}

// A Follower reads the journal from nodes or relays, at its consumer's pace. It
// changes source when one fails, is silent, slow or stale, and checks that each
// page continues the one before.
type Follower struct {
	env  env.Env
	link *Link

	position   record.Position // after the pages delivered or held
	fromOldest bool            // until the first record has come
	readID     uint64
	reading    bool
	marked     bool // this connection has answered a Read
	stale      bool
	sourceLast uint64 // the newest seq that the source has reported
	askedAt    time.Duration

	consumer func(Page, error)
	held     *Page // read ahead
	handOver *env.Flusher
}

// NewFollower returns a Follower of the records after a position, whose Hash may
// be zero if it is not known. c.Seeds must not be empty.
func NewFollower(e env.Env, c Config, after record.Position) *Follower {
	f := &Follower{env: e, position: after, stale: true}
	f.link = NewLink(e, c, wire.ServiceJournal, LinkEvents{Ready: f.ready, Answer: f.answer, Lost: f.lost})
	f.handOver = env.NewFlusher(e, f.deliver)
	return f
}

// NewFollowerFromOldest returns a Follower that starts at the oldest record that
// its first source keeps.
func NewFollowerFromOldest(e env.Env, c Config) *Follower {
	f := NewFollower(e, c, record.Position{})
	f.fromOldest = true
	return f
}

// Next calls done once, with the next page. Each new source answers at once, and
// a quiet one after Limits.PollWait. While no source can be reached, nothing
// happens. Only one Next may be outstanding.
//
// An error says that every source that could be reached refused. It wraps a
// *wire.Refusal, with CodeTrimmed if the records are gone, or record.ErrNotNext
// if their journal is another. Next may be called again.
func (f *Follower) Next(done func(Page, error)) {
	f.consumer = done
	if f.held != nil {
		f.handOver.Request()
		return
	}
	f.read()
}

// Seek drops any outstanding Next, and goes on after another position, over the
// same connection. Its pages then have up to pageBytes, or one record.
func (f *Follower) Seek(after record.Position, pageBytes int) {
	f.moveTo(after)
	f.fromOldest, f.link.config.PageBytes = false, pageBytes
	f.consumer, f.held, f.reading, f.marked = nil, nil, false, false
}

func (f *Follower) moveTo(after record.Position) {
	if after.Seq > f.position.Seq {
		f.link.rejection = nil // that an earlier record is trimmed says nothing of the next
	}
	f.position = after
}

// Stale reports whether the Follower lacks a source that is up to date.
func (f *Follower) Stale() bool { return f.stale }

// Trouble is why the Follower left its last source, until another delivers.
func (f *Follower) Trouble() error { return f.link.trouble }

// Welcome is the present source's Welcome. It is nil between sources.
func (f *Follower) Welcome() *wire.Welcome { return f.link.Welcome() }

// Close drops the connection, and any outstanding Next.
func (f *Follower) Close() {
	f.consumer, f.held, f.reading = nil, nil, false
	f.link.Close()
}

func (f *Follower) read() {
	if f.reading {
		return
	}
	if f.link.welcome == nil {
		f.link.Connect()
		return
	}
	f.readID++
	limits := &f.link.config.Limits
	m := &wire.Read{ID: f.readID, From: f.position.Seq + 1, MaxBytes: uint64(limits.PageBytes)}
	if f.fromOldest {
		m.From = 0
	}
	if f.marked {
		m.Wait = limits.PollWait
	}
	f.reading, f.askedAt = f.link.Send(m) == nil, f.env.Now()
}

func (f *Follower) ready() {
	if f.consumer != nil && f.held == nil {
		f.read()
	}
}

func (f *Follower) answer(m wire.Message) {
	if !f.reading || answerID(m) != f.readID {
		return
	}
	f.reading = false
	switch m := m.(type) {
	case *wire.Records:
		f.accept(m)
	case *wire.Refusal:
		if m.Code.Retryable() {
			f.link.moveOn(m)
		} else {
			f.link.Reject(m)
		}
	default:
		f.link.Reject(wire.Refuse(wire.CodeMismatch, "the server answered with %T", m))
	}
}

func (f *Follower) accept(m *wire.Records) {
	start := f.position
	if f.fromOldest {
		if first, err := record.ParseFrame(m.Frames); err == nil {
			start.Seq = first.Seq() - 1
		}
	}
	end, err := m.Frames.Verify(start)
	if err != nil {
		f.link.Reject(err)
		return
	}
	// A read that may have waited for new records says nothing of the source's speed.
	slow := (!f.marked || start.Seq < f.sourceLast) && f.env.Now()-f.askedAt > f.link.config.DeadAfter
	f.moveTo(end)
	f.sourceLast, f.fromOldest = m.Last, f.fromOldest && len(m.Frames) == 0
	f.marked, f.stale = true, m.Stale
	f.held = &Page{Frames: m.Frames, End: end, First: m.First, Last: m.Last, Stale: m.Stale}
	f.held.Cluster, f.held.App = f.link.welcome.Cluster, f.link.welcome.App
	if m.Stale && (len(m.Frames) == 0 || end.Seq >= m.Last) {
		probeStaleSource.Hit(f.env)
		f.link.moveOn(errStale)
	} else if slow && end.Seq < m.Last {
		probeSlowSource.Hit(f.env)
		f.link.moveOn(errSlow) // the page is kept, so even a round of slow sources gets on
	}
	f.deliver()
}

func (f *Follower) deliver() {
	done, page := f.consumer, f.held
	if done == nil || page == nil {
		return
	}
	f.consumer, f.held = nil, nil
	if len(page.Frames) > 0 && page.Last > page.End.Seq && f.link.welcome != nil {
		f.read() // the source fetches more while the consumer works
	}
	done(*page, nil)
}

func (f *Follower) lost(cause error, final bool) {
	f.reading, f.marked, f.stale = false, false, true
	if final && f.held != nil && len(f.held.Frames) == 0 {
		f.held = nil // a stale source's mark, which would hide the error
	}
	switch done := f.consumer; {
	case done == nil || f.held != nil:
	case final:
		f.consumer = nil
		done(Page{End: f.position}, cause)
	default:
		f.link.Connect()
	}
}
