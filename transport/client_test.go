package transport_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

// A submitter sends the inputs "0", "1" and so on, and keeps what became of them.
type submitter struct {
	*stage
	client    *transport.Client
	padding   string
	submitted int
	ends      []ending // in the order of completion
}

type ending struct {
	input string
	seq   uint64
	err   error
}

func (s *stage) submitter(c transport.Config) *submitter {
	u := &submitter{stage: s}
	s.do(func(e env.Env) { u.client = transport.NewClient(e, c) })
	return u
}

func (u *submitter) submit(count int, timeout time.Duration) {
	u.do(func(env.Env) {
		for range count {
			input := fmt.Sprint(u.submitted, u.padding)
			u.submitted++
			done := func(receipts []wire.Receipt, err error) {
				end := ending{input: input, err: err}
				if err == nil {
					end.seq = receipts[0].Seq
				}
				u.ends = append(u.ends, end)
			}
			if err := u.client.Submit(&wire.Request{Inputs: []wire.Input{{Payload: []byte(input)}}}, timeout, done); err != nil {
				done(nil, err)
			}
		}
	})
}

func (u *submitter) finish(limit time.Duration) {
	u.t.Helper()
	u.await(limit, func() bool { return len(u.ends) == u.submitted })
}

// wantAllOnceInOrder checks that every input was journaled and completed in turn.
func (u *submitter) wantAllOnceInOrder() {
	u.t.Helper()
	if len(u.inputs) != u.submitted {
		u.t.Fatalf("%d inputs were journaled of %d", len(u.inputs), u.submitted)
	}
	for i, end := range u.ends {
		if want := fmt.Sprint(i, u.padding); end != (ending{input: want, seq: uint64(i + 1)}) || u.inputs[i] != want {
			u.t.Fatalf("completion %d is %.60v, and the journal has %.20q", i, end, u.inputs[i])
		}
	}
}

func codeOf(err error) wire.Code {
	if r, ok := errors.AsType[*wire.Refusal](err); ok && !errors.Is(err, transport.ErrOutcomeUnknown) {
		return r.Code
	}
	return 0
}

func connected(t *testing.T, l transport.Limits) *submitter {
	u := newStage(t, 1).submitter(configWith(l))
	u.submit(1, 0)
	u.finish(time.Second)
	return u
}

func TestInputsApplyOnceAndInOrderUnderFaults(t *testing.T) {
	for seed := range uint64(150) {
		s := newStage(t, seed)
		s.Config.MaxMessage, s.Config.SendBuffer = 400, 600
		for _, p := range transport.Probes() {
			if site, ok := p.(env.Buggify); ok {
				s.Buggify(site, 0.1)
			}
		}
		r := s.Rand("test")
		for _, server := range s.servers {
			server.intercept = func(_ env.Env, m wire.Message, reply func(wire.Message)) bool {
				submit, ok := m.(*wire.Submit)
				if ok = ok && r.IntN(10) == 0; ok {
					reply(&wire.Refusal{ID: submit.ID, Code: wire.CodeOverloaded})
				}
				return ok
			}
		}
		u := s.submitter(configWith(transport.Limits{BatchBytes: 1 + r.IntN(500), WindowBytes: 1 + r.IntN(2000), Flights: 1 + r.IntN(4)}))
		for range 30 {
			u.submit(r.IntN(40), 0)
			s.pass(time.Duration(r.IntN(3000)) * time.Microsecond)
			switch server := s.servers[r.IntN(3)]; r.IntN(8) {
			case 0:
				s.leader = server.Addr()
			case 1:
				server.Restart()
			case 2:
				s.FreezeConns(server.Process, s.process)
			case 3:
				s.pass(time.Second)
			}
		}
		u.finish(2 * time.Minute)
		u.wantAllOnceInOrder()
	}
}

func TestOneTurnIsOneBatchUpToTheProtocolsWindow(t *testing.T) {
	u := connected(t, transport.Limits{})
	before := u.sent
	u.submit(1000, 0)
	if u.finish(time.Second); u.sent != before+1 {
		t.Errorf("1000 requests took %d messages", u.sent-before)
	}
	u.submit(wire.MaxUnanswered+5000, 0) // the server fails the test if it runs ahead
	u.finish(time.Second)
	u.wantAllOnceInOrder()
}

func TestFailoverAddsLittleToTheElection(t *testing.T) {
	for seed := range uint64(20) {
		u := newStage(t, seed).submitter(configWith(transport.Limits{}))
		u.submit(1, 0)
		u.finish(time.Second)
		u.servers[0].Kill() // the only seed
		u.servers[2].Kill()
		u.submit(5, 0)
		u.pass(30 * time.Millisecond)
		u.leader = "server2"
		u.finish(50 * time.Millisecond)
		u.wantAllOnceInOrder()
	}
}

func TestLeavesAPausedServer(t *testing.T) {
	u := connected(t, transport.Limits{})
	u.servers[2].Pause()
	u.leader = "server1"
	u.submit(1, 0)
	u.finish(1200 * time.Millisecond)
	u.wantAllOnceInOrder()
}

