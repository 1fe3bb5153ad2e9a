package input

import (
	"errors"

	"github.com/sequencer/sequencer/core/admit"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport/wire"
)

// A proxy passes one native caller through to the leader, on a connection of its
// own that bears the caller's name. It never retries: when the node fails, the
// caller is told to, and its session makes that safe. Pings go through too, so
// the caller's own watch covers the whole path.
type proxy struct {
	gateway  *Gateway
	down, up outbox // to the caller, and to the node
	gate     *admit.Gate
	caller   admit.Caller
	idle     env.Timer
	adminID  uint64 // of the last Admin
	heard    bool   // since idle was set
	closed   bool
}

func (g *Gateway) acceptProxy(conn env.Conn) env.Handler {
	if refusal := g.refuseConnection(); refusal != nil {
		_ = conn.Send(wire.Encode(refusal)) // closing says as much
		conn.Close()
		return env.Callbacks{}
	}
	g.stats.Connections++
	p := &proxy{gateway: g, down: outbox{gateway: g, conn: conn}, up: outbox{gateway: g}}
	p.idle = env.After(g.env, g.config.Limits.IdleTimeout, p.checkIdle)
	return env.Callbacks{OnMessage: p.fromCaller, OnWritable: p.down.flush, OnClosed: func(error) { p.close() }}
}

func (p *proxy) checkIdle() {
	if !p.heard {
		p.close()
		return
	}
	p.heard = false
	p.idle.Reset(p.gateway.config.Limits.IdleTimeout)
}

func (p *proxy) fromCaller(msg []byte) {
	p.heard = true
	m, err := wire.Decode(msg)
	if err != nil {
		p.end(wire.Refuse(wire.CodeInvalid, "%v", err))
		return
	}
	if p.gate == nil {
		p.greet(m)
		return
	}
	switch m := m.(type) {
	case *wire.Submit:
		p.submit(m, msg)
	case *wire.Query:
		p.forwardIf(m.Client == "" || p.caller.Gateway, m.ID, msg, "only a gateway may ask for another client")
	case *wire.Admin:
		p.adminID = m.ID
		p.forwardIf(p.down.conn.Caller().Has(wire.RightAdmin), m.ID, msg, "this needs the admin right")
	case *wire.OpenSession:
		p.forward(m.ID, msg)
	case *wire.CloseSession:
		p.forward(m.ID, msg)
	case *wire.GetStatus:
		p.forward(m.ID, msg)
	case *wire.WatchMembers:
		p.forward(m.ID, msg)
	case *wire.Ping:
		_ = p.up.send(msg) // behind a full backlog it would come too late anyway
	default:
		p.end(wire.Refuse(wire.CodeInvalid, "an input gateway does not take %T", m))
	}
}

func (p *proxy) greet(m wire.Message) {
	g := p.gateway
	hello, ok := m.(*wire.Hello)
	if !ok {
		p.end(wire.Refuse(wire.CodeInvalid, "a connection must begin with a Hello"))
		return
	}
	name, refusal := hello.Accept(g.config.Cluster, g.config.App.Name, p.down.conn.Caller())
	if refusal != nil {
		p.end(refusal)
		return
	}
	p.caller = admit.Caller{Client: name, Gateway: hello.Gateway}
	p.gate = admit.NewGate(g.env, g.rules, p.caller)
	// An empty outbox takes it.
	_ = p.up.send(wire.Encode(&wire.Hello{
		Version: wire.Version, Cluster: g.config.Cluster, App: g.config.App.Name, Client: name, Gateway: true,
	}))
	g.leader.find(p.dial)
}

func (p *proxy) dial(node env.Addr) {
	if p.closed {
		return
	}
	p.up.conn = p.gateway.env.Dial(node, wire.ServiceClient, env.Callbacks{
		OnMessage: p.fromNode, OnWritable: p.up.flush, OnClosed: p.nodeLost,
	})
	p.up.flush()
}

func (p *proxy) submit(m *wire.Submit, msg []byte) {
	p.gate.Admit(m.Requests, func(admitted wire.Requests, _ int, err error) {
		if refusal, ok := errors.AsType[*wire.Refusal](err); ok {
			p.reply(refusal.For(m.ID))
			return
		}
		if len(admitted) > 0 && &admitted[0] != &m.Requests[0] {
			m.Requests = admitted
			msg = wire.Encode(m)
		}
		p.forward(m.ID, msg)
	})
}

// forwardIf guards the calls that a node would allow on the gateway's rights.
func (p *proxy) forwardIf(allowed bool, id uint64, msg []byte, reason string) {
	if !allowed {
		p.reply(&wire.Refusal{ID: id, Code: wire.CodeDenied, Reason: reason})
		return
	}
	p.forward(id, msg)
}

func (p *proxy) forward(id uint64, msg []byte) {
	// Placeholders can make a batch too large. Overload is the right answer to
	// that too, since it makes the caller send smaller ones.
	if buggifyRefuse.Fires(p.gateway.env) || p.up.send(msg) != nil {
		p.reply(&wire.Refusal{ID: id, Code: wire.CodeOverloaded, Reason: "the gateway has no room to pass this on"})
		return
	}
	p.gateway.stats.Forwarded++
}

func (p *proxy) fromNode(msg []byte) {
	m, err := wire.Decode(msg)
	if err != nil {
		p.nodeLost(err)
		return
	}
	switch m := m.(type) {
	case *wire.Welcome:
		m.Alternatives = nil // nodes are no alternative to a gateway
		m.MaxRequestBytes = min(m.MaxRequestBytes, uint64(p.gateway.rules.MaxRequestBytes))
		p.reply(m)
	case *wire.Refusal:
		switch {
		case m.Code == wire.CodeNotLeader:
			p.nodeLost(errNotLeader)
		case m.ID == 0:
			p.nodeLost(m)
		case m.ID == p.adminID && m.Code == wire.CodeDenied: // the node would blame the caller
			p.reply(wire.Refuse(wire.CodeDenied, "this gateway's own credentials lack the admin right: ask a node").For(m.ID))
		default:
			p.pass(msg)
		}
	default:
		p.pass(msg)
	}
}

var errNotLeader = errors.New("the node that it reached does not lead")

// nodeLost is always retryable: if a node turns the gateway away, that is not
// the caller's fault, and another gateway may do.
func (p *proxy) nodeLost(cause error) {
	probeUpstreamLost.Hit(p.gateway.env)
	p.end(&wire.Refusal{Code: wire.CodeUnavailable, Reason: "the gateway has no leader: " + cause.Error()})
}

func (p *proxy) reply(m wire.Message) { p.pass(wire.Encode(m)) }

func (p *proxy) pass(msg []byte) {
	if p.down.send(msg) != nil {
		p.close() // it will ask again
	}
}

func (p *proxy) end(why *wire.Refusal) {
	p.reply(why)
	p.close()
}

func (p *proxy) close() {
	if p.closed {
		return
	}
	p.closed = true
	p.gateway.stats.Connections--
	p.idle.Stop()
	p.down.close()
	p.up.close()
	if p.gate != nil {
		p.gate.Close()
	}
}
