package realnet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/sequencer/sequencer/core/env"
)

// Every connection is a call of one bidirectional method, whose messages are the
// process's own bytes. It has no protobuf schema, so reflection does not list it.
const (
	streamMethod = "/env.v1.Network/Connect"
	serviceKey   = "env-service-bin"
)

const (
	// window is fixed, because gRPC's estimator would add a ping to each round trip.
	window      = 8 << 20
	readBuffer  = 128 << 10
	writeBuffer = 256 << 10
	// linger is how long a closed connection's last messages have to get out.
	linger = 10 * time.Second
)

// RawMessage is a gRPC message that a host's services send or receive undecoded.
type RawMessage []byte

// codec passes a RawMessage through, and leaves other messages to protobuf.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(proto.Name)} }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if msg, ok := v.(RawMessage); ok {
		return mem.BufferSlice{mem.SliceBuffer(msg)}, nil
	}
	return c.CodecV2.Marshal(v)
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	msg, ok := v.(*RawMessage)
	if !ok {
		return c.CodecV2.Unmarshal(data, v)
	}
	parts := make([][]byte, 0, 16)
	for _, buffer := range data {
		parts = append(parts, buffer.ReadOnlyData())
	}
	*msg = bytes.Join(parts, nil) // Materialize would zero the memory first
	return nil
}

// stream is what gRPC's two ends have in common.
type stream interface {
	SendMsg(m any) error
	RecvMsg(m any) error
}

// sendAll sends the process's messages until they or the stream end. Why a
// stream ended is for receiveAll to find out.
func sendAll(s stream, p *Pipe) {
	for {
		msg, err := p.Recv(context.Background())
		if err != nil || s.SendMsg(RawMessage(msg)) != nil {
			return
		}
	}
}

// receiveAll delivers the stream's messages, and returns why it ended.
func receiveAll(s stream, p *Pipe) error {
	for {
		var msg RawMessage
		if err := s.RecvMsg(&msg); err != nil {
			return streamError(err)
		}
		// Once the process has closed, read on: the stream's end tells that the
		// other side has what was sent.
		_ = p.Send(context.Background(), msg)
	}
}

func streamError(err error) error {
	if errors.Is(err, io.EOF) {
		return env.ErrClosed
	}
	s := status.Convert(err)
	switch s.Code() {
	case codes.NotFound, codes.Unimplemented:
		return classified{errors.New(s.Message()), env.ErrRefused}
	case codes.Unauthenticated:
		return classified{errors.New(s.Message()), env.ErrDenied}
	}
	return fmt.Errorf("%w: %s", env.ErrReset, s.Message())
}

// abortAfterLinger calls abort if the pipe has been closed for too long, unless
// the returned function is called first.
func abortAfterLinger(p *Pipe, abort func()) (cancel func()) {
	var finished atomic.Bool
	stop := context.AfterFunc(p.ended, func() {
		time.AfterFunc(linger, func() {
			if !finished.Load() {
				abort()
			}
		})
	})
	return func() {
		finished.Store(true)
		stop()
	}
}

// carryInbound serves a stream that another host dialled.
func (h *Host) carryInbound(_ any, s grpc.ServerStream) error {
	if method, _ := grpc.MethodFromServerStream(s); method != streamMethod {
		return status.Errorf(codes.Unimplemented, "%s does not serve %s", h.addr, method)
	}
	ctx := s.Context()
	caller, err := h.Caller(ctx)
	if err != nil {
		return status.Error(codes.Unauthenticated, err.Error())
	}
	p, err := h.connect(env.Service(incoming(ctx, serviceKey)), caller, socketBuffer)
	if err != nil {
		return status.Error(codes.NotFound, err.Error())
	}
	defer abortAfterLinger(p, func() { socketOf(ctx).Close() })()
	go func() { p.fail(receiveAll(s, p)) }()
	sendAll(s, p)
	return nil
}

func incoming(ctx context.Context, key string) string {
	if values := metadata.ValueFromIncomingContext(ctx, key); len(values) > 0 {
		return values[0]
	}
	return ""
}

// carryOutbound dials and carries a connection, and returns why it ended.
//
// Each has a socket of its own, opened here and lent to gRPC. So a refusal is
// known at once, gRPC's back-off and proxy settings never apply, and bulk traffic
// on one connection does not hold up another.
func (h *Host) carryOutbound(p *Pipe, to env.Addr, name env.Service) error {
	ctx, cancel := context.WithCancel(h.alive)
	defer cancel()
	defer abortAfterLinger(p, cancel)()

	socket, err := h.dialSocket(ctx, to)
	if err != nil {
		return err
	}
	defer socket.Close()
	context.AfterFunc(ctx, func() { socket.Close() })
	client, err := clientOver(socket, to)
	if err != nil {
		return streamError(err)
	}
	defer client.Close()

	header := metadata.Pairs(serviceKey, string(name))
	if c := h.config.Credentials; c != nil && c.Token() != "" {
		header.Set(authorizationKey, bearerPrefix+c.Token())
	}
	s, err := client.NewStream(metadata.NewOutgoingContext(ctx, header),
		&grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, streamMethod)
	if err != nil {
		return streamError(err)
	}
	go func() {
		sendAll(s, p)
		_ = s.CloseSend() // it never fails
	}()
	err = receiveAll(s, p)
	p.fail(err) // before the clean-up, which takes a while
	return err
}

func (h *Host) dialSocket(ctx context.Context, to env.Addr) (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", string(cmp.Or(h.config.Routes[to], to)))
	switch {
	case isRefused(err):
		return nil, classified{err, env.ErrRefused}
	case err != nil:
		return nil, classified{err, env.ErrReset}
	case h.config.Credentials == nil:
		return socket, nil
	}
	secured, err := h.config.Credentials.Client(ctx, socket, string(to))
	if err == nil {
		return secured, nil
	}
	socket.Close()
	if errors.Is(err, env.ErrDenied) {
		return nil, err
	}
	return nil, classified{err, env.ErrReset}
}

func clientOver(socket net.Conn, to env.Addr) (*grpc.ClientConn, error) {
	var lent atomic.Bool
	lend := func(context.Context, string) (net.Conn, error) {
		if lent.Swap(true) {
			return nil, net.ErrClosed
		}
		return socket, nil
	}
	return grpc.NewClient("passthrough:///socket",
		grpc.WithAuthority(string(to)),
		grpc.WithContextDialer(lend),
		grpc.WithTransportCredentials(insecure.NewCredentials()), // any TLS is in the socket already
		grpc.WithDisableRetry(),
		grpc.WithIdleTimeout(0),
		grpc.WithStaticStreamWindowSize(window),
		grpc.WithStaticConnWindowSize(window),
		grpc.WithReadBufferSize(readBuffer),
		grpc.WithWriteBufferSize(writeBuffer),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(newCodec()), grpc.MaxCallRecvMsgSize(MaxMessage)),
	)
}
