package edge

import (
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/realnet"
	"github.com/sequencer/sequencer/transport/api"
)

// registerGRPC serves every method as a stream of undecoded messages. On the wire
// a unary call is no different, and the gateway decodes them anyway.
func (s *server) registerGRPC() {
	unary := func(name string, service env.Service) grpc.StreamDesc {
		return grpc.StreamDesc{StreamName: name, Handler: s.grpcHandler(service, s.serveUnary)}
	}
	streaming := func(name string, service env.Service) grpc.StreamDesc {
		return grpc.StreamDesc{StreamName: name, Handler: s.grpcHandler(service, s.serveResponses), ServerStreams: true}
	}
	add := func(generated *grpc.ServiceDesc, methods ...grpc.StreamDesc) {
		s.host.RegisterService(&grpc.ServiceDesc{ServiceName: generated.ServiceName, Metadata: generated.Metadata, Streams: methods}, nil)
	}
	add(&api.Inputs_ServiceDesc, unary("Submit", api.ServiceSubmit), unary("Query", api.ServiceQuery), grpc.StreamDesc{
		StreamName: "SubmitStream", Handler: s.grpcHandler(api.ServiceSubmitStream, s.serveSubmitStream), ServerStreams: true, ClientStreams: true,
	})
	add(&api.Journal_ServiceDesc, streaming("ReadRecords", api.ServiceRecords))
	add(&api.Outputs_ServiceDesc, streaming("Subscribe", api.ServiceSubscribe))
	add(&api.Evidence_ServiceDesc, unary("GetCheckpoint", api.ServiceCheckpoint), unary("GetProof", api.ServiceProof),
		unary("GetConsistency", api.ServiceConsistency))
}

// grpcCall is a gRPC call whose first message has been read.
type grpcCall struct {
	grpc.ServerStream
	service env.Service
	caller  env.Identity
	request []byte
}

func (s *server) grpcHandler(service env.Service, serve func(grpcCall) error) grpc.StreamHandler {
	return func(_ any, stream grpc.ServerStream) error {
		g := grpcCall{ServerStream: stream, service: service}
		var err error
		if g.caller, err = s.host.Caller(stream.Context()); err != nil {
			return status.Error(codes.Unauthenticated, err.Error())
		}
		if g.request, err = g.read(); errors.Is(err, io.EOF) {
			return nil // a submit stream with nothing in it
		} else if err != nil {
			return err
		}
		return serve(g)
	}
}

func (g grpcCall) read() ([]byte, error) {
	var msg realnet.RawMessage
	err := g.RecvMsg(&msg)
	return msg, err
}

func (g grpcCall) write(msg []byte) error { return g.SendMsg(realnet.RawMessage(msg)) }

func grpcError(failure *api.Error) error {
	_, code := statusOf(failure.Code)
	detailed, err := status.New(code, failure.Error()).WithDetails(failure)
	if err != nil {
		return err
	}
	return detailed.Err()
}

func (s *server) serveUnary(g grpcCall) error {
	response, failure := s.ask(g.Context(), g.service, g.caller, g.request)
	if failure != nil {
		return grpcError(failure)
	}
	return g.write(response)
}

func (s *server) serveResponses(g grpcCall) error {
	c, failure := s.open(g.Context(), g.service, g.caller, g.request)
	if failure != nil {
		return grpcError(failure)
	}
	defer c.close()
	return g.writeAll(c, func([]byte) {})
}

func (s *server) serveSubmitStream(g grpcCall) error {
	ctx, w := g.Context(), newWindow()
	if err := w.enter(ctx, g.request); err != nil {
		return err
	}
	c, failure := s.open(ctx, g.service, g.caller, g.request)
	if failure != nil {
		return grpcError(failure)
	}
	defer c.close()
	go func() { // returning from the handler ends ctx and the stream, and so this
		msg, err := g.read()
		for err == nil && c.send(ctx, w, msg) == nil {
			msg, err = g.read()
		}
		c.finish(ctx)
	}()
	return g.writeAll(c, func(response []byte) { w.answer(api.ResponsesIn(response)) })
}

func (g grpcCall) writeAll(c call, written func(response []byte)) error {
	for {
		response, failure := c.next(g.Context())
		if failure != nil {
			return grpcError(failure)
		}
		if err := g.write(response); err != nil || api.IsLast(response) {
			return err
		}
		written(response)
	}
}
