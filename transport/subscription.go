package transport

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport/api"
)

// ErrOutOfTurn is the Trouble of a Subscription whose gateway did not continue from
// the cursor.
var ErrOutOfTurn = errors.New("the gateway is out of turn")

// A Cursor is a place in a subscription: after Skip of its messages from the
// record at Seq. It holds for one topic and one client, at any gateway. The zero
// value means from now on.
type Cursor struct {
	Seq  uint64 `json:"seq"`
	Skip uint32 `json:"skip,omitempty"`
	// Cluster, if set, keeps the cursor from being used in another history.
	Cluster string `json:"cluster,omitempty"`
}

// A Message is one message of a topic.
type Message struct {
	Seq   uint64 // of the record that it came from
	Topic string
	Body  []byte
	// Next is where to resume once this message is dealt with.
	Next Cursor
}

// A Delivery is the next messages of a subscription. Without any it is a progress
// mark. The first is one, and says that the subscription is in place.
type Delivery struct {
	Messages []Message
	Next     Cursor
	// Stale says that the gateway is out of touch with the cluster.
	Stale bool
}

// A Subscription reads a topic from output gateways with no gap or repeat. It
// moves to the next of Config.Seeds when one fails, is stale, or has been silent
// for Limits.StallAfter, which must be over twice the time between their marks.
type Subscription struct {
	env     env.Env
	config  Config
	topic   string
	deliver func(Delivery, error)
	cursor  Cursor

	gateway   int // into config.Seeds
	conn      env.Conn
	responses int // on conn
	heard     time.Duration
	patience  int // how often the timeout has doubled
	backoff   backoff
	alarm     *alarm
	trouble   error
}

// Subscribe calls deliver with a topic's messages from a cursor on. A topic that
// ends in * stands for all that start with the rest. An error ends the
// subscription: it wraps env.ErrDenied, or an *api.Error such as CODE_TRIMMED.
// c.Seeds must not be empty.
func Subscribe(e env.Env, c Config, topic string, from Cursor, deliver func(Delivery, error)) *Subscription {
	if c.Limits = c.WithDefaults(); from.Cluster == "" {
		from.Cluster = c.Cluster
	}
	s := &Subscription{env: e, config: c, topic: topic, deliver: deliver, cursor: from}
	s.alarm = newAlarm(e, s.wake)
	s.dial()
	return s
}

// Cursor is the place after everything delivered so far.
func (s *Subscription) Cursor() Cursor { return s.cursor }

// Trouble is why the Subscription left its last gateway, until another delivers.
func (s *Subscription) Trouble() error { return s.trouble }

// Stop drops the connection. Nothing is delivered until Resume.
func (s *Subscription) Stop() {
	if s.conn != nil {
		s.conn.Close()
	}
	s.conn = nil
	s.alarm.stop()
}

// Resume goes on after Stop.
func (s *Subscription) Resume() {
	if s.conn == nil {
		s.alarm.by(s.backoff.until)
	}
}

func (s *Subscription) dial() {
	s.conn = s.env.Dial(s.config.Seeds[s.gateway], api.ServiceSubscribe, env.Callbacks{OnMessage: s.receive, OnClosed: s.leave})
	// A failure to send shows as Closed, or as silence.
	_ = s.conn.Send(api.Encode(&api.SubscribeRequest{
		Topic: api.Text(s.topic), Client: api.Text(s.config.Client),
		From: s.cursor.Seq, Skip: s.cursor.Skip, Cluster: api.Text(s.cursor.Cluster),
	}))
	s.responses, s.heard = 0, s.env.Now()
	s.alarm.by(s.heard + s.config.StallAfter)
}

func (s *Subscription) wake() {
	switch due := s.heard + s.config.StallAfter<<s.patience; {
	case s.conn == nil:
		s.dial()
	case s.env.Now() < due:
		s.alarm.by(due)
	default:
		probeSilentGateway.Hit(s.env)
		if s.responses == 1 { // the next response may be too large for the time allowed
			s.patience = min(s.patience+1, maxPatience/2)
		}
		s.leave(errSilent)
	}
}

func (s *Subscription) receive(msg []byte) {
	var r api.SubscribeResponse
	if proto.Unmarshal(msg, &r) != nil {
		s.leave(errors.New("the gateway's response is malformed"))
		return
	}
	if r.Error != nil {
		s.leave(r.Error)
		return
	}
	d, err := s.follow(&r)
	if err != nil {
		s.leave(err)
		return
	}
	s.cursor, s.heard = d.Next, s.env.Now()
	// Even a stale gateway may have more after its first mark.
	if s.responses++; s.responses > 1 {
		s.patience, s.backoff, s.trouble = 0, backoff{}, nil
		if r.Stale && len(s.config.Seeds) > 1 {
			probeStaleGateway.Hit(s.env)
			s.leave(errStale)
		}
	}
	s.deliver(d, nil)
}

// follow checks that a response continues from the cursor.
func (s *Subscription) follow(r *api.SubscribeResponse) (Delivery, error) {
	at := s.cursor
	if at.Cluster == "" {
		at.Cluster = r.Cluster
	}
	d := Delivery{Messages: make([]Message, len(r.Messages)), Stale: r.Stale}
	for i, m := range r.Messages {
		if m.Seq > at.Seq {
			at.Seq, at.Skip = m.Seq, 0
		}
		if m.Seq != at.Seq || m.Index != at.Skip {
			return d, fmt.Errorf("%w: it sent message %d of seq %d, where message %d of seq %d was due", ErrOutOfTurn, m.Index, m.Seq, at.Skip, at.Seq)
		}
		at.Skip++
		d.Messages[i] = Message{Seq: m.Seq, Topic: m.Topic, Body: m.Body, Next: at}
	}
	if r.Next < at.Seq || r.Next == at.Seq && r.Skip != at.Skip {
		return d, fmt.Errorf("%w: it went from seq %d back to seq %d", ErrOutOfTurn, at.Seq, r.Next)
	}
	d.Next = Cursor{Seq: r.Next, Skip: r.Skip, Cluster: at.Cluster}
	return d, nil
}

func (s *Subscription) leave(cause error) {
	s.Stop()
	s.trouble = &addrError{s.config.Seeds[s.gateway], cause}
	if isFinal(cause) {
		s.deliver(Delivery{Next: s.cursor}, s.trouble)
		return
	}
	s.gateway = (s.gateway + 1) % len(s.config.Seeds)
	s.backoff.fail(s.env, &s.config.Limits)
	s.Resume()
}

// isFinal reports whether a call of the public API would fail the same way again.
func isFinal(cause error) bool {
	failure, ok := errors.AsType[*api.Error](cause)
	return ok && !failure.Retryable || errors.Is(cause, env.ErrDenied)
}
