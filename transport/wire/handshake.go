package wire

import (
	"cmp"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/flat"
)

// Anonymous is the name of a trusted caller that gives none. An empty name would
// not do: an output for the client "" is an output for everyone.
const Anonymous = "anonymous"

// Hello opens a connection.
type Hello struct {
	Version uint64
	Cluster string // empty for whichever answers
	App     string // empty for whichever answers
	// Client is the name to act under. Empty means the name in the credentials.
	Client string
	// Gateway says that the caller has already checked its clients' inputs. It
	// needs RightGateway.
	Gateway bool
}

// Accept checks a Hello against the server's cluster and application and the
// caller's credentials, and returns the name that the caller acts under.
func (m *Hello) Accept(cluster, app string, caller env.Identity) (string, *Refusal) {
	switch {
	case m.Version != Version:
		return "", Refuse(CodeMismatch, "this server speaks protocol version %d, not %d", Version, m.Version)
	case m.Cluster != "" && m.Cluster != cluster:
		return "", Refuse(CodeMismatch, "this is cluster %q, not %q", cluster, m.Cluster)
	case m.App != "" && m.App != app:
		return "", Refuse(CodeMismatch, "this cluster runs application %q, not %q", app, m.App)
	case len(m.Client) > MaxNameBytes:
		return "", Refuse(CodeTooLarge, "a client's name is limited to %d bytes", MaxNameBytes)
	case !caller.Trusted && caller.Name == "":
		return "", Refuse(CodeDenied, "this server needs a token or a client certificate")
	case m.Gateway && !caller.Has(RightGateway):
		return "", Refuse(CodeDenied, "%q lacks the %s right", caller.Name, RightGateway)
	case m.Client != "" && m.Client != caller.Name && !caller.Has(RightGateway):
		return "", Refuse(CodeDenied, "%q may not act as %q", caller.Name, m.Client)
	}
	return cmp.Or(m.Client, caller.Name, Anonymous), nil
}

func (*Hello) kind() kind { return kindHello }

func (m *Hello) append(b []byte) []byte {
	b = flat.AppendBytes(flat.AppendUint(b, m.Version), m.Cluster)
	b = flat.AppendBytes(flat.AppendBytes(b, m.App), m.Client)
	return flat.AppendBool(b, m.Gateway)
}

func (m *Hello) read(r *flat.Reader) {
	if m.Version = r.Uint(); m.Version != Version {
		r.Rest() // so that Accept can refuse another version by name
		return
	}
	m.Cluster, m.App, m.Client, m.Gateway = r.Text(), r.Text(), r.Text(), r.Bool()
}

// Welcome accepts a Hello.
type Welcome struct {
	Cluster         string
	App             string
	Client          string // the name that the caller acts under
	MaxRequestBytes uint64
	// Alternatives are other servers of the same kind: for a node, the members.
	Alternatives []env.Addr
}

func (*Welcome) kind() kind { return kindWelcome }

func (m *Welcome) append(b []byte) []byte {
	b = flat.AppendBytes(flat.AppendBytes(flat.AppendBytes(b, m.Cluster), m.App), m.Client)
	b = flat.AppendUint(flat.AppendUint(b, m.MaxRequestBytes), len(m.Alternatives))
	for _, a := range m.Alternatives {
		b = flat.AppendBytes(b, a)
	}
	return b
}

func (m *Welcome) read(r *flat.Reader) {
	*m = Welcome{Cluster: r.Text(), App: r.Text(), Client: r.Text(), MaxRequestBytes: r.Uint()}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		m.Alternatives = append(m.Alternatives, env.Addr(r.Text()))
	}
}

// Ping asks for a Pong, to tell a slow server from a dead connection. A server
// may close a connection that has been silent for a minute.
type Ping struct{ ID uint64 }

func (*Ping) kind() kind               { return kindPing }
func (m *Ping) append(b []byte) []byte { return flat.AppendUint(b, m.ID) }
func (m *Ping) read(r *flat.Reader)    { m.ID = r.Uint() }

// Pong answers a Ping.
type Pong struct{ ID uint64 }

func (*Pong) kind() kind               { return kindPong }
func (m *Pong) append(b []byte) []byte { return flat.AppendUint(b, m.ID) }
func (m *Pong) read(r *flat.Reader)    { m.ID = r.Uint() }
