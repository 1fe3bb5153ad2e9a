package transport_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

type reader struct {
	follower *transport.Follower
	got      []string
	marks    int
	err      error
	paused   bool
}

func (s *stage) follow(after record.Position) *reader {
	r := new(reader)
	s.do(func(e env.Env) {
		r.follower = transport.NewFollower(e, configWith(transport.Limits{PageBytes: 100}), after)
		r.follower.Next(r.take)
	})
	return r
}

func (r *reader) take(page transport.Page, err error) {
	if r.err = err; len(page.Frames) == 0 {
		r.marks++
	}
	for frame := range page.Frames.All() {
		var rec record.Record
		r.err = errors.Join(r.err, rec.Decode(frame.Raw()))
		r.got = append(r.got, string(rec.Input))
	}
	if r.err == nil && !r.paused {
		r.follower.Next(r.take)
	}
}

func (s *stage) grow(count int) {
	for range count {
		s.journal(fmt.Sprint(len(s.inputs)))
	}
}

func onRead(answer func(*wire.Read) wire.Message) func(env.Env, wire.Message, func(wire.Message)) bool {
	return func(_ env.Env, m wire.Message, reply func(wire.Message)) bool {
		read, ok := m.(*wire.Read)
		if ok {
			reply(answer(read))
		}
		return ok
	}
}

func trimmed(m *wire.Read) wire.Message { return &wire.Refusal{ID: m.ID, Code: wire.CodeTrimmed} }

func TestFollowerChangesSourceWithNoGapOrRepeat(t *testing.T) {
	faults := []struct {
		name   string
		inject func(*mockServer)
	}{
		{"killed", func(s *mockServer) { s.Kill() }},
		{"paused", func(s *mockServer) { s.Pause() }},
		{"trimmed", func(s *mockServer) { s.intercept = onRead(trimmed) }},
		{"stale", func(s *mockServer) {
			s.intercept = onRead(func(m *wire.Read) wire.Message { return &wire.Records{ID: m.ID, Stale: true} })
		}},
		{"mute", func(s *mockServer) {
			s.intercept = func(_ env.Env, m wire.Message, _ func(wire.Message)) bool { _, ok := m.(*wire.Read); return ok }
		}},
		{"on another history", func(s *mockServer) {
			s.intercept = onRead(func(m *wire.Read) wire.Message {
				frames, _ := record.Frames{}.Append(record.Position{Seq: m.From - 1, Hash: 1}, &record.Record{Seq: m.From, Kind: record.KindInput})
				return &wire.Records{ID: m.ID, Last: m.From, Frames: frames}
			})
		}},
	}
	for _, fault := range faults {
		t.Run(fault.name, func(t *testing.T) {
			s := newStage(t, 1)
			s.grow(100)
			r := s.follow(record.Position{})
			s.await(time.Second, func() bool { return len(r.got) > 20 })
			fault.inject(s.servers[0])
			s.await(8*time.Second, func() bool { return len(r.got) >= 100 })
			if s.pass(5 * time.Second); r.err != nil || !slices.Equal(r.got, s.inputs) || r.follower.Stale() {
				t.Errorf("got %q, %v", r.got, r.err)
			}
		})
	}
}

func TestFollowerFailsIfNoSourceHasTheRecords(t *testing.T) {
	s := newStage(t, 1)
	s.grow(10)
	s.servers[0].intercept, s.servers[1].intercept = onRead(trimmed), onRead(trimmed)
	s.servers[2].Kill()
	r := s.follow(record.Position{Seq: 2})
	if s.pass(time.Second); codeOf(r.err) != wire.CodeTrimmed || len(r.got) > 0 {
		t.Errorf("got %q, %v", r.got, r.err)
	}
}

func TestASourceThatCannotHelpDoesNotHideATrim(t *testing.T) {
	for _, answer := range []func(*wire.Read) wire.Message{
		func(m *wire.Read) wire.Message { return &wire.Records{ID: m.ID, First: 1, Last: 1, Stale: true} },
		func(m *wire.Read) wire.Message { return &wire.Refusal{ID: m.ID, Code: wire.CodeUnavailable} },
	} {
		s := newStage(t, 1)
		s.grow(10)
		s.servers[0].intercept, s.servers[1].intercept, s.servers[2].intercept = onRead(trimmed), onRead(answer), onRead(answer)
		r := s.follow(record.Position{Seq: 2})
		if s.pass(time.Second); codeOf(r.err) != wire.CodeTrimmed {
			t.Errorf("got %q, %v", r.got, r.err)
		}
	}
}

func TestFollowerKeepsToItsConsumersPace(t *testing.T) {
	s := newStage(t, 1)
	s.grow(100)
	r := s.follow(record.Position{Seq: 10})
	r.paused = true
	if s.pass(time.Minute); s.sent != 3 { // Hello, one page, and one ahead
		t.Errorf("it sent %d messages", s.sent)
	}
	s.servers[0].Kill()
	r.paused = false
	s.do(func(env.Env) { r.follower.Next(r.take) })
	if s.pass(time.Second); !slices.Equal(r.got, s.inputs[10:]) {
		t.Errorf("got %q, %v", r.got, r.err)
	}
}

func TestAQuietJournalGivesMarksAndNoPings(t *testing.T) {
	s := newStage(t, 1)
	r := s.follow(record.Position{})
	if s.pass(21 * time.Second); r.marks != 11 || s.sent != 13 {
		t.Errorf("%d marks for %d messages", r.marks, s.sent)
	}
}

func TestFollowerFromOldestStartsAtTheTrimPoint(t *testing.T) {
	s := newStage(t, 1)
	s.grow(10)
	s.servers[0].intercept = onRead(func(m *wire.Read) wire.Message {
		m.From = max(m.From, 7)
		return s.read(m)
	})
	r := &reader{paused: true}
	s.do(func(e env.Env) {
		r.follower = transport.NewFollowerFromOldest(e, configWith(transport.Limits{}))
		r.follower.Next(r.take)
	})
	if s.pass(time.Second); !slices.Equal(r.got, s.inputs[6:]) {
		t.Errorf("got %q, %v", r.got, r.err)
	}
}
