package api

import (
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sequencer/sequencer/core/env"
)

// A Client makes unary calls from inside an env process, as curl does from
// outside: one attempt each, with no session and no retry. When a gateway fails
// it, the next call goes to the next gateway.
type Client struct {
	env      env.Env
	gateways []env.Addr
	current  int
	timeout  time.Duration
}

// NewClient returns a Client that waits timeout for each response.
func NewClient(e env.Env, gateways []env.Addr, timeout time.Duration) *Client {
	return &Client{env: e, gateways: gateways, timeout: timeout}
}

// Submit calls done with the response. Silence, or a broken connection, is an
// Error with CODE_OUTCOME_UNKNOWN.
func (c *Client) Submit(r *SubmitRequest, done func(*SubmitResponse)) {
	response := new(SubmitResponse)
	c.call(ServiceSubmit, r, response, func() { done(response) })
}

// Query calls done with the response.
func (c *Client) Query(r *QueryRequest, done func(*QueryResponse)) {
	response := new(QueryResponse)
	c.call(ServiceQuery, r, response, func() { done(response) })
}

func (c *Client) call(service env.Service, request proto.Message, response Response, done func()) {
	var (
		conn    env.Conn
		timer   env.Timer
		gateway = c.current
	)
	finish := func(msg []byte) {
		conn.Close()
		timer.Stop()
		if proto.Unmarshal(msg, response) != nil {
			_ = proto.Unmarshal(Failure(Lost(service, errMalformed)), response) // our own bytes
		}
		if e := response.GetError(); e.GetRetryable() || e.GetCode() == Code_CODE_OUTCOME_UNKNOWN {
			c.current = (gateway + 1) % len(c.gateways)
		}
		done()
	}
	fail := func(cause error) { finish(Failure(Lost(service, cause))) }
	conn = c.env.Dial(c.gateways[gateway], service, env.Callbacks{OnMessage: finish, OnClosed: fail})
	cause, wait := errSilent, c.timeout
	if err := conn.Send(Encode(request)); errors.Is(err, env.ErrTooLarge) {
		cause, wait = err, 0
	}
	timer = env.After(c.env, wait, func() { fail(cause) })
}

var (
	errSilent    = errors.New("no response in time")
	errMalformed = errors.New("the response is malformed")
)

// Lost returns the Error of a call that got no response from its gateway.
func Lost(service env.Service, cause error) *Error {
	switch {
	case errors.Is(cause, env.ErrTooLarge):
		return Errorf(Code_CODE_TOO_LARGE, "%v", cause)
	case errors.Is(cause, env.ErrDenied):
		return Errorf(Code_CODE_DENIED, "%v", cause)
	case errors.Is(cause, env.ErrRefused):
		return Errorf(Code_CODE_UNAVAILABLE, "no gateway at this address serves %s", service)
	case service == ServiceSubmit || service == ServiceSubmitStream:
		return Unknown("lost the gateway: " + cause.Error())
	default:
		return Errorf(Code_CODE_UNAVAILABLE, "lost the gateway: %v", cause)
	}
}
