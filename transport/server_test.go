package transport_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

// A stage is three mock servers and a client's process. The servers share their
// state, as if replication were instant, and misbehave on demand in ways that a
// real node cannot be told to.
type stage struct {
	*sim.World
	t       *testing.T
	servers []*mockServer
	process *sim.Process
	leader  env.Addr

	sessions []map[uint64]uint64 // from a request's number to its seq; nil once expired
	inputs   []string
	frames   []record.Frames
	position record.Position
	sent     int // messages, by the client
}

type mockServer struct {
	*sim.Process
	cluster string
	// intercept may answer a call in the server's place.
	intercept func(e env.Env, m wire.Message, reply func(wire.Message)) bool
}

func newStage(t *testing.T, seed uint64) *stage {
	s := &stage{World: sim.New(seed), t: t, leader: "server3"}
	for i := range 3 {
		server := &mockServer{cluster: "test"}
		server.Process = s.Add(fmt.Sprint("server", i+1), func(e env.Env) {
			accept := func(conn env.Conn) env.Handler {
				var backlog [][]byte
				drain := func() {
					for len(backlog) > 0 && conn.Send(backlog[0]) == nil {
						backlog = backlog[1:]
					}
				}
				reply := func(m wire.Message) { backlog = append(backlog, wire.Encode(m)); drain() }
				return env.Callbacks{OnWritable: drain, OnMessage: func(msg []byte) {
					m, err := wire.Decode(msg)
					if err != nil {
						t.Fatal(err)
					}
					if server.intercept == nil || !server.intercept(e, m, reply) {
						s.serve(e, server, m, reply)
					}
				}}
			}
			e.Listen(wire.ServiceClient, accept)
			e.Listen(wire.ServiceJournal, accept)
		})
		s.servers = append(s.servers, server)
	}
	s.process = s.Add("client", func(env.Env) {})
	s.OnSend(func(m sim.Message) {
		if m.From == s.process {
			s.sent++
		}
	})
	return s
}

func (s *stage) serve(e env.Env, server *mockServer, m wire.Message, reply func(wire.Message)) {
	switch m := m.(type) {
	case *wire.Hello:
		if _, refusal := m.Accept(server.cluster, "app", env.Identity{Trusted: true}); refusal != nil {
			reply(refusal)
			return
		}
		reply(&wire.Welcome{Cluster: server.cluster, Alternatives: []env.Addr{"server1", "server2", "server3"}})
		return
	case *wire.Ping:
		reply(&wire.Pong{ID: m.ID})
		return
	case *wire.Read:
		answer := func() { reply(s.read(m)) }
		if m.From > s.position.Seq && m.Wait > 0 {
			env.After(e, m.Wait, answer)
		} else {
			answer()
		}
		return
	}
	if e.Addr() != s.leader {
		reply(&wire.Refusal{Code: wire.CodeNotLeader, Leader: s.leader})
		return
	}
	switch m := m.(type) {
	case *wire.OpenSession:
		s.sessions = append(s.sessions, map[uint64]uint64{})
		reply(&wire.SessionOpened{ID: m.ID, Session: wire.SessionID(len(s.sessions)), TTL: time.Minute})
	case *wire.CloseSession:
		s.sessions[m.Session-1] = nil
		reply(&wire.Done{ID: m.ID})
	case *wire.Query:
		reply(&wire.Answer{ID: m.ID, Seq: s.position.Seq, Body: m.Body})
	case *wire.Submit:
		for _, answer := range s.apply(m) {
			reply(answer)
		}
	}
}

// apply answers a Submit in two parts, the later requests first.
func (s *stage) apply(m *wire.Submit) []wire.Message {
	seqs := s.sessions[m.Session-1]
	switch {
	case seqs == nil:
		return []wire.Message{&wire.Refusal{ID: m.ID, Code: wire.CodeSessionExpired}}
	case m.First > uint64(len(seqs))+1:
		return []wire.Message{&wire.Refusal{ID: m.ID, Code: wire.CodeOutOfOrder}}
	}
	parts := []*wire.Receipts{{ID: m.ID, Session: m.Session, First: m.First}}
	var q wire.Request
	for rest, number := m.Requests, m.First; len(rest) > 0; number++ {
		var err error
		if rest, err = rest.Next(&q); err != nil || number > m.Answered+wire.MaxUnanswered {
			s.t.Fatalf("request %d after %d: %v", number, m.Answered, err)
		}
		if seqs[number] == 0 {
			seqs[number] = s.journal(string(q.Inputs[0].Payload))
		}
		if number == m.First+3 {
			parts = append(parts, &wire.Receipts{ID: m.ID, Session: m.Session, First: number})
		}
		part := parts[len(parts)-1]
		part.Outcomes = part.Outcomes.AppendAccepted(seqs[number], 1).AppendReplies(nil, false)
	}
	if len(parts) == 1 {
		return []wire.Message{parts[0]}
	}
	return []wire.Message{parts[1], parts[0]}
}

func (s *stage) journal(input string) (seq uint64) {
	var frame record.Frames
	frame, s.position = frame.Append(s.position, &record.Record{Seq: s.position.Seq + 1, Kind: record.KindInput, Input: []byte(input)})
	s.inputs, s.frames = append(s.inputs, input), append(s.frames, frame)
	return s.position.Seq
}

func (s *stage) read(m *wire.Read) *wire.Records {
	answer := &wire.Records{ID: m.ID, First: 1, Last: s.position.Seq}
	for seq := max(m.From, 1); seq <= s.position.Seq && uint64(len(answer.Frames)) < m.MaxBytes; seq++ {
		answer.Frames = append(answer.Frames, s.frames[seq-1]...)
	}
	return answer
}

// do runs fn on the client's process.
func (s *stage) do(fn func(env.Env)) {
	s.t.Helper()
	done := false
	s.After(0, func() { s.process.Do(func(e env.Env) { fn(e); done = true }) })
	s.await(time.Second, func() bool { return done })
}

func (s *stage) await(limit time.Duration, holds func() bool) {
	s.t.Helper()
	if err := s.RunUntil(holds, limit); err != nil {
		s.t.Fatal(err)
	}
}

func (s *stage) pass(d time.Duration) {
	s.t.Helper()
	if err := s.RunFor(d); err != nil {
		s.t.Fatal(err)
	}
}

func configWith(l transport.Limits) transport.Config {
	return transport.Config{Seeds: []env.Addr{"server1"}, Limits: l}
}
