package input

import (
	"slices"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport/api"
)

// responseBytes is the size at which a stream's responses go on in another
// message. gRPC clients take 4 MiB by default.
const responseBytes = 1 << 20

// A stream serves one SubmitStream call, and answers in the order of its requests.
type stream struct {
	gateway   *Gateway
	out       outbox
	flusher   *env.Flusher
	submitter *submitter // from the first message on

	// slots has a place for each request not yet answered, which is nil until
	// its outcome is known. answered requests came before them.
	slots    [][]byte
	answered int

	inputOnDisconnect bool
	ending            bool                      // no more requests are taken
	farewell          *api.SubmitStreamResponse // the last response, until it is sent
	closed            bool
}

func (g *Gateway) acceptStream(conn env.Conn) env.Handler {
	if refusal := g.refuseConnection(); refusal != nil {
		return turnAway(conn, refusal)
	}
	g.stats.Connections++
	s := &stream{gateway: g, out: outbox{gateway: g, conn: conn}}
	s.flusher = env.NewFlusher(g.env, s.flush)
	g.streams = append(g.streams, s)
	return s
}

// Message implements env.Handler.
func (s *stream) Message(msg []byte) {
	if s.ending {
		return
	}
	var m api.SubmitStreamRequest
	failure := api.DecodeStreamOptions(msg, &m)
	switch {
	case failure != nil:
	case len(s.slots) >= api.StreamWindowRequests && api.RequestsIn(msg) > 0:
		failure = api.Errorf(api.Code_CODE_OVERLOADED, "a stream is limited to %d unanswered requests", api.StreamWindowRequests)
	case s.submitter == nil:
		failure = s.open(&m)
	}
	if failure != nil {
		s.end(failure)
		return
	}
	var r api.SubmitRequest
	for request := range api.Requests(msg) {
		s.slots = append(s.slots, nil)
		if failure := api.DecodeSubmit(request, &r); failure != nil {
			s.submitter.refuse(failure)
		} else {
			s.submitter.submit(&r)
		}
	}
	if m.Last {
		s.end(nil)
	}
}

func (s *stream) open(m *api.SubmitStreamRequest) *api.Error {
	client, failure := api.ClientName(s.out.conn.Caller(), m.Client)
	if failure != nil {
		return failure
	}
	if m.InputOnDisconnect && s.gateway.config.App.OnDisconnect == nil {
		return api.Errorf(api.Code_CODE_INVALID, "the application %q has no input for a disconnect", s.gateway.config.App.Name)
	}
	s.submitter, s.inputOnDisconnect = s.gateway.newSubmitter(client, s.respond), m.InputOnDisconnect
	s.send(nil) // an empty message says that the stream is in place
	return nil
}

func (s *stream) respond(index int, response []byte) {
	s.slots[index-s.answered] = response
	s.flusher.Request()
}

// end takes no more requests, and closes the stream once those taken are answered.
func (s *stream) end(failure *api.Error) {
	if s.ending {
		return
	}
	s.ending, s.farewell = true, &api.SubmitStreamResponse{Error: failure, Last: failure == nil}
	s.flusher.Request()
	if s.inputOnDisconnect {
		s.submitter.disconnect()
	}
}

func (s *stream) flush() {
	limit := min(responseBytes, s.gateway.env.MaxMessage())
	for !s.closed && len(s.slots) > 0 && s.slots[0] != nil {
		count, size := 0, 0
		for ; count < len(s.slots) && s.slots[count] != nil; count++ {
			next := len(s.slots[count]) + api.ResponseOverhead
			if size+next > limit && count > 0 {
				break
			}
			size += next
		}
		msg := make([]byte, 0, size)
		for _, response := range s.slots[:count] {
			msg = api.AppendResponse(msg, response)
		}
		clear(s.slots[:count])
		s.slots, s.answered = s.slots[count:], s.answered+count
		s.send(msg)
	}
	if s.closed || !s.ending || len(s.slots) > 0 {
		return
	}
	if s.farewell != nil {
		s.send(api.Encode(s.farewell))
		s.farewell = nil
	}
	if s.out.backlog.Empty() {
		s.close()
	}
}

func (s *stream) send(msg []byte) {
	if s.out.send(msg) != nil {
		s.close()
	}
}

// Writable implements env.Handler.
func (s *stream) Writable() {
	s.out.flush()
	s.flusher.Request()
}

// Closed implements env.Handler.
func (s *stream) Closed(error) { s.close() }

func (s *stream) close() {
	if s.closed {
		return
	}
	s.end(nil)
	s.closed = true
	s.out.close()
	g := s.gateway
	g.stats.Connections--
	g.streams = slices.DeleteFunc(g.streams, func(other *stream) bool { return other == s })
}
