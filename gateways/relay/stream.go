package relay

import (
	"cmp"
	"math"

	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/gateways/internal/serve"
	"github.com/sequencer/sequencer/transport/api"
	"github.com/sequencer/sequencer/transport/wire"
)

// streamBytes bounds a response, which is also what a stalled reader holds.
const streamBytes = 256 << 10

// A stream is a ReadRecords call.
type stream struct {
	relay   *Relay
	conn    *serve.Conn
	request *api.ReadRecordsRequest
	// It has the records from next up to end. next is zero until the relay is ready.
	next, end uint64
	busy      bool
	begun     bool // something has been sent
}

func (r *Relay) openStream(conn *serve.Conn, request *api.ReadRecordsRequest) *api.Error {
	if refusal := denied(conn.Caller()); refusal != nil {
		return api.ErrorOf(refusal)
	}
	s := &stream{relay: r, conn: conn, request: request}
	conn.OnWake = s.advance
	conn.WhenQuiet(s.quiet)
	s.advance()
	return nil
}

func (s *stream) place() {
	view := s.relay.view
	s.next, s.end = cmp.Or(s.request.From, view.First, 1), math.MaxUint64
	if limit := s.request.Limit; limit != 0 && limit < s.end-s.next {
		s.end = s.next + limit
	}
	if !s.request.Follow {
		s.end = min(s.end, max(view.Position.Seq, view.Last)+1)
	}
}

func (s *stream) advance() {
	r := s.relay
	if s.next == 0 && r.view.Started {
		s.place()
	}
	if s.next == 0 || s.busy || !s.conn.Ready() {
		return
	}
	if s.next < s.end && s.next <= r.view.Position.Seq {
		s.busy = true
		r.read(s.next, streamBytes, s.accept)
	} else if !s.begun {
		s.send(nil)
	}
}

func (s *stream) accept(frames record.Frames, refusal *wire.Refusal) {
	if s.busy = false; refusal != nil {
		s.conn.Fail(api.ErrorOf(refusal))
		return
	}
	var records [][]byte
	for f := range frames.All() {
		if s.next == s.end {
			break
		}
		records = append(records, f.Raw())
		s.next++
	}
	s.send(records)
	s.advance()
}

func (s *stream) quiet() {
	if s.next == 0 {
		s.conn.Fail(api.ErrorOf(s.relay.notReady()))
	} else if s.begun { // a first response would hide the error of the first read
		s.send(nil)
	}
}

func (s *stream) send(records [][]byte) {
	s.begun = true
	response := api.Encode(&api.ReadRecordsResponse{Records: records, Next: s.next, Stale: s.relay.stale(), Last: s.next >= s.end})
	if s.next >= s.end {
		s.conn.Finish(response)
	} else {
		s.conn.Send(response)
	}
}
