// Package client is the Go SDK: it submits inputs exactly once, queries, reads
// the journal, subscribes, checks proofs and administers a cluster,
// through nodes or gateways.
//
// A Client is safe for any number of goroutines, and batches their requests. It
// finds the leader, and rides out failovers by itself. A call ends at its
// context's deadline or, without one, after Options.Timeout.
//
// When a submit fails, test for ErrOutcomeUnknown. Any other error means that the
// input was not journaled and never will be, and a *Refusal says why.
//
// The package is a blocking shell, on package realnet, around the logic of
// package transport, which the simulator runs. Beside those it may import
// core/env, core/record and evidence, and never a node or the simulator.
package client

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/realnet"
	"github.com/sequencer/sequencer/realnet/trust"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

// Types of the protocol.
type (
	// Input is a payload, and its signature if it has one.
	Input = wire.Input
	// Receipt says that an input is durable on a quorum, at which seq, and what
	// the state machine replied.
	Receipt = wire.Receipt
	// Refusal is the error of a call that took no effect. Its Code says why.
	Refusal = wire.Refusal
)

// Errors of a Client. Test for them with errors.Is.
var (
	// ErrOutcomeUnknown says that a request was given up after it may have been
	// sent. It is applied once at most. To be able to ask again, give it a Key.
	ErrOutcomeUnknown = transport.ErrOutcomeUnknown
	// ErrSessionExpired is the ErrOutcomeUnknown of a client that was cut off for
	// so long that the cluster forgot it. The Client stays usable.
	ErrSessionExpired = transport.ErrSessionExpired
	// ErrBadAddress says that an address cannot be one.
	ErrBadAddress = errors.New("an address has the form host:port")
	// ErrClosed says that Close has been called.
	ErrClosed = errors.New("the client is closed")
)

// DefaultTimeout is the default of Options.Timeout.
const DefaultTimeout = 30 * time.Second

// Options configure a Client. The zero value suits a cluster on loopback.
type Options struct {
	// Name is what records are journaled under. The default is the Signer's name,
	// or else the one in the credentials.
	Name string
	// Cluster and App, if set, keep the Client from talking to any other.
	Cluster, App string
	// TLS turns on TLS, with a token or a certificate. Servers beyond loopback
	// demand it.
	TLS *TLS
	// Signer, if set, signs every input that is not signed already.
	Signer Signer
	// Outputs and Signers list the output gateways and the signers, as New takes
	// addresses. The default for each is the addresses given to New.
	Outputs, Signers string
	// Timeout bounds the calls whose context has no deadline, and each request of
	// SubmitAsync.
	Timeout time.Duration
}

// TLS names a client's credentials. Files are read again when they change.
type TLS struct {
	// CA is a PEM file of the authorities that vouch for the servers. The default
	// is the system's.
	CA string
	// Cert and Key are the PEM files of a client certificate.
	Cert, Key string
	// Token is a bearer token, in place of a certificate.
	Token string
}

// A Client is a connection to a cluster, and a session in it.
type Client struct {
	host    *realnet.Host
	process *realnet.Process
	config  transport.Config
	timeout time.Duration
	signer  Signer
	// outputs and signers are config, with the seeds of those gateways.
	outputs, signers transport.Config

	info       atomic.Pointer[Info]
	lastNumber atomic.Uint64 // of a signed input

	// These belong to the loop.
	env       env.Env
	transport *transport.Client
	taken     transport.Batch

	mu                          sync.Mutex
	open                        transport.Batch
	handOver                    func()        // takeBatch, bound once
	queuedRequests, queuedBytes int           // in transport
	changed                     chan struct{} // closed when those do, if anyone waits
	closed                      bool
}

// New returns a Client of the nodes or gateways in addrs, a list of "host:port"
// with commas between. One node is enough to find the others. It connects when it
// is first used.
func New(addrs string, o Options) (*Client, error) {
	seeds, err := parseAddrs(addrs)
	if err != nil {
		return nil, err
	}
	if o.Timeout < 0 {
		return nil, fmt.Errorf("the timeout %v is negative", o.Timeout)
	}
	if o.Name == "" && o.Signer != nil {
		o.Name = o.Signer.Name()
	}
	c := &Client{timeout: cmp.Or(o.Timeout, DefaultTimeout), signer: o.Signer, config: transport.Config{
		Seeds: seeds, Cluster: o.Cluster, App: o.App, Client: o.Name, Limits: transport.Limits{}.WithDefaults()}}
	c.handOver = c.takeBatch
	c.outputs, c.signers = c.config, c.config
	if c.outputs.Seeds, err = parseAddrs(cmp.Or(o.Outputs, addrs)); err != nil {
		return nil, err
	}
	if c.signers.Seeds, err = parseAddrs(cmp.Or(o.Signers, addrs)); err != nil {
		return nil, err
	}

	var host realnet.HostConfig
	if t := o.TLS; t != nil {
		if host.Credentials, err = trust.Load(trust.Config{CA: t.CA, Cert: t.Cert, Key: t.Key, Token: t.Token}); err != nil {
			return nil, err
		}
	}
	if c.host, err = realnet.NewHost(host); err != nil {
		return nil, err
	}
	c.process, err = c.host.Start(realnet.ProcessConfig{}, func(e env.Env) {
		c.env, c.transport = e, transport.NewClient(e, c.config)
		c.transport.Backlog = c.noteBacklog
	})
	if err != nil {
		c.host.Close()
		return nil, err
	}
	return c, nil
}

func parseAddrs(list string) ([]env.Addr, error) {
	var addrs []env.Addr
	for _, addr := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		if err := checkAddr(addr); err != nil {
			return nil, err
		}
		addrs = append(addrs, env.Addr(addr))
	}
	if len(addrs) == 0 {
		return nil, errors.New("no address was given")
	}
	return addrs, nil
}

func checkAddr(addr string) error {
	_, port, err := net.SplitHostPort(addr)
	if n, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || n == 0 {
		return fmt.Errorf("%q: %w", addr, ErrBadAddress)
	}
	return nil
}

// Close fails the requests that are unanswered, ends the session and releases the
// connections. To wait for the answers, call Flush first. When Close returns,
// every callback has run.
func (c *Client) Close() error {
	c.mu.Lock()
	if !c.closed {
		c.closed = true
		c.post(func() { c.transport.Close(func() { c.env.Stop(nil) }) })
	}
	c.mu.Unlock()
	<-c.process.Done()
	c.host.Close()
	return nil
}

// post has fn run on the loop, and reports false if that has ended.
func (c *Client) post(fn func()) bool { return c.process.Post(fn) }

// run is post for new work, which a closed Client refuses.
func (c *Client) run(fn func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || !c.post(fn) {
		return ErrClosed
	}
	return nil
}
