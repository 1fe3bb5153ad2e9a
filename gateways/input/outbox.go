package input

import "github.com/sequencer/sequencer/core/env"

// An outbox holds a connection's messages while its send buffer is full, or
// while it has yet to be dialled. All outboxes share one bound.
type outbox struct {
	gateway *Gateway
	conn    env.Conn
	backlog env.Backlog
	charged int // its share of the gateway's count
}

// send is env.Conn.Send, with env.ErrBufferFull only past the bound.
func (o *outbox) send(msg []byte) error {
	g := o.gateway
	defer o.account()
	switch limit := g.config.Limits.MaxBacklogBytes; {
	case len(msg) > g.env.MaxMessage():
		return env.ErrTooLarge
	case !o.backlog.Empty() && (o.charged+len(msg) > limit/4 || g.backlog+len(msg) > limit):
		return env.ErrBufferFull
	case o.conn == nil:
		o.backlog.Hold(msg)
		return nil
	default:
		return o.backlog.Send(o.conn, msg)
	}
}

func (o *outbox) account() {
	o.gateway.backlog += o.backlog.Bytes() - o.charged
	o.charged = o.backlog.Bytes()
}

func (o *outbox) flush() {
	o.backlog.Flush(o.conn)
	o.account()
}

// close ends the connection, and drops what is waiting.
func (o *outbox) close() {
	o.backlog = env.Backlog{}
	if o.account(); o.conn != nil {
		o.conn.Close()
	}
}
