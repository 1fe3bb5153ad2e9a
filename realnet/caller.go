package realnet

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"github.com/sequencer/sequencer/core/env"
)

const (
	authorizationKey = "authorization"
	bearerPrefix     = "Bearer "
)

// Caller is who made the gRPC call with this context. Without valid credentials
// on a host that checks them, the error is env.ErrDenied.
func (h *Host) Caller(ctx context.Context) (env.Identity, error) {
	return h.identify(ctx, incoming(ctx, authorizationKey))
}

// RequestCaller is like Caller, for an HTTP request. A browser cannot give a
// WebSocket headers, so the token may also be the parameter access_token.
func (h *Host) RequestCaller(r *http.Request) (env.Identity, error) {
	authorization := r.Header.Get(authorizationKey)
	if authorization == "" && r.URL.RawQuery != "" {
		if token := r.URL.Query().Get("access_token"); token != "" {
			authorization = bearerPrefix + token
		}
	}
	return h.identify(r.Context(), authorization)
}

func (h *Host) identify(ctx context.Context, authorization string) (env.Identity, error) {
	if h.config.Credentials == nil {
		return env.Identity{Trusted: true}, nil
	}
	s := socketOf(ctx)
	scheme, token, _ := strings.Cut(authorization, " ")
	switch {
	case s.denied != nil:
		return env.Identity{}, s.denied
	case strings.EqualFold(scheme+" ", bearerPrefix):
		return h.config.Credentials.Bearer(strings.TrimSpace(token))
	case s.certified.Name == "":
		return env.Identity{}, fmt.Errorf("%w: %s needs a bearer token or a client certificate", env.ErrDenied, h.addr)
	}
	return s.certified, nil
}

type socketKey struct{}

// socketOf is the socket behind a gRPC call or an HTTP request.
func socketOf(ctx context.Context) *socket {
	if p, ok := peer.FromContext(ctx); ok {
		return p.AuthInfo.(socketInfo).socket
	}
	return ctx.Value(socketKey{}).(*socket)
}

// socketCredentials take a socket through gRPC to its calls' contexts.
type socketCredentials struct {
	credentials.TransportCredentials
}

func (socketCredentials) ServerHandshake(c net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return c, socketInfo{c.(*socket)}, nil
}

type socketInfo struct{ socket *socket }

func (socketInfo) AuthType() string { return "realnet" }
