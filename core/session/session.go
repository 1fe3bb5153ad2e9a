package session

import (
	"cmp"
	"slices"

	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/transport/wire"
)

// Span is the outcome of consecutive requests: one refusal, or else a run of
// records, Inputs of them for each request.
type Span struct {
	First    uint64 // the number of the first request
	Requests uint64
	Seq      uint64
	Inputs   uint64
	Refusal  *wire.Refusal
}

func (s Span) end() uint64 { return s.First + s.Requests }

// from is the part of s that starts at a request within it.
func (s Span) from(number uint64) Span {
	skipped := number - s.First
	s.First, s.Requests, s.Seq = number, s.Requests-skipped, s.Seq+skipped*s.Inputs
	return s
}

type session struct {
	id     wire.SessionID
	owner  string
	usedAt record.Time
	next   uint64
	spans  []Span // up to next, from the first outcome that the client may lack
}

func (s *session) record(outcome Span) {
	s.next++
	if n := len(s.spans); n > 0 && outcome.Refusal == nil {
		if last := &s.spans[n-1]; last.Inputs == outcome.Inputs && last.Seq+last.Requests*last.Inputs == outcome.Seq {
			last.Requests++
			return
		}
	}
	s.spans = append(s.spans, outcome)
}

// find is the index of the first span that ends after a request.
func (s *session) find(number uint64) int {
	i, _ := slices.BinarySearchFunc(s.spans, number+1, func(span Span, end uint64) int { return cmp.Compare(span.end(), end) })
	return i
}

func (s *session) forgetThrough(answered uint64) {
	s.spans = slices.Delete(s.spans, 0, s.find(answered+1))
	if len(s.spans) > 0 && s.spans[0].First <= answered {
		s.spans[0] = s.spans[0].from(answered + 1)
	}
}

// repeat gives the outcomes that are still known of the requests in [first, end).
func (s *session) repeat(first, end uint64, sink Sink) {
	for _, span := range s.spans[s.find(first):] {
		if span.First >= end {
			return
		}
		span = span.from(max(first, span.First))
		span.Requests = min(span.Requests, end-span.First)
		sink.Answer(span)
	}
}
