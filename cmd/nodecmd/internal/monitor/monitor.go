// Package monitor shows a host's processes to the operator's tools: /healthz,
// /readyz, gRPC health, Prometheus metrics and pprof. It imports realnet and
// transport/wire.
package monitor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/pprof"
	"time"

	"google.golang.org/grpc/codes"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/realnet"
	"github.com/sequencer/sequencer/transport/wire"
)

// patience is how long a process has to answer a check.
const patience = 3 * time.Second

// A Subject is a process to watch. Its functions are called on its loop.
type Subject struct {
	Name    string
	Process *realnet.Process
	// Ready calls done once, with nil if the process can do its work now.
	Ready   func(done func(error))
	Measure func(*Meter)
}

// Config says what to show.
type Config struct {
	Subjects []Subject
	// Measure adds metrics that belong to no process.
	Measure func(*Meter)
	Pprof   bool
}

// Register adds the routes and the gRPC service to a host, before it serves.
func Register(h *realnet.Host, c Config) {
	h.Handle("GET /healthz", check(c.Subjects, alive))
	h.Handle("GET /readyz", check(c.Subjects, Ready))
	h.Handle("GET /metrics", Restrict(h, "", metricsHandler(c)))
	health.RegisterHealthServer(h, healthServer{subjects: c.Subjects})
	if c.Pprof {
		h.Handle("/debug/pprof/", Restrict(h, wire.RightAdmin, http.HandlerFunc(pprof.Index)))
		h.Handle("/debug/pprof/profile", Restrict(h, wire.RightAdmin, http.HandlerFunc(pprof.Profile)))
		h.Handle("/debug/pprof/trace", Restrict(h, wire.RightAdmin, http.HandlerFunc(pprof.Trace)))
	}
}

// Restrict serves only callers with valid credentials and, unless it is empty,
// the right.
func Restrict(h *realnet.Host, right env.Right, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch caller, err := h.RequestCaller(r); {
		case err != nil:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, err.Error(), http.StatusUnauthorized)
		case right != "" && !caller.Has(right):
			http.Error(w, fmt.Sprintf("%q lacks the %s right", caller.Name, right), http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// alive says which subjects' loops are stopped or stuck, if any.
func alive(ctx context.Context, subjects []Subject) error {
	return each(ctx, subjects, func(_ Subject, done func(error)) { done(nil) })
}

// Ready says which subjects are not ready and why, if any.
func Ready(ctx context.Context, subjects []Subject) error {
	return each(ctx, subjects, func(s Subject, done func(error)) { s.Ready(done) })
}

// each asks on every subject's loop, and joins the errors.
func each(ctx context.Context, subjects []Subject, ask func(s Subject, done func(error))) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var failures []error
	for _, s := range subjects {
		answer := make(chan error, 1)
		s.Process.Post(func() { ask(s, func(err error) { answer <- err }) })
		var err error
		select {
		case err = <-answer:
		case <-s.Process.Done():
			err = realnet.ErrStopped
		case <-ctx.Done():
			return errors.Join(append(failures, fmt.Errorf("%s: no answer in time", s.Name))...)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", s.Name, err))
		}
	}
	return errors.Join(failures...)
}

func check(subjects []Subject, test func(context.Context, []Subject) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := test(r.Context(), subjects); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
}

// healthServer answers for the server as a whole, as /readyz does.
type healthServer struct {
	health.UnimplementedHealthServer
	subjects []Subject
}

func (s healthServer) status(ctx context.Context, service string) health.HealthCheckResponse_ServingStatus {
	switch {
	case service != "":
		return health.HealthCheckResponse_SERVICE_UNKNOWN
	case Ready(ctx, s.subjects) != nil:
		return health.HealthCheckResponse_NOT_SERVING
	}
	return health.HealthCheckResponse_SERVING
}

func (s healthServer) Check(ctx context.Context, r *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	if r.Service != "" {
		return nil, status.Error(codes.NotFound, "health is reported for the whole server: leave the service empty")
	}
	return &health.HealthCheckResponse{Status: s.status(ctx, r.Service)}, nil
}

func (s healthServer) Watch(r *health.HealthCheckRequest, stream health.Health_WatchServer) error {
	ctx, last := stream.Context(), health.HealthCheckResponse_UNKNOWN
	for {
		if now := s.status(ctx, r.Service); now != last {
			if err := stream.Send(&health.HealthCheckResponse{Status: now}); err != nil {
				return err
			}
			last = now
		}
		select {
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		case <-time.After(time.Second):
		}
	}
}