func TestWaitsForASlowServerButNotForAStuckOne(t *testing.T) {
	u := connected(t, transport.Limits{})
	delay, hellos := 3*time.Second, 0
	u.servers[2].intercept = func(e env.Env, m wire.Message, reply func(wire.Message)) bool {
		switch m.(type) {
		case *wire.Hello:
			hellos++
		case *wire.Submit:
			env.After(e, delay, func() { u.serve(e, u.servers[2], m, reply) })
			return true
		}
		return false
	}
	u.submit(1, 0)
	if u.finish(4 * time.Second); hellos > 0 {
		t.Error("it reconnected to a server that was only slow")
	}
	delay, u.leader = time.Hour, "server1"
	u.submit(1, 0)
	u.finish(5 * time.Second)
	u.wantAllOnceInOrder()
}

func TestALargeRequestCrossesASlowLink(t *testing.T) {
	u := newStage(t, 1).submitter(configWith(transport.Limits{}))
	u.Impair(u.process, u.servers[2].Process, sim.Impairment{BytesPerSecond: 20_000})
	u.padding = strings.Repeat("x", 60_000)
	u.submit(1, 0)
	u.finish(time.Minute)
	u.wantAllOnceInOrder()
}

func TestAnIdleClientOnlyKeepsItsSessionAlive(t *testing.T) {
	u := connected(t, transport.Limits{})
	before := u.sent
	if u.pass(10*time.Minute + time.Second); u.sent-before != 20 {
		t.Errorf("it sent %d messages in ten lifetimes of its session", u.sent-before)
	}
	u.submit(1, 0)
	if u.finish(time.Second); len(u.sessions) != 1 {
		t.Errorf("it opened %d sessions", len(u.sessions))
	}
}

func TestASessionThatLapsedWhileIdleFailsNothing(t *testing.T) {
	u := connected(t, transport.Limits{})
	u.servers[2].Restart()
	u.pass(2 * time.Minute)
	u.sessions[0] = nil
	u.submit(1, 0)
	u.finish(time.Second)
	u.wantAllOnceInOrder()
}

func TestExpiryFailsWhatWasSentAndCarriesOverTheRest(t *testing.T) {
	u := connected(t, transport.Limits{WindowBytes: 1})
	u.sessions[0] = nil
	u.submit(3, 0)
	u.finish(time.Second)
	if err := u.ends[1].err; !errors.Is(err, transport.ErrSessionExpired) || !errors.Is(err, transport.ErrOutcomeUnknown) {
		t.Errorf("got %v", err)
	}
	if want := []string{"0", "2", "3"}; !slices.Equal(u.inputs, want) {
		t.Errorf("journaled %q, want %q", u.inputs, want)
	}
}

func TestExpiryCountsForABatchThatIsDueToGoAgain(t *testing.T) {
	u := connected(t, transport.Limits{})
	u.servers[2].intercept = func(_ env.Env, m wire.Message, reply func(wire.Message)) bool {
		submit, ok := m.(*wire.Submit)
		if ok {
			reply(&wire.Refusal{ID: submit.ID, Code: wire.CodeOutOfOrder})
			reply(&wire.Refusal{ID: submit.ID, Code: wire.CodeSessionExpired})
		}
		return ok
	}
	u.submit(1, 0)
	u.finish(time.Second)
	if err := u.ends[1].err; !errors.Is(err, transport.ErrSessionExpired) {
		t.Errorf("got %v", err)
	}
}

func TestTimeoutTellsSentFromUnsent(t *testing.T) {
	u := connected(t, transport.Limits{WindowBytes: 1})
	u.servers[2].Pause()
	u.submit(2, 100*time.Millisecond)
	u.submit(1, 0)
	u.submit(1, 200*time.Millisecond)
	u.pass(300 * time.Millisecond)
	u.servers[2].Resume()
	u.finish(time.Second)
	sent := u.ends[1].err
	if _, definite := errors.AsType[*wire.Refusal](sent); definite || !errors.Is(sent, transport.ErrOutcomeUnknown) {
		t.Errorf("the request that was sent got %v", sent)
	}
	if codeOf(u.ends[2].err) != wire.CodeUnavailable || codeOf(u.ends[3].err) != wire.CodeUnavailable {
		t.Errorf("those that were not got %v", u.ends[2:4])
	}
	if want := []string{"0", "1", "3"}; !slices.Equal(u.inputs, want) {
		t.Errorf("journaled %q, want %q", u.inputs, want)
	}
}

func TestBoundsRefuseOneRequestAndLoseNoOther(t *testing.T) {
	s := newStage(t, 1)
	s.Config.MaxMessage = 1000
	u := s.submitter(configWith(transport.Limits{QueueRequests: 3}))
	u.submit(1, 0)
	u.padding = strings.Repeat("x", 1000)
	u.submit(1, 0)
	u.padding = ""
	u.submit(2, 0)
	u.finish(time.Second)
	codes := map[string]wire.Code{}
	for _, end := range u.ends {
		codes[end.input[:1]] = codeOf(end.err)
	}
	if codes["1"] != wire.CodeTooLarge || codes["3"] != wire.CodeOverloaded || !slices.Equal(u.inputs, []string{"0", "2"}) {
		t.Errorf("got %v, and journaled %q", codes, u.inputs)
	}
}

