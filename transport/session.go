package transport

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/sequencer/sequencer/transport/wire"
)

// submitHeaderBytes bounds what a Submit adds to its requests.
const submitHeaderBytes = 48

// A session gets a Client's requests applied once and in order. The i-th request
// in the queue has the number answered+1+i. That is fixed when it is first sent;
// until then it can be withdrawn, or move to another session.
type session struct {
	*Client
	queue queue

	id        wire.SessionID // zero if there is none
	openingID uint64         // of the OpenSession in flight
	openedID  uint64         // every later call belongs to this session
	ttl       time.Duration
	refreshed time.Duration // when the cluster last confirmed the session
	keepAlive *alarm

	answered uint64 // the outcomes up to this number are delivered
	numbered uint64 // the requests up to this number have been sent
	sent     uint64 // and those up to this one are answered or in flights

	flights []flight // oldest first
	window  int      // how many bytes may be in flights
	early   []*wire.Receipts
	reader  wire.OutcomeReader
}

// A flight is a Submit that has not been answered in full.
type flight struct {
	id          uint64
	first, last uint64
}

// index is where the request after number is in the queue.
func (s *session) index(number uint64) int { return int(number - s.answered) }

// flush sends what the window allows.
func (s *session) flush() {
	if s.id != 0 && s.numbered == s.answered && s.env.Now()-s.refreshed > s.ttl-s.ttl/4 {
		// The session may be about to expire, and a request sent in it would then
		// have an unknown outcome.
		s.restart()
	}
	if s.id == 0 {
		if s.openingID == 0 && s.queue.len() > 0 {
			if id := s.newID(); s.send(&wire.OpenSession{ID: id}) {
				s.openingID = id
			}
		}
		return
	}
	if len(s.flights) > 0 && s.link.proven && buggifyResend.Fires(s.env) {
		s.rewind(0)
	}
	for s.index(s.sent) < s.queue.len() && s.sendBatch() {
	}
}

func (s *session) sendBatch() bool {
	limits, idle := &s.link.config.Limits, len(s.flights) == 0
	if !idle && !s.link.proven {
		return false // it may not be the leader
	}
	from, end := s.index(s.sent), min(s.queue.len(), wire.MaxUnanswered)
	if from == end {
		return false
	}
	fits := s.env.MaxMessage() - submitHeaderBytes
	if len(s.queue.span(from, from+1)) > fits {
		refusal := wire.Refuse(wire.CodeTooLarge, "a request must fit a message of %d bytes", fits)
		complete(s.queue.extract(from, func(_ *entry, size int) bool { return size > fits }), refusal)
		return !s.closed
	}
	// Half a window, so that one batch can fill while the other is in flight.
	full := min(limits.BatchBytes, fits, s.window/2)
	if most := s.link.welcome.MaxRequestBytes; most > 0 && most < uint64(full) {
		full = int(most)
	}
	count := max(1, sort.Search(end-from, func(n int) bool { return len(s.queue.span(from, from+n+1)) > full }))
	if !idle && (from+count == end && len(s.flights) >= limits.Flights || len(s.queue.span(0, from+count)) > s.window) {
		return false
	}
	if count > 1 && buggifyShortBatch.Fires(s.env) {
		count = 1 + s.env.Rand().IntN(count-1)
	}
	return s.submit(count)
}

// submit sends the next count requests.
func (s *session) submit(count int) bool {
	from := s.index(s.sent)
	f := flight{id: s.newID(), first: s.sent + 1, last: s.sent + uint64(count)}
	if !s.send(&wire.Submit{ID: f.id, Session: s.id, First: f.first, Answered: s.answered, Requests: s.queue.span(from, from+count)}) {
		return false
	}
	if f.first <= s.numbered {
		probeResent.Hit(s.env)
	}
	s.flights = append(s.flights, f)
	s.sent, s.numbered = f.last, max(s.numbered, f.last)
	return true
}

// refresh keeps an idle session alive, for as long as its connection lasts.
func (s *session) refresh() {
	due := s.refreshed + s.ttl/2
	switch {
	case s.id == 0 || s.queue.len() > 0 || len(s.flights) > 0:
	case s.env.Now() < due:
		s.keepAlive.by(due)
	default:
		s.submit(0)
	}
}

func (s *session) confirm() {
	s.refreshed = s.env.Now()
	s.keepAlive.by(s.refreshed + s.ttl/2)
}

func (s *session) opened(m *wire.SessionOpened) {
	if m.ID == s.openingID {
		s.id, s.ttl, s.openingID, s.openedID = m.Session, m.TTL, 0, s.lastID
		s.confirm()
		s.flush() // now, while it is fresh, however short its life
	}
}

