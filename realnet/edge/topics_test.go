package edge_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/transport/api"
)

// A subscribeFunc starts a subscription, and returns its messages one by one.
type subscribeFunc func(*stack, *api.SubscribeRequest) (next func() *api.TopicMessage)

func overGRPC(s *stack, r *api.SubscribeRequest) func() *api.TopicMessage {
	stream := must.Get(api.NewOutputsClient(s.grpc()).Subscribe(s.ctx, r))
	waiting := must.Get(stream.Recv()).Messages // the first mark says that it is in place
	return func() *api.TopicMessage {
		for len(waiting) == 0 {
			waiting = must.Get(stream.Recv()).Messages
		}
		m := waiting[0]
		waiting = waiting[1:]
		return m
	}
}

func topicPath(r *api.SubscribeRequest) string {
	path := "/v1/topics/" + url.PathEscape(r.Topic) + "?client=" + r.Client
	if r.From != 0 {
		path += fmt.Sprintf("&from=%d&skip=%d", r.From, r.Skip)
	}
	return path
}

func overWebSocket(s *stack, r *api.SubscribeRequest) func() *api.TopicMessage {
	conn := s.socket(topicPath(r) + "&envelope")
	return func() *api.TopicMessage {
		for {
			var m struct {
				Seq         uint64
				Index       uint32
				Topic, Body string
			}
			if err := json.Unmarshal([]byte(s.read(conn)), &m); err != nil {
				s.Fatal(err)
			}
			if m.Seq != 0 {
				return &api.TopicMessage{Seq: m.Seq, Index: m.Index, Topic: m.Topic, Body: []byte(m.Body)}
			}
		}
	}
}

func overBareWebSocket(s *stack, r *api.SubscribeRequest) func() *api.TopicMessage {
	conn := s.socket(topicPath(r))
	return func() *api.TopicMessage { return &api.TopicMessage{Body: []byte(s.read(conn))} }
}

// TestTopics holds every way to subscribe to the same suite.
func TestTopics(t *testing.T) {
	for way, subscribe := range map[string]subscribeFunc{"gRPC": overGRPC, "WebSocket": overWebSocket, "bare WebSocket": overBareWebSocket} {
		for name, test := range map[string]func(*stack, subscribeFunc){
			"delivery": testDelivery, "order": testOrder, "isolation": testIsolation, "no subscriber": testNoSubscriber,
			"private outputs": testPrivateOutputs, "resume": testResume, "slow subscriber": testSlowSubscriber,
		} {
			t.Run(way+"/"+name, func(t *testing.T) { test(newStack(t, stackConfig{}), subscribe) })
		}
	}
}

func (s *stack) expect(next func() *api.TopicMessage, bodies ...string) {
	s.Helper()
	for i, want := range bodies {
		if got := string(next().Body); got != want {
			s.Fatalf("message %d is %.40q, want %.40q", i+1, got, want)
		}
	}
}

func testDelivery(s *stack, subscribe subscribeFunc) {
	const topic = "news//../é?"
	first, second := subscribe(s, &api.SubscribeRequest{Topic: topic}), subscribe(s, &api.SubscribeRequest{Topic: topic})
	s.post(topic + ",,<hello>")
	s.expect(first, "<hello>")
	s.expect(second, "<hello>")
}

func testOrder(s *stack, subscribe subscribeFunc) {
	next := subscribe(s, &api.SubscribeRequest{Topic: "a"})
	var inputs, want []string
	for i := range 2000 {
		inputs, want = append(inputs, fmt.Sprintf("a,,%d %d'", i, i)), append(want, fmt.Sprint(i), fmt.Sprint(i, "'"))
	}
	s.write(s.socket("/v1/submit"), inputs...)
	s.expect(next, want...)
}

func testIsolation(s *stack, subscribe subscribeFunc) {
	a, ab, prefix := subscribe(s, &api.SubscribeRequest{Topic: "a"}), subscribe(s, &api.SubscribeRequest{Topic: "ab"}), subscribe(s, &api.SubscribeRequest{Topic: "a*"})
	s.post("b,,0", "a,,1", "ab,,2", "a,,3", "ab,,4")
	s.expect(a, "1", "3")
	s.expect(ab, "2", "4")
	s.expect(prefix, "1", "2", "3", "4")
}

func testNoSubscriber(s *stack, subscribe subscribeFunc) {
	witness := subscribe(s, &api.SubscribeRequest{Topic: "b"})
	s.post("a,,unheard", "b,,after")
	s.expect(witness, "after")
	late := subscribe(s, &api.SubscribeRequest{Topic: "a"})
	s.post("a,,heard")
	s.expect(late, "heard")
}

func testPrivateOutputs(s *stack, subscribe subscribeFunc) {
	as := func(client string) func() *api.TopicMessage {
		return subscribe(s, &api.SubscribeRequest{Topic: "a", Client: client})
	}
	alice, bob, nameless := as("alice"), as("bob"), as("")
	s.post("a,alice,hers", "a,bob,his", "a,,all")
	s.expect(alice, "hers", "all")
	s.expect(bob, "his", "all")
	s.expect(nameless, "all")
}

func testResume(s *stack, subscribe subscribeFunc) {
	s.post("a,,1", "a,,2 3 4", "a,,5")
	next := subscribe(s, &api.SubscribeRequest{Topic: "a", From: 2})
	s.expect(next, "2")
	if m := next(); m.Topic != "" && (m.Seq != 2 || m.Index != 1) {
		s.Errorf("the second message of seq 2 says that it is %v", m)
	}
	resumed := subscribe(s, &api.SubscribeRequest{Topic: "a", From: 2, Skip: 2})
	s.post("a,,6")
	s.expect(resumed, "4", "5", "6")
}

func testSlowSubscriber(s *stack, subscribe subscribeFunc) {
	stalled, prompt := subscribe(s, &api.SubscribeRequest{Topic: "a"}), subscribe(s, &api.SubscribeRequest{Topic: "a"})
	var bodies []string
	for i := range 48 { // more than the gateway's cache, and all the buffers between
		bodies = append(bodies, fmt.Sprint(i, strings.Repeat("x", 512<<10)))
		s.post("a,," + bodies[i])
		s.expect(prompt, bodies[i])
	}
	s.expect(stalled, bodies...)
}
