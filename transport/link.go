package transport

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport/wire"
)

// maxAlternatives bounds the addresses that a Link learns from a server.
const maxAlternatives = 64

// LinkEvents is how a Link reports to its owner. All three are required.
type LinkEvents struct {
	// Ready says that Send will take calls: a server has sent its Welcome, or the
	// buffer has drained after env.ErrBufferFull.
	Ready func()
	// Answer delivers the answer to a call, or its Refusal. Pongs, and refusals
	// that make the Link move on, are not delivered.
	Answer func(m wire.Message)
	// Lost says that a connection, or an attempt at one, has ended: calls that
	// were sent will get no answer. The Link rests until the next Connect. With
	// final, every server that could be reached has turned this caller away for
	// a reason that waiting will not cure.
	Lost func(cause error, final bool)
}

// A Link is a connection to whichever server will do the work. It goes round the
// addresses that it knows, follows redirects, and leaves a server that refuses
// with CodeNotLeader or CodeUnavailable, is silent, or makes no progress. While
// no answer is owed it sends nothing.
type Link struct {
	env     env.Env
	config  Config
	service env.Service
	events  LinkEvents

	addrs   []env.Addr
	cursor  int      // into addrs
	addr    env.Addr // of this attempt, or of the next
	hinted  bool     // addr came from a redirect
	backoff backoff
	// unwelcome counts the attempts in a row that reached nobody or were turned
	// away, and rejection is the last reason for the latter.
	unwelcome int
	rejection error
	trouble   error // why the last attempt ended, until one works
	patience  int   // how often the timeouts have doubled

	conn     env.Conn
	welcome  *wire.Welcome // of conn
	proven   bool          // conn has answered a call
	waiting  bool          // for the backoff to end
	watchdog watchdog
	alarm    *alarm
}

// NewLink returns a Link that rests until Connect. c.Seeds must not be empty.
func NewLink(e env.Env, c Config, service env.Service, events LinkEvents) *Link {
	c.Limits = c.WithDefaults()
	l := &Link{env: e, config: c, service: service, events: events, addr: c.Seeds[0]}
	l.learn(nil)
	l.alarm = newAlarm(e, l.wake)
	return l
}

// Addr is the server that the Link is connected to, or will try next.
func (l *Link) Addr() env.Addr { return l.addr }

// Welcome is the server's Welcome, or nil while the Link is not connected.
func (l *Link) Welcome() *wire.Welcome { return l.welcome }

// Connect makes the next attempt, after any back-off, unless one is under way or
// has succeeded. Ready or Lost follows.
func (l *Link) Connect() {
	if l.conn != nil || l.waiting {
		return
	}
	now := l.env.Now()
	if now < l.backoff.until {
		l.waiting = true
		l.alarm.by(l.backoff.until)
		return
	}
	if now > l.backoff.until+l.config.MaxBackoff {
		l.backoff = backoff{} // the Link has rested, so old failures say little
	}
	l.dial()
}

// Send sends a call, and watches for its answer. Its errors are those of
// env.Conn, with env.ErrClosed while the Link is not connected.
func (l *Link) Send(m wire.Message) error {
	if l.welcome == nil {
		return env.ErrClosed
	}
	if err := l.conn.Send(wire.Encode(m)); err != nil {
		if errors.Is(err, env.ErrBufferFull) {
			l.excuse(drainID)
			l.expect(drainID)
		}
		return err
	}
	if id, hold := callOf(m); id != 0 {
		due := l.env.Now() + hold
		l.watchdog.owed = append(l.watchdog.owed, owedAnswer{id, due})
		l.alarm.by(due + l.config.PingAfter)
	}
	return nil
}

// drainID stands for a full buffer's draining among the answers that are owed.
const drainID = 0

// expect watches for more after a call's first answer.
func (l *Link) expect(id uint64) {
	now := l.env.Now()
	l.watchdog.owed = append(l.watchdog.owed, owedAnswer{id, now})
	l.alarm.by(now + l.config.PingAfter)
}

// excuse stops watching for the answer to a call.
func (l *Link) excuse(id uint64) {
	l.watchdog.owed = slices.DeleteFunc(l.watchdog.owed, func(o owedAnswer) bool { return o.id == id })
}

// Close ends the connection without a call of Lost.
func (l *Link) Close() {
	if l.conn != nil {
		l.conn.Close()
	}
	l.conn, l.welcome, l.proven, l.waiting = nil, nil, false, false
	l.watchdog = watchdog{owed: l.watchdog.owed[:0]}
	l.alarm.stop()
}

func (l *Link) dial() {
	c := &l.config
	l.conn = l.env.Dial(l.addr, l.service, (*linkHandler)(l))
	// A failure to send shows as Closed, or as silence.
	_ = l.conn.Send(wire.Encode(&wire.Hello{Version: wire.Version, Cluster: c.Cluster, App: c.App, Client: c.Client, Gateway: c.Gateway}))
	// One host that is down says nothing about the network, but a whole round does.
	rounds := min(l.unwelcome/len(l.addrs)/2, maxPatience/2)
	l.alarm.by(l.env.Now() + c.DeadAfter<<rounds)
}

func (l *Link) wake() {
	switch {
	case l.waiting:
		l.waiting = false
		l.dial()
	case l.welcome == nil:
		l.moveOn(errSilent)
	default:
		ping, again, err := l.watchdog.inspect(l.env.Now(), &l.config.Limits, l.patience)
		if err != nil {
			probeSilent.Hit(l.env)
			l.patience = min(l.patience+1, maxPatience)
			l.moveOn(err)
			return
		}
		if ping {
			// If the buffer is full, its draining counts as the answer.
			_ = l.conn.Send(wire.Encode(&wire.Ping{ID: 1}))
		}
		l.alarm.by(again)
	}
}

