package relay_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/journal"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/gateways/internal/sourcetest"
	"github.com/sequencer/sequencer/gateways/relay"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/api"
	"github.com/sequencer/sequencer/transport/wire"
)

type world struct {
	*sourcetest.World
	t *testing.T
}

func newWorld(t *testing.T, seed uint64) world { return world{sourcetest.New(t, seed), t} }

func (w world) write(n int) {
	for range n {
		w.Append("alice", fmt.Sprint("input ", w.Last()+1))
	}
}

func (w world) relay(name string, c relay.Config, options ...sim.Option) *sim.Process {
	if err := c.Validate(); err != nil {
		w.t.Fatal(err)
	}
	return w.Add(name, func(e env.Env) { relay.Start(e, c) }, options...)
}

// A reader follows relays from seq 1.
type reader struct {
	frames []byte
	page   transport.Page
	err    error
}

func (w world) follow(name string, relays []env.Addr, options ...sim.Option) *reader {
	r := new(reader)
	w.Add(name, func(e env.Env) {
		f := transport.NewFollower(e, transport.Config{Seeds: relays}, record.Position{})
		var next func(transport.Page, error)
		next = func(p transport.Page, err error) {
			if r.frames, r.page, r.err = append(r.frames, p.Frames...), p, err; err == nil {
				f.Next(next)
			}
		}
		f.Next(next)
	}, options...)
	return r
}

func (w world) awaitAll(r *reader) {
	w.t.Helper()
	w.Await("the last record", func() bool { return r.page.End.Seq == w.Last() || r.err != nil })
	if r.err != nil || !bytes.Equal(r.frames, slices.Concat(w.Frames...)) {
		w.t.Fatalf("the reader's frames are not the journal's (error: %v)", r.err)
	}
}

// records makes a ReadRecords call, and checks its records against the journal.
func (w world) records(to *sim.Process, request *api.ReadRecordsRequest, options ...sim.Option) (seqs []uint64, failure *api.Error) {
	w.t.Helper()
	var r api.ReadRecordsResponse
	for _, msg := range w.Call(to, api.ServiceRecords, request, options...) {
		if err := proto.Unmarshal(msg, &r); err != nil {
			w.t.Fatal(err)
		}
		for i, raw := range r.Records {
			seq := r.Next - uint64(len(r.Records)-i)
			if seqs = append(seqs, seq); !bytes.Equal(raw, w.Frames[seq-1].Raw()) {
				w.t.Fatalf("seq %d is not the journal's", seq)
			}
		}
	}
	if r.Error == nil && !r.Last {
		w.t.Fatal("the stream ended without saying so")
	}
	return seqs, r.Error
}

func TestChainServesTheJournalThroughCrashes(t *testing.T) {
	for seed := range uint64(30) {
		w := newWorld(t, seed)
		w.Config.SendBuffer = 512
		w.Buggify("relay.send-one-record", 0.2)
		w.write(40)
		limits := relay.Limits{CacheBytes: 2000, MaxLag: 25}
		victims := []*sim.Process{
			w.Sources[0].Process,
			w.relay("near", relay.Config{Source: w.Follow(0, 1), Limits: limits}),
			w.relay("far", relay.Config{Source: transport.Config{Seeds: []env.Addr{"near"}, Limits: transport.Limits{PageBytes: 300}}, Limits: limits}),
		}
		early, random := w.follow("early", []env.Addr{"far"}), w.Rand("test")
		for range 30 {
			w.write(random.IntN(40))
			w.Run(time.Duration(random.IntN(30)) * time.Millisecond)
			if random.IntN(4) == 0 {
				victims[random.IntN(len(victims))].Restart()
			}
		}
		w.awaitAll(early)
		w.awaitAll(w.follow("late", []env.Addr{"far"}))
	}
}

func TestStalenessIsPassedOnAndReadersMove(t *testing.T) {
	w := newWorld(t, 1)
	w.relay("a", relay.Config{Source: w.Follow(0)})
	w.relay("chained", relay.Config{Source: transport.Config{Seeds: []env.Addr{"a"}}})
	w.relay("b", relay.Config{Source: w.Follow(1)})
	w.write(3)
	w.Run(time.Second)
	stuck, free := w.follow("stuck", []env.Addr{"chained"}), w.follow("free", []env.Addr{"chained", "b"})
	w.awaitAll(stuck)
	if w.Run(10 * time.Second); stuck.page.Stale {
		t.Fatal("an idle relay calls itself stale")
	}
	heal := w.CutOff(0)
	w.write(3)
	w.Await("word of staleness", func() bool { return stuck.page.Stale })
	w.awaitAll(free)
	heal()
	w.awaitAll(stuck)
}