// receive delivers the outcomes that are next, whichever Submit they answer.
func (s *session) receive(m *wire.Receipts) {
	if m.Session != s.id || s.id == 0 {
		return
	}
	s.confirm()
	s.early = append(s.early, m)
	for s.id == m.Session {
		i := slices.IndexFunc(s.early, func(r *wire.Receipts) bool { return r.First <= s.answered+1 })
		if i < 0 {
			break
		}
		next := s.early[i]
		s.early = slices.Delete(s.early, i, i+1)
		if err := s.deliver(next); err != nil {
			s.link.Reject(fmt.Errorf("malformed receipts: %w", err))
			return
		}
	}
	s.flights = slices.DeleteFunc(s.flights, func(f flight) bool {
		if f.last > s.answered {
			return false
		}
		s.link.excuse(f.id) // its own receipts may have come early
		return true
	})
	if s.flightOf(m.ID) >= 0 {
		s.link.expect(m.ID)
	}
}

func (s *session) deliver(m *wire.Receipts) error {
	s.reader.Reset(m.Outcomes)
	for number := m.First; s.id == m.Session && number <= s.numbered && s.reader.More(); number++ {
		outcome, err := s.reader.Next()
		if err != nil {
			return err
		}
		if number <= s.answered {
			continue
		}
		// The window regains an eighth each time that it is answered in full.
		s.window = min(s.window+1+len(s.queue.span(0, 1))/8, s.link.config.WindowBytes)
		s.answered, s.sent = number, max(s.sent, number)
		switch done := s.queue.pop(); {
		case done == nil:
		case outcome.Refusal != nil:
			done(nil, outcome.Refusal)
		default:
			done(outcome.Receipts, nil)
		}
	}
	return nil
}

func (s *session) flightOf(id uint64) int {
	return slices.IndexFunc(s.flights, func(f flight) bool { return f.id == id })
}

// refused handles the refusal of an OpenSession or a Submit, and ignores others.
func (s *session) refused(r *wire.Refusal) {
	if r.ID == s.openingID {
		if s.openingID = 0; r.Code.Retryable() {
			s.pause()
		} else {
			s.fail(r)
		}
		return
	}
	switch i := s.flightOf(r.ID); {
	case r.Code == wire.CodeSessionExpired && s.id != 0 && r.ID > s.openedID:
		// Also for a flight that has since been sent again: the next may be too.
		if s.numbered > s.answered {
			probeSessionExpired.Hit(s.env)
		}
		complete(s.restart(), ErrSessionExpired)
	case i < 0:
	case r.Code == wire.CodeOverloaded:
		probeOverloaded.Hit(s.env)
		if tooMuch := len(s.queue.span(0, s.index(s.flights[i].last))); tooMuch > 0 {
			s.window = min(s.window, tooMuch) / 2
		}
		// The answers to earlier flights will show that there is room again.
		if s.rewind(i); i == 0 {
			s.pause()
		}
	case r.Code == wire.CodeOutOfOrder:
		s.rewind(0)
		s.pause()
	default:
		complete(s.restart(), unknown(r))
	}
}

// rewind drops the flights from the i-th on, so that their requests go again.
func (s *session) rewind(i int) {
	if s.sent = s.answered; i > 0 {
		s.sent = max(s.sent, s.flights[i-1].last)
	}
	for _, f := range s.flights[i:] {
		s.link.excuse(f.id)
	}
	s.flights = s.flights[:i]
}

func (s *session) disconnected() {
	s.rewind(0)
	s.openingID, s.early = 0, nil
}

// restart gives up the session and the requests sent in it, and returns their
// Completions. The others wait for the next session.
func (s *session) restart() []Completion {
	var lost []Completion
	for range s.index(s.numbered) {
		lost = append(lost, s.queue.pop())
	}
	s.id, s.answered, s.numbered = 0, 0, 0
	s.disconnected()
	s.keepAlive.stop()
	return lost
}

// fail ends every request.
func (s *session) fail(why *wire.Refusal) {
	sent := s.restart()
	unsent := s.queue.extract(0, func(*entry, int) bool { return true })
	complete(sent, unknown(why))
	complete(unsent, why)
}

// expire ends the requests whose time is up, and returns the next deadline.
// Those that have a number stay in the queue, since later ones depend on them.
func (s *session) expire(now time.Duration) (next time.Duration) {
	next = never
	due := func(e *entry, _ int) bool {
		if e.deadline > now {
			next = min(next, e.deadline)
		}
		return e.deadline <= now
	}
	var sent []Completion
	for i := range s.index(s.numbered) {
		if e := s.queue.at(i); e.done != nil && due(e, 0) {
			sent, e.done = append(sent, e.done), nil
		}
	}
	if unsent := s.queue.extract(s.index(s.numbered), due); len(sent)+len(unsent) > 0 {
		why := s.timedOut()
		complete(sent, unknown(why))
		complete(unsent, why)
	}
	return next
}

func complete(all []Completion, err error) {
	for _, done := range all {
		if done != nil {
			done(nil, err)
		}
	}
}

// unknown words a cause without wrapping it, since a Refusal reads as definite.
func unknown(cause *wire.Refusal) error {
	return fmt.Errorf("%w: %s", ErrOutcomeUnknown, cause.Reason)
}