// linkHandler keeps the methods of env.Handler out of Link's own.
type linkHandler Link

func (h *linkHandler) Message(msg []byte) {
	l := (*Link)(h)
	m, err := wire.Decode(msg)
	if err != nil {
		l.Reject(err)
		return
	}
	prompt := l.hear()
	switch m := m.(type) {
	case *wire.Pong:
		return
	case *wire.Welcome:
		l.greet(m)
		return
	case *wire.Refusal:
		if m.ID == 0 || m.Code == wire.CodeNotLeader || m.Code == wire.CodeUnavailable {
			l.refused(m)
			return
		}
	}
	if l.welcome == nil {
		l.Reject(fmt.Errorf("the server began with %T", m))
		return
	}
	l.watchdog.settle(answerID(m), l.env.Now())
	if isProgress(m) {
		l.proven, l.backoff, l.trouble, l.hinted = true, backoff{}, nil, false
		if prompt {
			l.patience = 0
		}
	}
	l.events.Answer(m)
	if l.welcome != nil && isProgress(m) { // the owner did not reject it either
		l.unwelcome, l.rejection = 0, nil
	}
}

func (h *linkHandler) Writable() {
	if l := (*Link)(h); l.welcome != nil {
		l.hear()
		l.watchdog.settle(drainID, l.env.Now())
		l.events.Ready()
	}
}

func (h *linkHandler) Closed(err error) {
	l := (*Link)(h)
	switch {
	case errors.Is(err, env.ErrDenied):
		l.Reject(err)
	case l.proven && len(l.watchdog.owed) == 0:
		// Servers close idle connections. That is no reason to go elsewhere.
		l.Close()
		l.events.Lost(err, false)
	default:
		l.moveOn(err)
	}
}

// hear notes a sign of life, and reports whether it came without a ping.
func (l *Link) hear() (prompt bool) {
	w := &l.watchdog
	w.heard = l.env.Now()
	if !w.pinged {
		return true
	}
	w.pinged = false
	l.alarm.by(w.heard + l.config.PingAfter)
	return false
}

// isProgress reports whether an answer shows that the server is doing its work.
func isProgress(m wire.Message) bool {
	switch m := m.(type) {
	case *wire.Refusal:
		return false
	case *wire.Records:
		return !m.Stale || len(m.Frames) > 0
	}
	return true
}

func (l *Link) greet(w *wire.Welcome) {
	l.welcome, l.config.Cluster = w, w.Cluster
	if !l.config.SeedsOnly && len(w.Alternatives) > 0 {
		l.learn(w.Alternatives[:min(len(w.Alternatives), maxAlternatives)])
	}
	l.alarm.stop()
	l.events.Ready()
}

// learn adds addresses to those known. The seeds stay for good, and the oldest
// of the others make room: a server that names too few may be out of date.
func (l *Link) learn(alternatives []env.Addr) {
	for _, list := range [][]env.Addr{l.config.Seeds, alternatives} {
		for _, a := range list {
			if a != "" && !slices.Contains(l.addrs, a) {
				l.addrs = append(l.addrs, a)
			}
		}
	}
	if seeds := len(l.config.Seeds); len(l.addrs) > seeds+maxAlternatives {
		l.addrs = slices.Delete(l.addrs, seeds, len(l.addrs)-maxAlternatives)
	}
}

func (l *Link) refused(r *wire.Refusal) {
	switch {
	case !r.Code.Retryable():
		l.Reject(r)
	case r.Code == wire.CodeNotLeader && r.Leader != "" && r.Leader != l.addr:
		probeRedirected.Hit(l.env)
		l.unwelcome, l.rejection = 0, nil
		if l.hinted { // two servers may point at each other
			l.backoff.fail(l.env, &l.config.Limits)
		}
		l.leave(r, r.Leader, true)
	default:
		l.reconsider()
		l.advance(r)
	}
}

// moveOn gives up this server for the next.
func (l *Link) moveOn(cause error) {
	if l.welcome != nil {
		l.reconsider()
	} else {
		l.unwelcome++
	}
	l.advance(cause)
}

// reconsider forgets the rejections so far, since a server that cannot help now
// may do so later. A trim is the whole cluster's, though: to wait for such a
// server would be to wait for ever.
func (l *Link) reconsider() {
	if r, ok := errors.AsType[*wire.Refusal](l.rejection); ok && r.Code == wire.CodeTrimmed {
		l.unwelcome++
		return
	}
	l.unwelcome, l.rejection = 0, nil
}

// Reject gives up a server that would say the same again.
func (l *Link) Reject(cause error) {
	l.rejection = &addrError{l.addr, cause}
	l.unwelcome++
	l.advance(cause)
}

func (l *Link) advance(cause error) {
	l.backoff.fail(l.env, &l.config.Limits)
	if l.cursor = (l.cursor + 1) % len(l.addrs); l.addrs[l.cursor] == l.addr {
		l.cursor = (l.cursor + 1) % len(l.addrs)
	}
	l.leave(cause, l.addrs[l.cursor], false)
}

func (l *Link) leave(cause error, to env.Addr, hinted bool) {
	l.Close()
	l.addr, l.hinted, l.trouble = to, hinted, &addrError{l.addr, cause}
	if l.rejection != nil && l.unwelcome >= len(l.addrs) {
		l.trouble, l.rejection, l.unwelcome = l.rejection, nil, 0
		l.events.Lost(l.trouble, true)
		return
	}
	l.events.Lost(l.trouble, false)
}

// addrError names the server that failed, and is only formatted if it is shown.
type addrError struct {
	addr  env.Addr
	cause error
}

func (e *addrError) Error() string { return string(e.addr) + ": " + e.cause.Error() }
func (e *addrError) Unwrap() error { return e.cause }
