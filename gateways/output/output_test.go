package output_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/gateways/output"
	"github.com/sequencer/sequencer/internal/disktest"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/transport/api"
)

func TestStreamsAreExactThroughCrashes(t *testing.T) {
	reached := map[string]uint64{}
	for seed := range uint64(40) {
		s := newStage(t, seed)
		s.Config.SendBuffer = 200
		s.Buggify("output.send-one-message", 0.3)
		source := s.Follow(0, 1)
		source.PageBytes = 400
		limits := output.Limits{CacheBytes: 1500, ResponseBytes: 150, MaxLag: 30, SaveInterval: 20 * time.Millisecond}
		victims := []*sim.Process{s.Sources[0].Process, s.gateway("one", source, limits), s.gateway("two", source, limits)}
		var subs []*subscriber
		random := s.Rand("test")
		for range 30 {
			if len(subs) < 8 {
				topic := []string{"a", "ab", "a*", "*", "none"}[random.IntN(5)]
				subs = append(subs, s.subscribe([]string{"alice", "bob"}[random.IntN(2)], topic, random.Uint64N(s.Last()+3), "one", "two"))
				victims = append(victims, subs[len(subs)-1].Process)
			}
			s.writeRandom(random, random.IntN(25))
			s.Run(time.Duration(random.IntN(60_000)) * time.Microsecond)
			if victim := victims[random.IntN(len(victims))]; random.IntN(2) == 0 {
				victim.Restart()
			} else {
				victim.PowerOff()
				victim.Start()
			}
		}
		s.awaitAll(subs...)
		for name, count := range s.Probes() {
			reached[name] += count
		}
	}
	for _, name := range []string{
		"output.resumed-from-disk", "output.served-from-journal",
		"output.resumed-within-record", "output.subscriber-buffer-full", "feed.skipped-to-end",
	} {
		if reached[name] == 0 {
			t.Errorf("no run reached %q", name)
		}
	}
}

func TestFanOutRoutesAndEncodesOnceAndIgnoresTheStalled(t *testing.T) {
	s := newStage(t, 1)
	s.Config.SendBuffer = 1000
	s.gateway("gateway", s.Follow(0), output.Limits{CacheBytes: 2000})
	s.Run(time.Second)
	var subs []*subscriber
	for range 1000 {
		subs = append(subs, s.subscribe("alice", "a", 0, "gateway"))
	}
	s.Run(time.Second)
	stalled, lively := subs[:100], subs[100:]
	for _, sub := range stalled {
		sub.Pause()
	}
	buffers := map[*byte]bool{}
	stop := s.OnSend(func(m sim.Message) {
		if m.Service == api.ServiceSubscribe && m.Reply && len(m.Data) > 20 {
			buffers[&m.Data[0]] = true
		}
	})
	const records = 50
	for range records {
		s.write("a a b a@bob")
		s.Run(5 * time.Millisecond)
	}
	stop()
	if s.codec.routed != records || len(buffers) > records {
		t.Errorf("%d records took %d routings and %d encodings", records, s.codec.routed, len(buffers))
	}
	for _, sub := range lively {
		if len(sub.bodies) != 2*records {
			t.Fatalf("%s has %d messages, 5 ms after the last of %d", sub.Name(), len(sub.bodies), 2*records)
		}
	}
	for _, sub := range stalled {
		sub.Resume()
	}
	s.awaitAll(subs...)
}

func TestWithoutSubscribersNothingIsRouted(t *testing.T) {
	s := newStage(t, 1)
	s.gateway("gateway", s.Follow(0), output.Limits{})
	s.Run(time.Second)
	s.write("a", "b")
	s.Run(time.Minute)
	if status := s.gateways["gateway"].Status(); s.codec.routed != 0 || !status.Ready || status.Seq != 2 {
		t.Errorf("routed %d records, with status %+v", s.codec.routed, status)
	}
	before := s.Steps()
	if s.Run(time.Minute); s.Steps()-before > 200 {
		t.Errorf("an idle minute took %d events", s.Steps()-before)
	}
}

