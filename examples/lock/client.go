package lock

import (
	"strconv"
	"time"

	"github.com/sequencer/sequencer/core/env"
)

// A Client competes for the lock.
type Client struct {
	env            env.Env
	server         env.Addr
	request        string // the latest; a grant of any other is stale
	asked, expires time.Duration
}

// NewClient returns a client that does not hold the lock.
func NewClient(e env.Env, server env.Addr) *Client {
	c := &Client{env: e, server: server, expires: e.Now()}
	e.ListenDatagrams(func(_ env.Addr, datagram []byte) {
		if c.request != "" && string(datagram) == "grant "+c.request {
			c.expires = c.asked + Lease
		}
	})
	return c
}

// Acquire asks once for the lock, or for a new lease on it.
func (c *Client) Acquire() {
	c.request, c.asked = strconv.FormatUint(c.env.Rand().Uint64(), 36), c.env.Now()
	_ = c.env.SendDatagram(c.server, []byte("acquire "+c.request)) // it is never too large
}

// Held reports whether the client has the lock at this moment.
func (c *Client) Held() bool { return c.env.Now() < c.expires }
