package feed

import (
	"errors"
	"slices"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

// maxReaders bounds the load that one gateway's laggards put on the sources.
const maxReaders = 4

// History reads records at any seq, over connections of its own, so that it does
// not hold up the Tail. Its callers bound how many reads wait.
type History struct {
	env     env.Env
	config  transport.Config
	readers int
	idle    []*reader // the longest idle first
	queue   []fetch
}

type fetch struct {
	from     uint64
	maxBytes int
	deadline time.Duration
	done     func(record.Frames, *wire.Refusal)
}

// A reader serves one fetch at a time. In between it reads ahead.
type reader struct {
	history  *History
	follower *transport.Follower
	timer    env.Timer
	fetch    fetch // once done, with from at the record after it
}

// NewHistory returns a History, which connects when it is first used.
func NewHistory(e env.Env, c transport.Config) *History {
	c.Limits = c.WithDefaults()
	return &History{env: e, config: c}
}

// Fetch later calls done with at least the record at from, which should exist, in
// the cluster's journal. After about Limits.StallAfter it gives up.
func (h *History) Fetch(cluster string, from uint64, maxBytes int, done func(record.Frames, *wire.Refusal)) {
	probeHistory.Hit(h.env)
	h.config.Cluster = cluster
	h.queue = append(h.queue, fetch{from, maxBytes, h.env.Now() + h.config.StallAfter, done})
	h.dispatch()
}

// Distrust says that a source has sent records of another history. Reads that
// start later begin at the next seed.
func (h *History) Distrust() {
	for _, r := range h.idle {
		r.follower.Close()
	}
	h.readers, h.idle = h.readers-len(h.idle), nil
	h.config.Seeds = slices.Concat(h.config.Seeds[1:], h.config.Seeds[:1])
}

func (h *History) dispatch() {
	for len(h.queue) > 0 && (len(h.idle) > 0 || h.readers < maxReaders) {
		f := h.queue[0]
		h.queue[0], h.queue = fetch{}, h.queue[1:]
		h.readerFor(f).start(f)
	}
}

func (h *History) readerFor(f fetch) *reader {
	i := slices.IndexFunc(h.idle, func(r *reader) bool { return r.isAt(f) })
	if len(h.idle) == 0 {
		h.readers++
		r := &reader{history: h, follower: transport.NewFollower(h.env, h.config, record.Position{})}
		r.timer = h.env.NewTimer(r.expire)
		return r
	}
	i = max(i, 0)
	r := h.idle[i]
	h.idle = slices.Delete(h.idle, i, i+1)
	return r
}

func (r *reader) isAt(f fetch) bool { return r.fetch.from == f.from && r.fetch.maxBytes == f.maxBytes }

func (r *reader) start(f fetch) {
	if !r.isAt(f) {
		r.follower.Seek(record.Position{Seq: f.from - 1}, f.maxBytes)
	}
	r.fetch = f
	r.timer.Reset(max(0, f.deadline-r.history.env.Now()))
	r.follower.Next(r.accept)
}

func (r *reader) accept(page transport.Page, err error) {
	if err == nil && len(page.Frames) == 0 {
		r.follower.Next(r.accept)
		return
	}
	r.fetch.from = page.End.Seq + 1
	if refusal, ok := errors.AsType[*wire.Refusal](err); ok && refusal.Code == wire.CodeTrimmed {
		r.finish(nil, refusal)
	} else if err != nil {
		r.fetch.from = 0 // the hash that it has may be what the sources disagree with
		r.finish(nil, wire.Refuse(wire.CodeUnavailable, "cannot read the journal: %v", err))
	} else {
		r.finish(page.Frames, nil)
	}
}

func (r *reader) expire() {
	probeHistoryFails.Hit(r.history.env)
	r.follower.Seek(record.Position{Seq: r.fetch.from - 1}, r.fetch.maxBytes)
	r.finish(nil, wire.Refuse(wire.CodeUnavailable, "no source has sent seq %d in time", r.fetch.from))
}

func (r *reader) finish(frames record.Frames, refusal *wire.Refusal) {
	h, done := r.history, r.fetch.done
	r.timer.Stop()
	r.fetch.done = nil
	h.idle = append(h.idle, r)
	done(frames, refusal)
	h.dispatch()
}