func TestSubscribersLeaveStaleAndSilentGateways(t *testing.T) {
	for name, fault := range map[string]func(*stage){
		"cut-off source": func(s *stage) { s.CutOff(0) },
		"silent source":  func(s *stage) { s.Sources[0].Pause() },
		"silent gateway": func(s *stage) { s.Process("one").Pause() },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, 1)
			s.gateway("one", s.Follow(0), output.Limits{})
			s.gateway("two", s.Follow(1), output.Limits{})
			s.write("a a")
			s.Run(time.Second)
			sub := s.subscribe("alice", "a", 1, "one", "two")
			s.Run(20 * time.Second)
			if s.gateways["two"].Status().Subscribers != 0 || sub.deliveries < 15 || sub.last.Stale {
				t.Fatalf("an idle stream had %d deliveries, the last %+v", sub.deliveries, sub.last)
			}
			fault(s)
			s.write("a", "a")
			start := s.Now()
			if s.awaitAll(sub); s.Now()-start > 6*time.Second {
				t.Errorf("moving took %v", s.Now()-start)
			}
		})
	}
}

func TestStaleGatewaysStillServeWhatTheyHave(t *testing.T) {
	s := newStage(t, 1)
	s.write("a", "a")
	s.CutOff(0)
	s.gateway("one", s.Follow(0), output.Limits{})
	s.gateway("two", s.Follow(0), output.Limits{})
	s.Run(5 * time.Second)
	s.awaitAll(s.subscribe("alice", "a", 1, "one", "two"))
}

func (s *stage) awaitFailure(sub *subscriber, code api.Code, words string) {
	s.t.Helper()
	s.Await("an error", func() bool { return sub.err != nil })
	if failure, _ := errors.AsType[*api.Error](sub.err); failure.GetCode() != code || !strings.Contains(failure.Message, words) {
		s.t.Fatalf("got %v, want %v with %q", sub.err, code, words)
	}
}

func TestTrimmedRecordsAreAnErrorAndNeverSkipped(t *testing.T) {
	s := newStage(t, 1)
	s.write("a", "a", "a", "a")
	s.gateway("gateway", s.Follow(0, 1), output.Limits{})
	s.Run(100 * time.Millisecond)
	s.First = 3
	for _, when := range []string{"before the gateway knows", "after"} {
		sub := s.subscribe("alice", "a", 2, "gateway")
		if s.awaitFailure(sub, api.Code_CODE_TRIMMED, "seq 2 has been trimmed"); len(sub.bodies) > 0 {
			t.Errorf("%s: got %q", when, sub.bodies)
		}
		s.Run(5 * time.Second)
	}
	s.awaitAll(s.subscribe("alice", "a", 3, "gateway"))
}

func TestResumePosition(t *testing.T) {
	start := func(t *testing.T) (*stage, *sim.Process) {
		s := newStage(t, 1)
		g := s.gateway("gateway", s.Follow(0), output.Limits{})
		s.Run(time.Second)
		s.write("a", "a", "a")
		s.Run(10 * time.Second)
		g.PowerOff()
		return s, g
	}
	t.Run("goes on where it was", func(t *testing.T) {
		s, g := start(t)
		s.write("a", "a")
		s.Run(time.Second)
		s.Sent = 0
		g.Start()
		s.Run(time.Second)
		if s.awaitAll(s.subscribe("alice", "a", 4, "gateway")); s.Sent != 2 || s.Reached(env.Sometimes("feed.history-read")) != 0 {
			t.Errorf("the source sent %d records, or was asked for history", s.Sent)
		}
	})
	t.Run("refuses another history", func(t *testing.T) {
		s, g := start(t)
		s.Frames = s.Frames[:1]
		s.write("b", "b", "a")
		g.Start()
		sub := s.subscribe("alice", "a", 4, "gateway")
		s.Run(10 * time.Second)
		if status := s.gateways["gateway"].Status(); len(sub.bodies) > 0 || !strings.Contains(status.Problem, "another history") {
			t.Errorf("got %q, with status %+v", sub.bodies, status)
		}
	})
	t.Run("survives damage and trimming", func(t *testing.T) {
		for _, harm := range []func(*stage, *sim.Disk){
			func(s *stage, _ *sim.Disk) { s.First = 6 },
			func(_ *stage, d *sim.Disk) { _ = d.FlipBit("output/position", 200) },
			func(_ *stage, d *sim.Disk) {
				_, _ = d.FlipBit("output/position", 200), d.Truncate("output/position.copy", 3)
			},
			func(_ *stage, d *sim.Disk) { d.Wipe(); d.Fill() },
		} {
			s, g := start(t)
			s.write("a", "a", "a")
			harm(s, g.Disk())
			g.Start()
			s.awaitAll(s.subscribe("alice", "a", 6, "gateway"))
		}
	})
}

