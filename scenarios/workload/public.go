package workload

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/api"
	"github.com/sequencer/sequencer/transport/wire"
)

// unary is the route of curl.
type unary struct {
	*Client
	api     *api.Client
	timeout time.Duration
}

func newUnary(c *Client, timeout time.Duration) *unary {
	return &unary{c, api.NewClient(c.env, c.transport(c.run.setup.InputGateways).Seeds, timeout), timeout}
}

func (*unary) pipeline() int { return 0 }
func (*unary) close()        {}

func (u *unary) submit(q *wire.Request, done transport.Completion) {
	request := publicRequest(q)
	request.Client = u.name
	u.api.Submit(request, func(r *api.SubmitResponse) { done(nativeOutcome(r)) })
}

func (u *unary) query(query []byte, done answered) {
	u.api.Query(&api.QueryRequest{Body: query, Raw: true, Client: u.name}, func(r *api.QueryResponse) {
		done(r.Seq, r.Body, nativeError(r.Error))
	})
}

// stream pipelines requests on one connection, and gives up on all that are
// unanswered when it ends.
type stream struct {
	*unary
	gateway int
	number  int
	conn    env.Conn
	silence env.Timer
	waiting []transport.Completion
}

func (s *stream) pipeline() int {
	if s.number == 0 {
		s.number = s.run.newPipeline()
	}
	return s.number
}

func (s *stream) submit(q *wire.Request, done transport.Completion) {
	message := &api.SubmitStreamRequest{Requests: []*api.SubmitRequest{publicRequest(q)}}
	if s.conn == nil {
		gateways := s.run.setup.InputGateways
		s.conn = s.env.Dial(gateways[s.gateway%len(gateways)], api.ServiceSubmitStream,
			env.Callbacks{OnMessage: s.receive, OnClosed: func(error) { s.close() }})
		s.silence = s.env.NewTimer(s.close)
		message.Client, message.InputOnDisconnect = s.name, s.run.disconnects
	}
	if len(s.waiting) == 0 {
		s.silence.Reset(s.timeout)
	}
	s.waiting = append(s.waiting, done)
	if s.conn.Send(api.Encode(message)) != nil {
		s.close()
	}
}

func (s *stream) receive(msg []byte) {
	var message api.SubmitStreamResponse
	if err := proto.Unmarshal(msg, &message); err != nil {
		panic("the gateway's response is garbled")
	}
	answered := s.waiting[:len(message.Responses)]
	if s.waiting = s.waiting[len(answered):]; len(s.waiting) == 0 {
		s.silence.Stop()
	}
	if message.Error != nil {
		s.end(nativeError(message.Error))
	}
	for i, done := range answered {
		done(nativeOutcome(message.Responses[i]))
	}
}

func (s *stream) close() { s.end(transport.ErrOutcomeUnknown) }

func (s *stream) end(err error) {
	if s.conn == nil {
		return
	}
	s.conn.Close()
	s.silence.Stop()
	for _, done := range s.waiting {
		s.env.AtTurnEnd(func() { done(nil, err) })
	}
	s.conn, s.waiting, s.number = nil, nil, 0
	s.gateway++
}

func publicRequest(q *wire.Request) *api.SubmitRequest {
	r := &api.SubmitRequest{Raw: true, IdempotencyKey: q.Key, ExpectSeq: q.ExpectSeq}
	for _, in := range q.Inputs {
		r.Inputs = append(r.Inputs, &api.Input{Body: in.Payload, Number: in.Number, Signature: in.Signature})
	}
	return r
}

func nativeOutcome(r *api.SubmitResponse) ([]wire.Receipt, error) {
	var receipts []wire.Receipt
	for _, receipt := range r.Receipts {
		receipts = append(receipts, wire.Receipt{Seq: receipt.Seq, Replies: receipt.Replies, Incomplete: receipt.Incomplete})
	}
	return receipts, nativeError(r.Error)
}

func nativeError(e *api.Error) error {
	switch {
	case e == nil:
		return nil
	case e.Code == api.Code_CODE_OUTCOME_UNKNOWN:
		return fmt.Errorf("%w: %s", transport.ErrOutcomeUnknown, e.Message)
	}
	refusal := &wire.Refusal{Reason: e.Message}
	for code := wire.CodeNotLeader; code <= wire.CodeNotFound; code++ {
		if code.String() == e.Code.Name() {
			refusal.Code = code
		}
	}
	return refusal
}