func TestGoodputHoldsUnderOverload(t *testing.T) {
	const capacity, perByte = 20_000, time.Microsecond
	u := newStage(t, 1).submitter(configWith(transport.Limits{}))
	var queued, offered, served int
	var busyUntil time.Duration
	u.servers[2].intercept = func(e env.Env, m wire.Message, reply func(wire.Message)) bool {
		submit, ok := m.(*wire.Submit)
		if !ok {
			return false
		}
		size := len(submit.Requests)
		if offered += size; queued+size > capacity {
			reply(&wire.Refusal{ID: submit.ID, Code: wire.CodeOverloaded})
			return true
		}
		answers := u.apply(submit)
		if _, refused := answers[0].(*wire.Refusal); refused {
			reply(answers[0])
			return true
		}
		queued, served = queued+size, served+size
		busyUntil = max(busyUntil, e.Now()) + time.Duration(size)*perByte
		env.After(e, busyUntil-e.Now(), func() {
			queued -= size
			for _, answer := range answers {
				reply(answer)
			}
		})
		return true
	}
	u.padding = strings.Repeat("x", 100)
	u.submit(40_000, 0)
	u.await(time.Second, func() bool { return served > 0 })
	offered = 0 // the first burst is how the client finds the bound
	u.finish(time.Minute)
	u.wantAllOnceInOrder()
	if busy := float64(time.Duration(served)*perByte) / float64(u.Now()); busy < 0.85 || offered > served*3/2 {
		t.Errorf("the server was busy %.0f%% of the time, and was offered %d bytes for %d", 100*busy, offered, served)
	}
}

func TestTheFirstClusterIsPinned(t *testing.T) {
	u := connected(t, transport.Limits{})
	for _, server := range u.servers {
		server.cluster = "restored"
		server.Restart()
	}
	u.pass(time.Second)
	u.submit(1, 0)
	if u.finish(time.Second); codeOf(u.ends[1].err) != wire.CodeMismatch || len(u.inputs) != 1 {
		t.Errorf("got %v, and journaled %q", u.ends[1].err, u.inputs)
	}
}

func TestOneWrongSeedIsPassedOver(t *testing.T) {
	s := newStage(t, 1)
	s.servers[0].cluster = "other"
	u := s.submitter(transport.Config{Seeds: []env.Addr{"server1", "server2"}, Cluster: "test"})
	u.submit(1, 0)
	u.finish(time.Second)
	u.wantAllOnceInOrder()
}

func TestQueryIsRepeatedAndAdminTimesOutAsUnknown(t *testing.T) {
	u := connected(t, transport.Limits{})
	u.leader = "server1"
	var (
		answer   *wire.Answer
		adminErr error
	)
	u.do(func(env.Env) {
		u.client.Query(wire.Query{Body: []byte("q")}, 0, func(a *wire.Answer, _ error) { answer = a })
		u.client.Admin(wire.Admin{Op: wire.OpTrim}, time.Second, func(err error) { adminErr = err }) // the server ignores it
	})
	u.await(2*time.Second, func() bool { return answer != nil && adminErr != nil })
	if string(answer.Body) != "q" || !errors.Is(adminErr, transport.ErrOutcomeUnknown) {
		t.Errorf("got %+v and %v", answer, adminErr)
	}
}

func TestCloseEndsTheSessionAndLeavesNothingRunning(t *testing.T) {
	u := connected(t, transport.Limits{})
	closed := false
	u.do(func(env.Env) { u.client.Close(func() { closed = true }) })
	u.submit(1, 0)
	if err := u.RunUntilIdle(time.Second); err != nil || !closed || u.sessions[0] != nil || codeOf(u.ends[1].err) != wire.CodeUnavailable {
		t.Errorf("%v: closed %t, sessions %v, a later request got %v", err, closed, u.sessions, u.ends[1].err)
	}
}

func TestReceiptsThatOvertakeOthersLeaveNothingOwed(t *testing.T) {
	s := newStage(t, 1)
	u := s.submitter(configWith(transport.Limits{}))
	u.submit(1, 0)
	u.finish(time.Second)
	// A node answers a repeated request late, since it reads the journal for it.
	s.servers[2].intercept = func(e env.Env, m wire.Message, reply func(wire.Message)) bool {
		submit, ok := m.(*wire.Submit)
		if ok = ok && submit.First == 2; ok {
			answer := s.apply(submit)[0]
			env.After(e, 100*time.Millisecond, func() { reply(answer) })
		}
		return ok
	}
	u.submit(1, 0)
	s.pass(10 * time.Millisecond)
	u.submit(1, 0)
	u.finish(time.Second)
	u.wantAllOnceInOrder()
	before := s.sent
	if s.pass(10 * time.Second); s.sent != before {
		t.Fatalf("with every request answered, the client sent %d more messages", s.sent-before)
	}
}
