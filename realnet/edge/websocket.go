package edge

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"github.com/sequencer/sequencer/transport/api"
)

func (s *server) subscribe(x exchange) *api.Error {
	if !websocket.IsWebSocketUpgrade(x.r) {
		return invalid("a topic is read over WebSocket, and this request does not ask for one")
	}
	topic, _ := x.one("the topic", []string{x.r.PathValue("topic")})
	request := &api.SubscribeRequest{Topic: topic, Skip: uint32(x.number("skip", 32)), Cluster: x.text("cluster"), Client: x.text("client")}
	if from, given := x.take("from"); given {
		request.From = max(x.parseNumber("from", from, 64), 1) // whoever writes 0 means the start
	}
	envelope := x.flag("envelope")
	c, first, failure := s.openStream(x, api.ServiceSubscribe, request)
	if failure != nil {
		return failure
	}
	defer c.close()
	ws := s.upgrade(x, c)
	if ws == nil {
		return nil
	}
	var source freshness
	ws.run(x.r.Context(), first, func(context.Context) {}, func(msg []byte) *api.Error {
		var r api.SubscribeResponse
		if failure := decode(msg, &r); failure != nil {
			return failure
		}
		if envelope {
			sendEnvelopes(ws, &r)
			return nil
		}
		for _, m := range r.Messages {
			ws.send(m.Body)
		}
		return source.note(r.Stale && len(r.Messages) == 0, r.Next)
	})
	return nil
}

func sendEnvelopes(ws *socket, r *api.SubscribeResponse) {
	if len(r.Messages) == 0 {
		ws.send(marshal(markJSON{r.Next, r.Skip, r.Stale, r.Cluster}))
	}
	for _, m := range r.Messages {
		ws.send(marshal(messageJSON{m.Seq, m.Index, m.Topic, bodyOf(m.Body)}))
	}
}

// submitSocket is a WebSocket on which each message is a request, and is answered
// by one message, in order.
type submitSocket struct {
	*socket
	format submitFormat
	window *window
	share  share // of the message being read
	// watched says that a silent client counts as gone. Others may stay silent,
	// since some libraries answer pings only while they read.
	watched bool
	// malformed is why the client's messages are no longer taken.
	malformed atomic.Pointer[api.Error]
}

func (s *server) submitStream(x exchange) *api.Error {
	if !websocket.IsWebSocketUpgrade(x.r) {
		return invalid("/v1/submit takes a POST, or a GET that asks for a WebSocket")
	}
	if x.r.Header[keyHeader] != nil {
		return invalid("on a WebSocket, each request has its own idempotency key, in its envelope")
	}
	format := submitFormatOf(x.params)
	request := &api.SubmitStreamRequest{Client: x.text("client"), InputOnDisconnect: x.flag("input_on_disconnect")}
	c, first, failure := s.openStream(x, api.ServiceSubmitStream, request)
	if failure != nil {
		return failure
	}
	defer c.close()
	if ws := s.upgrade(x, c); ws != nil {
		sub := &submitSocket{socket: ws, format: format, window: newWindow(), watched: request.InputOnDisconnect}
		sub.share = share{intake: &s.intake, onLarge: sub.hurry}
		ws.run(x.r.Context(), first, sub.readRequests, sub.writeAnswers)
	}
	return nil
}

func (s *submitSocket) readRequests(ctx context.Context) {
	s.conn.SetPongHandler(func(string) error { return s.expectLife() })
	for s.expectLife() == nil && s.readRequest(ctx) {
	}
}

// readRequest passes one message on, and reports whether to read another.
func (s *submitSocket) readRequest(ctx context.Context) bool {
	var err error
	if _, s.share.from, err = s.conn.NextReader(); err != nil {
		return false
	}
	defer s.share.release()
	body, err := io.ReadAll(&s.share)
	var request *api.SubmitRequest
	var failure *api.Error
	switch {
	case errors.Is(err, errIntakeFull):
		failure = intakeFull()
	case err != nil:
		return false
	default:
		request, failure = s.format.request(body)
	}
	if failure != nil {
		s.malformed.Store(failure)
		s.call.finish(ctx)
		return false
	}
	return s.call.send(ctx, s.window, api.Encode(&api.SubmitStreamRequest{Requests: []*api.SubmitRequest{request}})) == nil
}

// hurry keeps a client that stalls within a large message from holding its share.
func (s *submitSocket) hurry() {
	_ = s.conn.SetReadDeadline(time.Now().Add(bodyTimeout)) // a broken socket fails the read
}

func (s *submitSocket) expectLife() error {
	switch {
	case s.share.counted() > 0:
		return nil // hurry has set the deadline
	case s.watched:
		return s.conn.SetReadDeadline(time.Now().Add(2 * s.pingEvery))
	}
	return s.conn.SetReadDeadline(time.Time{})
}

func (s *submitSocket) writeAnswers(msg []byte) *api.Error {
	var r api.SubmitStreamResponse
	if failure := decode(msg, &r); failure != nil {
		return failure
	}
	for _, response := range r.Responses {
		s.send(s.format.answer(response))
	}
	if s.window.answer(len(r.Responses)); r.Last {
		return s.malformed.Load()
	}
	return nil
}