func TestCrashAfterEveryMutationAndInEveryRecovery(t *testing.T) {
	const recoveryMutations = 7
	seed := uint64(0)
	disktest.EveryPair(recoveryMutations, func(attach func(*sim.World, *sim.Process)) {
		seed++
		s := newStage(t, seed)
		attach(s.World.World, s.gateway("gateway", s.Follow(0), output.Limits{SaveInterval: 10 * time.Millisecond}))
		sub := s.subscribe("alice", "a", 1, "gateway")
		for range 3 {
			s.write("a a")
			s.Run(50 * time.Millisecond)
		}
		s.awaitAll(sub)
	})
}

func TestBadRequests(t *testing.T) {
	s := newStage(t, 1)
	g := s.gateway("gateway", s.Follow(0), output.Limits{})
	s.Run(time.Second)
	for _, c := range []struct {
		request *api.SubscribeRequest
		code    api.Code
	}{
		{&api.SubscribeRequest{}, api.Code_CODE_INVALID},
		{&api.SubscribeRequest{Topic: strings.Repeat("a", output.MaxTopicBytes+1)}, api.Code_CODE_TOO_LARGE},
		{&api.SubscribeRequest{Topic: "a", Skip: 1}, api.Code_CODE_INVALID},
		{&api.SubscribeRequest{Topic: "a", Cluster: "other"}, api.Code_CODE_INVALID},
		{&api.SubscribeRequest{Topic: "a", Client: "bob"}, api.Code_CODE_DENIED},
	} {
		responses := s.Call(g, api.ServiceSubscribe, c.request, sim.As(env.Identity{Name: "alice"}))
		if len(responses) != 1 || api.FailureIn(responses[0]).GetCode() != c.code {
			t.Errorf("%.40v: got %q, want %v", c.request, responses, c.code)
		}
	}
}

func TestAMessageThatCannotBeSentIsNamed(t *testing.T) {
	s := newStage(t, 1)
	s.Config.MaxMessage = 1000
	s.write("a", "a panic", "a", "a a"+strings.Repeat("x", 600)+" a")
	g := s.gateway("gateway", s.Follow(0), output.Limits{})
	s.Run(time.Second)
	sub := s.subscribe("alice", "a*", 1, "gateway")
	s.awaitFailure(sub, api.Code_CODE_INTERNAL, "fails on seq 2")
	if !slices.Equal(sub.bodies, []string{"1.0 a"}) || strings.Contains(sub.err.Error(), "secret") || !g.Up() {
		t.Errorf("got %q and %v", sub.bodies, sub.err)
	}
	sub = s.subscribe("alice", "a*", 3, "gateway")
	if s.awaitFailure(sub, api.Code_CODE_TOO_LARGE, "from 4 with skip 2"); !slices.Equal(sub.bodies, []string{"3.0 a", "4.0 a"}) {
		t.Errorf("got %q", sub.bodies)
	}
}

func BenchmarkFanOut(b *testing.B) {
	for _, count := range []int{1, 1000} {
		b.Run(fmt.Sprint(count, " subscribers"), func(b *testing.B) {
			s := newStage(b, 1)
			s.gateway("gateway", s.Follow(0), output.Limits{})
			s.Run(time.Second)
			s.Add("subscribers", func(e env.Env) {
				for range count {
					_ = e.Dial("gateway", api.ServiceSubscribe, env.Callbacks{}).Send(api.Encode(&api.SubscribeRequest{Topic: "a"}))
				}
			})
			s.Run(time.Second)
			for b.Loop() {
				for range 100 {
					s.Append("writer", "a")
				}
				s.Run(5 * time.Millisecond)
			}
			b.ReportMetric(float64(s.gateways["gateway"].Status().Messages)/b.Elapsed().Seconds(), "messages/s")
		})
	}
}

func TestTheCacheCountsMessagesAndNotOnlyRecords(t *testing.T) {
	s := newStage(t, 1)
	s.gateway("gateway", s.Follow(0), output.Limits{CacheBytes: 20_000})
	s.Run(time.Second)
	const records = 20 // 5 kB in all, and 6 kB of messages each
	live := s.subscribe("alice", "a", 1, "gateway")
	for range records {
		s.write(strings.Repeat("a ", 100))
		s.Run(5 * time.Millisecond)
	}
	s.awaitAll(live)
	s.awaitAll(s.subscribe("bob", "a", 1, "gateway"))
	if again := s.codec.routed - records; again < records-4 {
		t.Errorf("the messages of %d records stayed in a cache that has room for 4", records-again)
	}
}
