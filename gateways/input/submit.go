package input

import (
	"errors"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/sequencer/sequencer/core/admit"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/transport/api"
	"github.com/sequencer/sequencer/transport/wire"
)

// responseOverhead bounds what a stream's message adds to one response.
const responseOverhead = 8

// A submitter takes one client's requests of the public API through the codec
// and the checks, and into the gateway's session in the order of the calls.
type submitter struct {
	*Gateway
	client   string
	gate     *admit.Gate
	checking int  // requests in the gate
	leaving  bool // the disconnect input follows them
}

func (g *Gateway) newSubmitter(client string) *submitter {
	return &submitter{Gateway: g, client: client, gate: admit.NewGate(g.env, g.rules, admit.Caller{Client: client})}
}

// submission is a request on its way.
type submission struct {
	*submitter
	codec      machine.InputCodec
	request    wire.Request
	bytes      int
	repeatable bool
	done       func(*api.SubmitResponse)
}

// submit calls done once, and at once if the request is refused on sight.
func (s *submitter) submit(r *api.SubmitRequest, done func(*api.SubmitResponse)) {
	sub := &submission{submitter: s, codec: s.codec(r.Raw), repeatable: r.Repeatable(), done: done}
	if failure := sub.prepare(r); failure != nil {
		s.stats.Refused++
		done(&api.SubmitResponse{Error: failure})
		return
	}
	s.checking++
	s.gate.AdmitOne(&sub.request, sub.checked)
}

func (s *submission) prepare(r *api.SubmitRequest) *api.Error {
	if r.Client != "" && r.Client != s.client {
		return api.Errorf(api.Code_CODE_DENIED, "this stream belongs to %q: its first message names the client", s.client)
	}
	if refusal := decodeRequest(s.codec, r, &s.request); refusal != nil {
		return api.ErrorOf(refusal)
	}
	s.bytes = s.request.PayloadBytes()
	return s.reserve(s.bytes)
}

func (s *submission) checked(refusal *wire.Refusal) {
	s.request.Client = s.client
	if refusal != nil {
		s.finish(nil, refusal)
	} else if err := s.cluster.Submit(&s.request, s.config.Limits.RequestTimeout, s.finish); err != nil {
		s.finish(nil, err)
	}
	s.request.Inputs = nil // the session has its own copy
	s.checking--
	s.disconnectIfDue()
}

func (s *submission) finish(receipts []wire.Receipt, err error) {
	response := new(api.SubmitResponse)
	if err != nil {
		response.Error = errorOf(err)
	} else {
		response.Receipts = encodeReceipts(s.codec, receipts)
	}
	if proto.Size(response)+responseOverhead > s.env.MaxMessage() {
		for _, r := range response.Receipts {
			r.Body, r.Replies, r.Incomplete = nil, nil, true
		}
	}
	switch {
	case err == nil:
		s.stats.Accepted++
	case response.Error.Code == api.Code_CODE_OUTCOME_UNKNOWN:
		probeUnknown.Hit(s.env)
		response.Error.Retryable = s.repeatable
		s.stats.Unknown++
	default:
		s.stats.Refused++
	}
	s.done(response)
	s.release(s.bytes)
}

// disconnect journals the application's disconnect input, after every request
// of this submitter. It is never refused for want of room: it holds its place in
// flight, and so keeps new work out instead.
func (s *submitter) disconnect() {
	s.leaving = true
	s.stats.InFlight++
	s.disconnectIfDue()
}

func (s *submitter) disconnectIfDue() {
	if !s.leaving || s.checking > 0 {
		return
	}
	s.leaving = false
	payload, err := translate(func() ([]byte, error) { return s.config.App.OnDisconnect(s.client), nil })
	if err != nil {
		s.disconnected(err)
		return
	}
	// The key makes it safe to send again when an outcome is unknown.
	key := "disconnect-" + strconv.FormatUint(s.env.Rand().Uint64(), 16)
	s.insist(&wire.Request{Inputs: []wire.Input{{Payload: payload}}, Client: s.client, Key: key, Disconnect: true})
}

func (s *submitter) insist(q *wire.Request) {
	done := func(_ []wire.Receipt, err error) {
		refusal, refused := errors.AsType[*wire.Refusal](err)
		if err == nil || s.stopped || refused && !refusal.Code.Retryable() {
			s.disconnected(err)
			return
		}
		env.After(s.env, s.config.Limits.Transport.MaxBackoff, func() { s.insist(q) })
	}
	if err := s.cluster.Submit(q, 0, done); err != nil {
		done(nil, err)
	}
}

func (s *submitter) disconnected(err error) {
	if err != nil {
		s.env.Log().Error("a disconnect input may not have been journaled", "client", s.client, "error", err)
	}
	s.release(0)
}