func TestReadRecords(t *testing.T) {
	w := newWorld(t, 1)
	w.write(6)
	w.First = 3
	r := w.relay("relay", relay.Config{Source: w.Follow(0)})
	w.Run(time.Second)
	w.write(2)
	w.Run(time.Second)
	for _, c := range []struct {
		request *api.ReadRecordsRequest
		want    []uint64
		code    api.Code
	}{
		{request: &api.ReadRecordsRequest{}, want: []uint64{3, 4, 5, 6, 7, 8}},
		{request: &api.ReadRecordsRequest{From: 6, Limit: 2}, want: []uint64{6, 7}},
		{request: &api.ReadRecordsRequest{From: 8, Limit: 1<<64 - 1}, want: []uint64{8}},
		{request: &api.ReadRecordsRequest{From: 99}},
		{request: &api.ReadRecordsRequest{From: 2}, code: api.Code_CODE_TRIMMED},
	} {
		if got, failure := w.records(r, c.request); !slices.Equal(got, c.want) || failure.GetCode() != c.code {
			t.Errorf("%v: got %v and %v, want %v and %v", c.request, got, failure, c.want, c.code)
		}
	}
	w.After(5*time.Second, func() { w.write(3) })
	if got, failure := w.records(r, &api.ReadRecordsRequest{From: 8, Limit: 3, Follow: true}); !slices.Equal(got, []uint64{8, 9, 10}) {
		t.Errorf("following: got %v and %v", got, failure)
	}
}

func TestReadingTakesTheJournalRight(t *testing.T) {
	w := newWorld(t, 1)
	w.write(1)
	r := w.relay("relay", relay.Config{Source: w.Follow(0)})
	w.Run(time.Second)
	alice := sim.As(env.Identity{Name: "alice"})
	if got, failure := w.records(r, &api.ReadRecordsRequest{}, alice); len(got) > 0 || failure.GetCode() != api.Code_CODE_DENIED {
		t.Errorf("the public API gave %v and %v", got, failure)
	}
	native := w.follow("alice", []env.Addr{"relay"}, alice)
	w.Await("a refusal", func() bool { return native.err != nil })
	if len(native.frames) > 0 || !strings.Contains(native.err.Error(), "lacks the journal right") {
		t.Errorf("the native protocol gave %d bytes and %v", len(native.frames), native.err)
	}
	w.awaitAll(w.follow("auditor", []env.Addr{"relay"}, sim.As(env.Identity{Name: "auditor", Rights: []env.Right{wire.RightJournal}})))
}

func TestRefusals(t *testing.T) {
	w := newWorld(t, 1)
	w.Run(time.Millisecond)
	w.Sources[0].Kill()
	r := w.relay("relay", relay.Config{Source: w.Follow(0), Limits: relay.Limits{MaxReaders: 1}})
	w.Run(time.Second)
	if _, failure := w.records(r, &api.ReadRecordsRequest{}); failure.GetCode() != api.Code_CODE_UNAVAILABLE {
		t.Errorf("with no source: %v", failure)
	}
	w.Sources[0].Start()
	w.write(1)
	w.awaitAll(w.follow("first", []env.Addr{"relay"}))
	if _, failure := w.records(r, &api.ReadRecordsRequest{}); failure.GetCode() != api.Code_CODE_OVERLOADED {
		t.Errorf("past the limit: %v", failure)
	}
}

// writer keeps a real journal on the machine "host", in step with the world's.
func (w world) writer() (catchUp func(), j **journal.Journal) {
	j = new(*journal.Journal)
	p := w.Add("writer", func(e env.Env) {
		journal.Open(e, "journal", journal.Options{SegmentBytes: 1024, CacheBytes: 1024}, func(opened *journal.Journal, err error) {
			if *j = opened; err != nil {
				w.t.Fatal(err)
			}
		})
	}, sim.OnMachine("host"))
	w.Await("the journal", func() bool { return *j != nil })
	return func() {
		p.Do(func(env.Env) {
			for _, f := range w.Frames[(*j).Last().Seq:] {
				(*j).Append(record.Frames(slices.Clone(f)), f.Position())
			}
		})
		w.Run(time.Second)
	}, j
}

func TestColocatedJournalAlone(t *testing.T) {
	w := newWorld(t, 1)
	catchUp, j := w.writer()
	w.write(100)
	catchUp()
	r := w.relay("relay", relay.Config{Journal: "journal", Source: transport.Config{Cluster: "test"}}, sim.OnMachine("host"))
	reader := w.follow("reader", []env.Addr{"relay"})
	w.awaitAll(reader)
	w.write(100)
	catchUp()
	w.awaitAll(reader)
	w.Await("a warning that the journal has stopped growing", func() bool { return reader.page.Stale })

	w.Process("writer").Do(func(env.Env) { (*j).Trim(90) })
	w.Run(5 * time.Second)
	if _, failure := w.records(r, &api.ReadRecordsRequest{From: 1}); failure.GetCode() != api.Code_CODE_TRIMMED {
		t.Errorf("behind the trim point: %v", failure)
	}
	w.Run(time.Second)
	if got, failure := w.records(r, &api.ReadRecordsRequest{}); failure != nil || got[0] != (*j).First() || got[len(got)-1] != w.Last() {
		t.Errorf("from the oldest: %v and %v", got, failure)
	}
}

func TestColocatedJournalSparesTheSourceUnlessDamaged(t *testing.T) {
	w := newWorld(t, 1)
	catchUp, _ := w.writer()
	w.write(100)
	catchUp()
	w.relay("relay", relay.Config{Journal: "journal", Source: w.Follow(0)}, sim.OnMachine("host"))
	if w.awaitAll(w.follow("first", []env.Addr{"relay"})); w.Sent != 0 {
		t.Errorf("the source sent %d records that the disk has", w.Sent)
	}
	for _, name := range w.Disk("host").Files() {
		_ = w.Disk("host").FlipBit(name, 8*600) // an index is shorter than that
	}
	if w.awaitAll(w.follow("second", []env.Addr{"relay"})); w.Sent == 0 {
		t.Error("the damage went unnoticed")
	}
}
