package edge_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/transport/api"
)

// closing reads to the end of a WebSocket, and returns its close code and reason.
func closing(conn *websocket.Conn) string {
	for {
		_, _, err := conn.ReadMessage()
		if closed, ok := errors.AsType[*websocket.CloseError](err); ok {
			return fmt.Sprint(closed.Code, " ", closed.Text)
		} else if err != nil {
			return err.Error()
		}
	}
}

func TestSocketAnswersInOrderWithTheBroadcastsBytes(t *testing.T) {
	s := newStack(t, stackConfig{app: counter.App()})
	topic, submit := s.socket("/v1/topics/counter"), s.socket("/v1/submit")
	s.write(submit, `{"delta":5}`, `oops`, `{"delta":1}`)
	for _, want := range []string{`{"seq":1,"total":5}`, `"code":"invalid"`, `{"seq":2,"total":6}`} {
		if got := s.read(submit); !strings.Contains(got, want) || want[0] == '{' && s.read(topic) != got {
			t.Errorf("the answer is %s, want %s and the same broadcast", got, want)
		}
	}
}

func TestMalformedEnvelopeEndsTheSocketAfterEarlierAnswers(t *testing.T) {
	s := newStack(t, stackConfig{})
	conn := s.socket("/v1/submit?envelope")
	const keyed = `{"inputs":[{"body":"a,,x"}],"idempotency_key":"k"}`
	s.write(conn, keyed, keyed, `{"inputs":`, `{"inputs":[{"body":"a,,never"}]}`)
	const receipt = `{"receipts":[{"seq":1,"body":"{\"seq\":1}"}]}`
	if first, second, end := s.read(conn), s.read(conn), closing(conn); first != receipt || second != receipt || !strings.HasPrefix(end, "4400 invalid: the envelope") {
		t.Errorf("got %s, %s and %s", first, second, end)
	}
	if _, got := s.do("POST /v1/query", ""); !strings.HasPrefix(got, `{"seq":1,`) {
		t.Errorf("afterwards: %s", got)
	}
}

// Gorilla panics, or interleaves frames, if two goroutines write. Here answers,
// pings and pongs are all due all the time.
func TestOneWriterForAnswersPingsAndPongs(t *testing.T) {
	s := newStack(t, stackConfig{pingEvery: 50 * time.Microsecond})
	conn := s.socket("/v1/submit")
	pings, pongs := 0, 0
	conn.SetPingHandler(func(string) error { pings++; return nil })
	conn.SetPongHandler(func(string) error { pongs++; return nil })
	const count = 3 * api.StreamWindowRequests
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for i := 0; i < count && conn.WriteMessage(websocket.PingMessage, nil) == nil; i += 8 {
			s.write(conn, strings.Fields(strings.Repeat("a,,x ", 8))...)
		}
	})
	for seq := 1; seq <= count; seq++ {
		if got := s.read(conn); got != fmt.Sprintf(`{"seq":%d}`, seq) {
			t.Fatalf("answer %d is %s", seq, got)
		}
	}
	if pings == 0 || pongs != count/8 {
		t.Errorf("%d pings and %d pongs came between the answers", pings, pongs)
	}
}

func TestSilentSocketIsADisconnectOnlyIfAsked(t *testing.T) {
	s := newStack(t, stackConfig{pingEvery: 20 * time.Millisecond})
	gone := overGRPC(s, &api.SubscribeRequest{Topic: "gone"})
	idle := s.socket("/v1/submit?client=bob")
	s.socket("/v1/submit?client=alice&input_on_disconnect") // never read, so pings get no answer
	s.expect(gone, "alice")
	if s.write(idle, "a,,x"); s.read(idle) != `{"seq":2}` {
		t.Error("the idle socket lost its place")
	}
}

func TestStreamsWithoutMarksEndWhenTheirSourceIsStale(t *testing.T) {
	s := newStack(t, stackConfig{})
	s.post("a,,x")
	bare := s.socket("/v1/topics/a?from=0")
	records := must.Get(http.Get("http://" + s.addr + "/v1/records?follow"))
	defer records.Body.Close()
	s.read(bare)
	s.node.Close()
	if end := closing(bare); !strings.HasPrefix(end, "4503 ") || !strings.Contains(end, "resume from 2") {
		t.Errorf("the topic ended with %s", end)
	}
	if body, err := io.ReadAll(records.Body); err == nil || !strings.Contains(string(body), `"code":"unavailable"`) {
		t.Errorf("the records ended with %v, after %s", err, body)
	}
}

func TestShutdownIsPromptWithStreamsOpen(t *testing.T) {
	s := newStack(t, stackConfig{})
	topic, submit := s.socket("/v1/topics/quiet"), s.socket("/v1/submit")
	s.socket("/v1/topics/loud") // stalled
	overGRPC(s, &api.SubscribeRequest{Topic: "loud"})
	stream := must.Get(api.NewOutputsClient(s.grpc()).Subscribe(s.ctx, &api.SubscribeRequest{Topic: "quiet"}))
	must.Get(stream.Recv())
	for range 8 {
		s.post("loud,," + strings.Repeat("x", 1<<20))
	}
	records := must.Get(http.Get("http://" + s.addr + "/v1/records?from=9&follow"))
	defer records.Body.Close()

	began := time.Now()
	if s.host.Close(); time.Since(began) > 10*time.Second {
		t.Errorf("closing took %v", time.Since(began))
	}
	_, err := stream.Recv()
	for err == nil {
		_, err = stream.Recv()
	}
	if status.Code(err) != codes.Unavailable {
		t.Errorf("the gRPC stream ended with %v", err)
	}
	if _, err := io.ReadAll(records.Body); err == nil {
		t.Error("the records ended as if they were whole")
	}
	if topicEnd, submitEnd := closing(topic), closing(submit); !strings.HasPrefix(topicEnd, "4503 ") || !strings.HasPrefix(submitEnd, "4504 ") {
		t.Errorf("the topic ended with %s, and the submit socket with %s", topicEnd, submitEnd)
	}
}
