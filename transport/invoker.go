package transport

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport/api"
)

// ErrTimeout says that no gateway answered an Invoker's call in time.
var ErrTimeout = errors.New("no answer in time")

// An Invoker makes calls of the public API that are safe to repeat. It goes round
// Config.Seeds, and stays with the gateway that answers.
type Invoker struct {
	env       env.Env
	config    Config
	preferred int // into config.Seeds
}

// NewInvoker returns an Invoker. c.Seeds must not be empty.
func NewInvoker(e env.Env, c Config) *Invoker {
	c.Limits = c.WithDefaults()
	return &Invoker{env: e, config: c}
}

type invocation struct {
	*Invoker
	service  env.Service
	request  []byte
	response proto.Message
	deadline time.Duration
	done     func(error)

	gateway  int
	conn     env.Conn
	timer    env.Timer
	backoff  backoff
	attempts int
	refusal  error // the last that waiting will not cure
	trouble  error
}

// Invoke fills in response and calls done, unless cancel is called first. The
// error wraps ErrTimeout, env.ErrDenied or an *api.Error. A zero timeout is none.
func (v *Invoker) Invoke(service env.Service, request, response proto.Message, timeout time.Duration, done func(error)) (cancel func()) {
	c := &invocation{
		Invoker: v, service: service, request: api.Encode(request), response: response,
		deadline: deadlineAfter(v.env.Now(), timeout), done: done, gateway: v.preferred,
	}
	c.timer = v.env.NewTimer(c.wake)
	c.dial()
	return c.hangUp
}

func (c *invocation) dial() {
	c.conn = c.env.Dial(c.config.Seeds[c.gateway], c.service, env.Callbacks{OnMessage: c.receive, OnClosed: c.leave})
	_ = c.conn.Send(c.request) // a failure shows as Closed, or as silence
	// One silent gateway must leave time for the others.
	share := (c.deadline - c.env.Now()) / time.Duration(max(1, len(c.config.Seeds)-c.attempts))
	c.timer.Reset(max(0, min(c.config.StallAfter, share)))
}

func (c *invocation) hangUp() {
	if c.conn != nil {
		c.conn.Close()
	}
	c.conn = nil
	c.timer.Stop()
}

func (c *invocation) wake() {
	switch {
	case c.conn != nil:
		c.leave(errSilent)
	case c.env.Now() >= c.deadline:
		c.done(fmt.Errorf("%w: %s", ErrTimeout, c.trouble.Error()))
	default:
		c.dial()
	}
}

func (c *invocation) receive(msg []byte) {
	if failure := api.FailureIn(msg); failure != nil {
		c.leave(failure)
	} else if proto.Unmarshal(msg, c.response) != nil {
		c.leave(errors.New("the gateway's response is malformed"))
	} else {
		c.hangUp()
		c.preferred = c.gateway
		c.done(nil)
	}
}

func (c *invocation) leave(cause error) {
	c.hangUp()
	if c.trouble == nil || !errors.Is(cause, errSilent) || c.env.Now() < c.deadline { // a last attempt that was cut short says little
		c.trouble = &addrError{c.config.Seeds[c.gateway], cause}
	}
	if isFinal(cause) {
		c.refusal = c.trouble
	}
	if c.attempts++; c.refusal != nil && c.attempts >= len(c.config.Seeds) { // another may have what one lacks
		c.done(c.refusal)
		return
	}
	c.gateway = (c.gateway + 1) % len(c.config.Seeds)
	c.backoff.fail(c.env, &c.config.Limits)
	c.timer.Reset(max(0, min(c.backoff.until, c.deadline)-c.env.Now()))
}
