package invariant

import (
	"bytes"
	"errors"
	"strings"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/api"
)

// A Stream is what one subscriber must get: the codec's messages for its topic
// and its name, from the true journal, in order. It outlives the subscriber's
// restarts, and the gateways that serve it.
type Stream struct {
	fail          Fail
	journal       *Journal
	codec         machine.OutputCodec
	client, topic string

	routed uint64 // the last seq whose messages have been made due
	placed bool
	due    []dueMessage
}

type dueMessage struct {
	seq uint64
	machine.Message
}

// NewStream returns the Stream of a subscription from a seq, or with zero from
// wherever its first delivery says.
func NewStream(fail Fail, j *Journal, codec machine.OutputCodec, client, topic string, from uint64) *Stream {
	return &Stream{fail: fail, journal: j, codec: codec, client: client, topic: topic, routed: max(from, 1) - 1, placed: from != 0}
}

// Delivered takes what a transport.Subscription hands to its consumer.
func (s *Stream) Delivered(d transport.Delivery, err error) {
	if err != nil {
		s.ended(d.Next.Seq, err)
		return
	}
	if !s.placed && d.Next.Seq <= s.journal.Last()+1 {
		s.routed, s.placed = d.Next.Seq-1, true
	}
	for _, m := range d.Messages {
		s.received(m)
	}
	if d.Next.Seq > max(s.routed, s.journal.Last())+1 {
		s.fail(StreamComplete, "%s was told to resume from seq %d, but the journal ends at seq %d", s.client, d.Next.Seq, s.journal.Last())
	} else if s.routeThrough(d.Next.Seq - 1); len(s.due) > 0 && s.due[0].seq < d.Next.Seq {
		s.fail(StreamComplete, "%s was told to resume from seq %d, without %s of seq %d", s.client, d.Next.Seq, show(s.due[0].Body), s.due[0].seq)
	}
}

// Left takes why the subscription last left a gateway. It shields its consumer from
// a gateway that repeats or skips, but users of the plain API have no such shield.
func (s *Stream) Left(cause error) {
	if errors.Is(cause, transport.ErrOutOfTurn) {
		s.fail(StreamOrdered, "%s had to leave a gateway: %v", s.client, cause)
	}
}

func (s *Stream) ended(at uint64, err error) {
	if failure, _ := errors.AsType[*api.Error](err); failure.GetCode() != api.Code_CODE_TRIMMED || !s.journal.MayLack(at) {
		s.fail(StreamComplete, "the subscription of %s ended at seq %d, which nobody asked to trim: %v", s.client, at, err)
	}
}

func (s *Stream) received(got transport.Message) {
	if got.Seq == 0 || got.Seq > s.journal.Last() {
		s.fail(StreamOrdered, "%s got a message of seq %d, but the journal ends at seq %d", s.client, got.Seq, s.journal.Last())
		return
	}
	same := func(m machine.Message) bool { return api.Text(m.Topic) == got.Topic && bytes.Equal(m.Body, got.Body) }
	if s.routeThrough(got.Seq); len(s.due) > 0 && s.due[0].seq == got.Seq && same(s.due[0].Message) {
		s.due = s.due[1:]
		return
	}
	var own bool
	var owner string
	s.route(got.Seq, func(m machine.Message) {
		if same(m) {
			own, owner = own || s.wants(m), m.Client
		}
	})
	switch {
	case !own && owner != "" && owner != s.client:
		s.fail(StreamPrivate, "%s got %s of seq %d, which is only for %s", s.client, show(got.Body), got.Seq, owner)
	case !own:
		s.fail(StreamOrdered, "%s got %s on topic %q, which seq %d does not send to %q", s.client, show(got.Body), got.Topic, got.Seq, s.topic)
	case len(s.due) > 0 && s.due[0].seq < got.Seq:
		s.fail(StreamComplete, "%s got a message of seq %d, without %s of seq %d", s.client, got.Seq, show(s.due[0].Body), s.due[0].seq)
	default:
		s.fail(StreamOrdered, "%s got %s of seq %d again, or out of turn", s.client, show(got.Body), got.Seq)
	}
}

func (s *Stream) routeThrough(last uint64) {
	for s.routed < last {
		s.routed++
		s.route(s.routed, func(m machine.Message) {
			if s.wants(m) {
				m.Body = bytes.Clone(m.Body)
				s.due = append(s.due, dueMessage{s.routed, m})
			}
		})
	}
}

func (s *Stream) route(seq uint64, send func(machine.Message)) {
	s.codec.Route(s.journal.Record(seq), send)
}

func (s *Stream) wants(m machine.Message) bool {
	prefix, isPrefix := strings.CutSuffix(s.topic, "*")
	return (m.Client == "" || m.Client == s.client) && (m.Topic == s.topic || isPrefix && strings.HasPrefix(m.Topic, prefix))
}
