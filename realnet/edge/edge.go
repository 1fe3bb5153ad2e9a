// Package edge serves the public API over gRPC, HTTP and WebSocket. It turns each
// call into an in-process connection to the gateway on the same host, as package
// api describes, and decides nothing: rights, limits and retries are the
// gateways' own. Credentials, and pages from other origins, are the host's.
//
// It imports realnet, transport/api and core.
package edge

import (
	"context"
	"errors"
	"net/http"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/realnet"
	"github.com/sequencer/sequencer/transport/api"
)

// Register adds the API's gRPC services and HTTP routes to a host, before it
// serves. A call for a gateway that is not on the host is refused as unavailable.
func Register(h *realnet.Host) { register(h, 15*time.Second, maxIntake) }

func register(h *realnet.Host, pingEvery time.Duration, intakeBytes int64) {
	s := &server{host: h, pingEvery: pingEvery, intake: intake{limit: intakeBytes}}
	s.registerGRPC()
	s.registerHTTP()
}

type server struct {
	host      *realnet.Host
	pingEvery time.Duration // on a WebSocket
	intake    intake
}

// A call is a connection to a gateway.
type call struct {
	pipe    *realnet.Pipe
	service env.Service
}

// open starts a call with its first message. The caller closes it.
func (s *server) open(ctx context.Context, service env.Service, caller env.Identity, request []byte) (call, *api.Error) {
	pipe, err := s.host.Connect(service, caller)
	if err != nil {
		return call{}, api.Lost(service, err)
	}
	// A gateway that has turned the call away has said why, and next finds that.
	if err := pipe.Send(ctx, request); err != nil && !errors.Is(err, env.ErrClosed) {
		pipe.Close()
		return call{}, api.Lost(service, err)
	}
	return call{pipe, service}, nil
}

func (c call) close() { c.pipe.Close() }

// next waits for a response, or for the error that ends the call.
func (c call) next(ctx context.Context) ([]byte, *api.Error) {
	return c.examine(c.pipe.Recv(ctx))
}

func (c call) examine(response []byte, err error) ([]byte, *api.Error) {
	if err != nil {
		return nil, api.Lost(c.service, err)
	}
	return response, api.FailureIn(response)
}

// ask makes a call that has one response.
func (s *server) ask(ctx context.Context, service env.Service, caller env.Identity, request []byte) ([]byte, *api.Error) {
	c, failure := s.open(ctx, service, caller, request)
	if failure != nil {
		return nil, failure
	}
	defer c.close()
	return c.next(ctx)
}

// statusOf gives a code its status in each protocol.
func statusOf(code api.Code) (int, codes.Code) {
	switch code {
	case api.Code_CODE_UNAVAILABLE:
		return http.StatusServiceUnavailable, codes.Unavailable
	case api.Code_CODE_OVERLOADED:
		return http.StatusTooManyRequests, codes.ResourceExhausted
	case api.Code_CODE_INVALID:
		return http.StatusBadRequest, codes.InvalidArgument
	case api.Code_CODE_TOO_LARGE:
		return http.StatusRequestEntityTooLarge, codes.InvalidArgument
	case api.Code_CODE_DENIED:
		return http.StatusForbidden, codes.PermissionDenied
	case api.Code_CODE_KEY_REUSED:
		return http.StatusUnprocessableEntity, codes.AlreadyExists
	case api.Code_CODE_SEQ_CONFLICT:
		return http.StatusConflict, codes.Aborted
	case api.Code_CODE_TRIMMED:
		return http.StatusGone, codes.OutOfRange
	case api.Code_CODE_NOT_FOUND:
		return http.StatusNotFound, codes.NotFound
	case api.Code_CODE_OUTCOME_UNKNOWN:
		// Not Unavailable, which clients are taught to retry.
		return http.StatusGatewayTimeout, codes.Unknown
	default:
		return http.StatusInternalServerError, codes.Internal
	}
}

func invalid(format string, args ...any) *api.Error {
	return api.Errorf(api.Code_CODE_INVALID, format, args...)
}
