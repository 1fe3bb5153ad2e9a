package workload

import (
	"cmp"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

// Route is the way that a client's requests take to the leader.
type Route uint8

// The routes. Without an input gateway, all are Direct.
const (
	Direct  Route = iota // a session with the leader
	Relayed              // a session, through an input gateway
	Unary                // the public API, one attempt for each request
	Stream               // the public API's submit stream, with an input on disconnect if the application has one
)

type route interface {
	submit(q *wire.Request, done transport.Completion)
	query(query []byte, done answered)
	// pipeline numbers the ordered channel that the next request takes, if any.
	pipeline() int
	close()
}

// apiTimeout stands in for "for ever" where nothing would notice a dead gateway.
const apiTimeout = 10 * time.Second

func (c *Client) newRoute() route {
	setup := &c.run.setup
	servers := setup.InputGateways
	switch {
	case len(servers) == 0 || c.config.Route == Direct:
		servers = setup.Nodes
	case c.config.Route == Unary:
		return newUnary(c, cmp.Or(c.config.Timeout, apiTimeout))
	case c.config.Route == Stream:
		return &stream{unary: newUnary(c, cmp.Or(c.config.Timeout, apiTimeout)), gateway: c.config.Number}
	}
	return &session{transport.NewClient(c.env, c.transport(servers)), c.env, c.config.Timeout, c.run.newPipeline()}
}

func (r *Run) newPipeline() int {
	r.pipelines++
	return r.pipelines
}

type session struct {
	client  *transport.Client
	env     env.Env
	timeout time.Duration
	number  int
}

func (s *session) pipeline() int { return s.number }
func (s *session) close()        { s.client.Close(nil) }

func (s *session) submit(q *wire.Request, done transport.Completion) {
	if err := s.client.Submit(q, s.timeout, done); err != nil {
		s.env.AtTurnEnd(func() { done(nil, err) })
	}
}

func (s *session) query(query []byte, done answered) {
	s.client.Query(wire.Query{Body: query}, s.timeout, func(a *wire.Answer, err error) {
		if err != nil {
			done(0, nil, err)
			return
		}
		done(a.Seq, a.Body, nil)
	})
}

// AskAt sends a query to one node and stays with it, whatever that node has
// become. Only the Witness hears the answer.
func (c *Client) AskAt(node env.Addr, query []byte) {
	p := c.pinned[node]
	if p == nil {
		if c.pinned == nil {
			c.pinned = map[env.Addr]*pinned{}
		}
		p = new(pinned)
		c.pinned[node] = p
		p.conn = c.env.Dial(node, wire.ServiceClient, env.Callbacks{OnMessage: p.receive, OnClosed: func(error) { delete(c.pinned, node) }})
		_ = p.conn.Send(wire.Encode(&wire.Hello{Version: wire.Version, Client: c.name})) // a failure shows as Closed
	}
	p.asked = append(p.asked, c.witnessed(query, func(uint64, []byte, error) {}))
	_ = p.conn.Send(wire.Encode(&wire.Query{ID: uint64(len(p.asked)), Body: query})) // unanswered is allowed
}

type pinned struct {
	conn  env.Conn
	asked []answered // by ID, from 1
}

func (p *pinned) receive(msg []byte) {
	m, _ := wire.Decode(msg)
	if a, ok := m.(*wire.Answer); ok {
		p.asked[a.ID-1](a.Seq, a.Body, nil)
	}
}
