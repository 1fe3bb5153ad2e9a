package realnet

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/sequencer/sequencer/core/env"
)

// admitCall turns a gRPC call away before any message of it is read. Only gRPC's
// own services, health and reflection, are open to callers without credentials.
func (h *Host) admitCall(ctx context.Context, call *tap.Info) (context.Context, error) {
	_, unknown := h.Caller(ctx)
	switch s := socketOf(ctx); {
	case s.denied != nil || unknown != nil && !strings.HasPrefix(call.FullMethodName, "/grpc."):
		return nil, status.Error(codes.Unauthenticated, unknown.Error())
	case s.crowded && !h.isVital(ctx):
		return nil, status.Error(codes.Unavailable, errCrowded.Error())
	case s.crowded:
		s.eviction.Stop()
	}
	return ctx, nil
}

func (h *Host) countStream(server any, s grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	defer h.streams.Add(-1)
	if int(h.streams.Add(1)) > h.config.MaxConnections && !h.isVital(s.Context()) {
		return status.Error(codes.Unavailable, errCrowded.Error())
	}
	return handle(server, s)
}

func (h *Host) isVital(ctx context.Context) bool {
	_, err := h.Caller(ctx)
	return err == nil && slices.Contains(h.config.Vital, env.Service(incoming(ctx, serviceKey)))
}

func (h *Host) serveHTTP(w http.ResponseWriter, r *http.Request) {
	h.requests.Add(1)
	defer h.requests.Done()
	w.Header().Set("X-Content-Type-Options", "nosniff")
	switch s := socketOf(r.Context()); {
	case s.denied != nil:
		refuse(w, http.StatusUnauthorized, "denied", s.denied.Error())
	case s.crowded:
		w.Header().Set("Retry-After", "1")
		refuse(w, http.StatusServiceUnavailable, "overloaded", errCrowded.Error())
	case !h.answersTo(r.Host):
		refuse(w, http.StatusForbidden, "denied", fmt.Sprintf("%q is not among this server's allowed host names", r.Host))
	case fromAnotherOrigin(r):
		refuse(w, http.StatusForbidden, "denied", "requests from another origin's web pages are refused")
	default:
		h.mux.ServeHTTP(w, r)
	}
}

func refuse(w http.ResponseWriter, httpStatus int, code, reason string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Connection", "close")
	w.WriteHeader(httpStatus)
	_ = json.NewEncoder(w).Encode(struct { // the client may be gone
		Error     string `json:"error"`
		Code      string `json:"code"`
		Retryable bool   `json:"retryable"`
	}{reason, code, httpStatus == http.StatusServiceUnavailable})
}

// answersTo stops DNS rebinding, by which a page points its own name at this host
// and so counts as the same origin. Under TLS the certificate stops it.
func (h *Host) answersTo(hostHeader string) bool {
	name := hostName(hostHeader)
	if _, err := netip.ParseAddr(name); err == nil || h.config.Credentials != nil {
		return true
	}
	return name == "" || name == "localhost" || strings.HasSuffix(name, ".localhost") ||
		name == hostName(string(h.addr)) || name == hostName(h.config.Listen) ||
		slices.ContainsFunc(h.config.AllowedHosts, func(allowed string) bool { return name == hostName(allowed) })
}

func hostName(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

// fromAnotherOrigin goes by the headers that browsers add and pages cannot. It
// lets a link be followed, since the linking page learns nothing by that.
func fromAnotherOrigin(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		u, err := url.Parse(origin)
		return err != nil || u.Host == "" || !strings.EqualFold(u.Host, r.Host)
	}
	site := r.Header.Get("Sec-Fetch-Site")
	followsLink := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
	return (site == "cross-site" || site == "same-site") && !followsLink
}
