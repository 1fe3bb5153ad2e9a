package client

import (
	"context"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/realnet"
	"github.com/sequencer/sequencer/transport"
)

// Transport says where the Client connects and as whom, for code given to Run.
func (c *Client) Transport() transport.Config { return c.config }

// Run runs code written against env, such as a backup, with the Client's
// credentials and with dir as its disk. It returns what that gave to Stop, or
// else the context's error.
func (c *Client) Run(ctx context.Context, dir string, main func(env.Env)) error {
	p, err := c.host.Start(realnet.ProcessConfig{Dir: dir}, main)
	if err != nil {
		return err
	}
	defer p.Stop()
	select {
	case <-p.Done():
		return p.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}
