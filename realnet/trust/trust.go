// Package trust holds a host's credentials: it secures connections with TLS, and
// maps certificates and bearer tokens to identities. Files are read again when
// they change, so rotating them needs no restart. It also issues both.
//
// A certificate's common name is its holder's name, and its organizational units
// are the holder's rights. The package imports only core/env from this module.
package trust

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/sequencer/sequencer/core/env"
)

// Config names the credentials. A server needs Cert and Key; the rest is optional.
type Config struct {
	// CA is a PEM file of the authorities whose certificates are accepted. Without
	// it, servers are checked against the system's, and clients need tokens.
	CA string
	// Cert and Key are PEM files that say who this host is.
	Cert, Key string
	// Tokens is a file of the tokens that a server accepts, as AddToken writes it.
	Tokens string
	// TokenRights are the rights that those tokens may carry.
	TokenRights []env.Right
	// Token is a bearer token to present when dialling.
	Token string
	// Log is told when changed files are loaded, or cannot be.
	Log *slog.Logger
}

// Credentials are a loaded Config. They are safe for concurrent use.
type Credentials struct {
	token       string
	authorities *reloading[*x509.CertPool]
	own         *reloading[*tls.Certificate]
	tokens      *reloading[tokenTable]
}

// Load reads the files that c names.
func Load(c Config) (*Credentials, error) {
	token := strings.TrimSpace(c.Token)
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("a token consists of printable ASCII without spaces")
	}
	if (c.Cert == "") != (c.Key == "") {
		return nil, errors.New("a certificate and its key go together")
	}
	creds := &Credentials{token: token}
	var errs [3]error
	creds.authorities, errs[0] = watch(c.Log, func() (*x509.CertPool, error) { return loadAuthorities(c.CA) }, c.CA)
	creds.own, errs[1] = watch(c.Log, func() (*tls.Certificate, error) { return loadKeyPair(c.Cert, c.Key) }, c.Cert, c.Key)
	creds.tokens, errs[2] = watch(c.Log, func() (tokenTable, error) { return loadTokens(c.Tokens, c.TokenRights) }, c.Tokens)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	return creds, nil
}

// Token is the bearer token to present, if any.
func (c *Credentials) Token() string { return c.token }

// CanServe reports whether there is a certificate to serve with.
func (c *Credentials) CanServe() bool { return c.own.get() != nil }

// Expiry is when the host's own certificate runs out, or zero if it has none.
func (c *Credentials) Expiry() time.Time {
	if own := c.own.get(); own != nil {
		return own.Leaf.NotAfter
	}
	return time.Time{}
}

// ClientConfig is the TLS configuration for dialling, as of now.
func (c *Credentials) ClientConfig() *tls.Config {
	config := &tls.Config{RootCAs: c.authorities.get()}
	if own := c.own.get(); own != nil {
		// Shown even if the server asks for another authority's, so that it can
		// say what is wrong with it.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own, nil }
	}
	return config
}

// Client secures a connection to addr for gRPC. If the server cannot prove that
// it is addr, the error is env.ErrDenied.
func (c *Credentials) Client(ctx context.Context, raw net.Conn, addr string) (*tls.Conn, error) {
	config := c.ClientConfig()
	config.ServerName, _, _ = net.SplitHostPort(addr)
	config.NextProtos = []string{"h2"}
	conn := tls.Client(raw, config)
	err := conn.HandshakeContext(ctx)
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return nil, fmt.Errorf("%w: %s: %w", env.ErrDenied, addr, err)
	case errors.As(err, new(tls.RecordHeaderError)):
		return nil, fmt.Errorf("%w: %s does not speak TLS", env.ErrDenied, addr)
	}
	return conn, err
}

// Server secures an accepted connection. It says nothing about who the client is
// until Certified has been asked.
func (c *Credentials) Server(raw net.Conn) (*tls.Conn, error) {
	conn := tls.Server(raw, &tls.Config{
		Certificates: []tls.Certificate{*c.own.get()},
		// Verified by Certified, so that a client is told why it is refused.
		ClientAuth: tls.RequestClientCert,
		ClientCAs:  c.authorities.get(),
		// In this order, only gRPC clients end up with HTTP/2.
		NextProtos:             []string{"http/1.1", "h2"},
		SessionTicketsDisabled: true,
	})
	return conn, conn.Handshake()
}

// Certified is the identity in the client's certificate, or zero if it showed
// none. For a bad certificate the error is env.ErrDenied.
func (c *Credentials) Certified(conn *tls.Conn) (env.Identity, error) {
	chain := conn.ConnectionState().PeerCertificates
	if len(chain) == 0 {
		return env.Identity{}, nil
	}
	options := x509.VerifyOptions{
		Roots:         c.authorities.get(),
		Intermediates: x509.NewCertPool(),
		KeyUsages:     []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if options.Roots == nil { // Verify would fall back on the system's, which vouch for anyone
		return env.Identity{}, fmt.Errorf("%w: this server has no authority for client certificates", env.ErrDenied)
	}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return env.Identity{}, fmt.Errorf("%w: client certificate: %w", env.ErrDenied, err)
	}
	return identity(chain[0].Subject.CommonName, chain[0].Subject.OrganizationalUnit), nil
}

func identity(name string, rights []string) env.Identity {
	id := env.Identity{Name: name}
	for _, right := range rights {
		id.Rights = append(id.Rights, env.Right(right))
	}
	return id
}
