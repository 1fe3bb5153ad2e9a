// Package feed is how relays, output gateways and signers get their records: a
// Tail that follows the journal and knows how fresh it is, a History that reads
// at any seq, and a Window that keeps the newest pages. It imports core/env,
// core/record and transport.
package feed

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

// End is the position from which a Tail that may skip starts at the newest record.
func End() record.Position { return record.Position{Seq: math.MaxInt64} }

// View is what a gateway knows of the journal.
type View struct {
	// Started says that a source has answered. Until then the rest is empty.
	Started      bool
	Cluster, App string
	// First and Last are the oldest and the newest seq at the source.
	First, Last uint64
	// Position is that of the last record received.
	Position record.Position
}

// Status is a gateway's standing with its sources.
type Status struct {
	// Ready says that it follows a source that is up to date. Otherwise Problem
	// is a sentence for the operator.
	Ready   bool
	Problem string
	// Seq is the last record that it has dealt with, and Lag how many more its
	// source has.
	Seq, Lag uint64
}

// A Tail follows the journal for as long as its process lives.
type Tail struct {
	View
	env      env.Env
	limits   transport.Limits
	follower *transport.Follower
	maxLag   uint64
	deliver  func(first uint64, frames record.Frames)
	onPage   func(transport.Page, error)

	asking, paused bool
	fresh          bool          // the last page was
	freshUntil     time.Duration // so that a change of source does not count as stale
	refusal        error
}

// NewTail calls deliver with each page after a position, and without frames for
// each progress mark. Unless maxLag is zero, it skips to the journal's end when it
// is further behind than that, or when the next record has been trimmed.
func NewTail(e env.Env, c transport.Config, after record.Position, maxLag uint64, deliver func(first uint64, frames record.Frames)) *Tail {
	t := &Tail{env: e, limits: c.WithDefaults(), follower: transport.NewFollower(e, c, after), maxLag: maxLag, deliver: deliver}
	if after != End() {
		t.Position = after
	}
	t.onPage = t.accept
	t.ask()
	return t
}

// Pause stops reading after the page that is on its way, or with false goes on.
func (t *Tail) Pause(paused bool) {
	t.paused = paused
	t.ask()
}

// Stale reports whether the Tail has lacked an up-to-date source for a while.
func (t *Tail) Stale() bool {
	return (!t.fresh || t.follower.Stale()) && t.env.Now() >= t.freshUntil
}

// Status describes the Tail, for a gateway that has dealt with the records up to seq.
func (t *Tail) Status(seq uint64) Status {
	s := Status{Ready: !t.Stale(), Seq: seq, Lag: max(t.Last, seq) - seq}
	switch trouble := t.follower.Trouble(); {
	case s.Ready:
	case errors.Is(t.refusal, record.ErrNotNext):
		s.Problem = fmt.Sprintf("the sources have another history than the one followed up to seq %d: %v", t.Position.Seq, t.refusal)
	case t.refusal != nil:
		s.Problem = fmt.Sprintf("the sources refuse to send seq %d: %v", t.Position.Seq+1, t.refusal)
	case t.Started && t.Last < t.Position.Seq:
		s.Problem = fmt.Sprintf("the source ends at seq %d, and had reached %d before", t.Last, t.Position.Seq)
	case trouble != nil:
		s.Problem = fmt.Sprintf("no source is up to date: %v", trouble)
	default:
		s.Problem = "no source is up to date yet"
	}
	return s
}

func (t *Tail) ask() {
	if !t.asking && !t.paused {
		t.asking = true
		t.follower.Next(t.onPage)
	}
}

func (t *Tail) accept(page transport.Page, err error) {
	if err != nil {
		t.refused(err)
		return
	}
	first := t.Position.Seq + 1
	if page.End == End() || t.maxLag > 0 && page.Last > page.End.Seq+t.maxLag {
		probeSkipped.Hit(t.env)
		page.End, page.Frames = record.Position{Seq: page.Last}, nil
		t.follower.Seek(page.End, t.limits.PageBytes)
	}
	t.View = View{Started: true, Cluster: page.Cluster, App: page.App, First: page.First, Last: page.Last, Position: page.End}
	if t.fresh = !page.Stale && page.Last >= page.End.Seq; t.fresh {
		t.freshUntil = t.env.Now() + t.limits.PollWait
	}
	if len(page.Frames) > 0 || page.Last == page.End.Seq {
		t.refusal = nil
	}
	t.deliver(first, page.Frames)
	t.askAgain()
}

func (t *Tail) askAgain() {
	t.asking = false
	t.ask()
}

func (t *Tail) refused(err error) {
	if r, ok := errors.AsType[*wire.Refusal](err); ok && r.Code == wire.CodeTrimmed && t.maxLag > 0 {
		t.follower.Seek(End(), t.limits.PageBytes)
		t.askAgain()
		return
	}
	if t.refusal == nil {
		t.env.Log().Error("cannot follow the journal", "seq", t.Position.Seq+1, "cause", err)
	}
	t.refusal = err
	env.After(t.env, t.limits.PollWait, t.askAgain)
}

// Trimmed is the refusal of a record that is gone. first is the oldest one kept,
// as far as the gateway knows.
func Trimmed(seq, first uint64) *wire.Refusal {
	return wire.Refuse(wire.CodeTrimmed, "seq %d has been trimmed: the journal starts at seq %d or later", seq, max(first, seq+1))
}

const (
	probeSkipped      env.Sometimes = "feed.skipped-to-end"
	probeHistory      env.Sometimes = "feed.history-read"
	probeHistoryFails env.Sometimes = "feed.history-timed-out"
)

// Probes lists the package's probes.
func Probes() []env.Probe { return []env.Probe{probeSkipped, probeHistory, probeHistoryFails} }
