package input

import (
	"errors"
	"strconv"

	"github.com/sequencer/sequencer/core/admit"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport/api"
	"github.com/sequencer/sequencer/transport/wire"
)

// A submitter takes one client's requests of the public API through the codec
// and the checks, and into the gateway's session in the order of the calls.
type submitter struct {
	*Gateway
	client string
	// respond gets the encoded SubmitResponse to each request, which it knows by
	// how many came before it.
	respond func(index int, response []byte)

	gate     *admit.Gate
	taken    int
	checking int  // requests in the gate
	leaving  bool // the disconnect input follows them
}

func (g *Gateway) newSubmitter(client string, respond func(int, []byte)) *submitter {
	return &submitter{Gateway: g, client: client, respond: respond, gate: admit.NewGate(g.env, g.rules, admit.Caller{Client: client})}
}

// submission is a request on its way.
type submission struct {
	*submitter
	index, bytes    int
	raw, repeatable bool
	request         wire.Request
	usual           [1]wire.Input // spares request.Inputs an allocation
}

// submit takes the next request, and keeps nothing of r but its inputs' bytes.
func (s *submitter) submit(r *api.SubmitRequest) {
	sub := &submission{submitter: s, index: s.taken, raw: r.Raw, repeatable: r.Repeatable()}
	if failure := sub.prepare(r); failure != nil {
		s.refuse(failure)
		return
	}
	s.taken++
	s.checking++
	s.gate.AdmitOne(&sub.request, sub.checked)
}

// refuse takes the next request, only to answer it at once.
func (s *submitter) refuse(failure *api.Error) {
	s.taken++
	s.stats.Refused++
	s.respond(s.taken-1, api.Failure(failure))
}

func (s *submission) prepare(r *api.SubmitRequest) *api.Error {
	if r.Client != "" && r.Client != s.client {
		return api.Errorf(api.Code_CODE_DENIED, "this stream belongs to %q: its first message names the client", s.client)
	}
	s.request.Inputs = s.usual[:0]
	if refusal := decodeRequest(s.codec(s.raw), r, &s.request); refusal != nil {
		return api.ErrorOf(refusal)
	}
	s.bytes = s.request.PayloadBytes() + len(r.Inputs)*inputOverhead
	return s.reserve(s.bytes)
}

// inputOverhead makes empty inputs count against the bytes in flight too.
const inputOverhead = 64

func (s *submission) checked(refusal *wire.Refusal) {
	s.request.Client = s.client
	if refusal != nil {
		s.finish(nil, refusal)
	} else if err := s.cluster.Submit(&s.request, s.config.Limits.RequestTimeout, s.finish); err != nil {
		s.finish(nil, err)
	}
	s.request.Inputs, s.usual[0] = nil, wire.Input{} // the session has its own copy
	s.checking--
	s.disconnectIfDue()
}

func (s *submission) finish(receipts []wire.Receipt, err error) {
	if err == nil {
		s.stats.Accepted++
		s.respond(s.index, encodeReceipts(s.codec(s.raw), receipts, s.env.MaxMessage()-api.ResponseOverhead))
	} else {
		s.fail(errorOf(err))
	}
	s.release(s.bytes)
}

func (s *submission) fail(failure *api.Error) {
	if failure.Code == api.Code_CODE_OUTCOME_UNKNOWN {
		probeUnknown.Hit(s.env)
		failure.Retryable = s.repeatable
		s.stats.Unknown++
	} else {
		s.stats.Refused++
	}
	s.respond(s.index, api.Failure(failure))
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
