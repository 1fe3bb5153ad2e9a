package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"

	"github.com/gorilla/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/sequencer/sequencer/internal/load"
	"github.com/sequencer/sequencer/transport/api"
)

// A dialer opens one client's connection, which lasts until ctx ends, and returns
// the Target that sends payload over it.
type dialer func(ctx context.Context, addr string, payload []byte) (load.Target, error)

// drive runs a plan over some connections, which share its lanes.
func drive(ctx context.Context, p load.Plan, clients int, addr string, dial dialer) (load.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	targets, payload := make([]load.Target, clients), load.Payload(p.Size)
	for i := range targets {
		var err error
		if targets[i], err = dial(ctx, addr, payload); err != nil {
			return load.Result{}, err
		}
	}
	lanes := 0
	r := load.Run(ctx, p, func(done func(error)) func(uint64) {
		lanes++
		return targets[lanes%clients](done)
	})
	return r, ctx.Err()
}

func httpClient(ctx context.Context) *http.Client {
	client := &http.Client{Transport: new(http.Transport)}
	context.AfterFunc(ctx, client.CloseIdleConnections)
	return client
}

// fetch makes a request, and returns the body of a 200.
func fetch(ctx context.Context, client *http.Client, method, url string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(body))
	}
	return body, err
}

func plainHTTP(ctx context.Context, addr string, payload []byte) (load.Target, error) {
	client := httpClient(ctx)
	_, err := fetch(ctx, client, http.MethodGet, "http://"+addr+"/healthz", nil) // connects
	return load.Blocking(func(uint64) error {
		_, err := fetch(ctx, client, http.MethodPost, "http://"+addr+"/v1/submit", payload)
		return err
	}), err
}

func dialGRPC(ctx context.Context, addr string) (*grpc.ClientConn, error) {
	const window = 8 << 20
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(16<<20)))
	if err == nil {
		context.AfterFunc(ctx, func() { conn.Close() })
	}
	return conn, err
}

// failure turns the error of a call, or that in its response, into one.
func failure(inResponse *api.Error, err error) error {
	if err == nil && inResponse != nil {
		return errors.New(inResponse.GetMessage())
	}
	return err
}

func submitRequest(payload []byte) *api.SubmitRequest {
	return &api.SubmitRequest{Inputs: []*api.Input{{Body: payload}}}
}

func unaryGRPC(ctx context.Context, addr string, payload []byte) (load.Target, error) {
	conn, err := dialGRPC(ctx, addr)
	if err != nil {
		return nil, err
	}
	inputs, request := api.NewInputsClient(conn), submitRequest(payload)
	_, err = inputs.Query(ctx, &api.QueryRequest{}) // connects
	return load.Blocking(func(uint64) error {
		response, err := inputs.Submit(ctx, request)
		return failure(response.GetError(), err)
	}), err
}

// streamingGRPC puts all the requests that wait into one message.
func streamingGRPC(ctx context.Context, addr string, payload []byte) (load.Target, error) {
	conn, err := dialGRPC(ctx, addr)
	if err != nil {
		return nil, err
	}
	stream, err := api.NewInputsClient(conn).SubmitStream(ctx)
	if err != nil {
		return nil, err
	}
	if err := stream.Send(&api.SubmitStreamRequest{}); err != nil {
		return nil, err
	}
	if first, err := stream.Recv(); failure(first.GetError(), err) != nil {
		return nil, failure(first.GetError(), err)
	}
	request, p := submitRequest(payload), newPipeline()
	go p.sendAll(ctx, max(1, min(2048, (1<<20)/len(payload))), func(n int) error {
		return stream.Send(&api.SubmitStreamRequest{Requests: slices.Repeat([]*api.SubmitRequest{request}, n)})
	})
	go func() {
		for {
			m, err := stream.Recv()
			p.answer(len(m.GetResponses()), func(i int) error { return failure(m.Responses[i].Error, nil) })
			if err = failure(m.GetError(), err); err != nil {
				p.fail(err)
				return
			}
		}
	}()
	return p.target, nil
}

func webSocket(ctx context.Context, addr string, payload []byte) (load.Target, error) {
	conn, _, err := new(websocket.Dialer).DialContext(ctx, "ws://"+addr+"/v1/submit", nil)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	// Each lane has a connection to itself.
	return load.Blocking(func(uint64) error {
		if err := conn.WriteMessage(websocket.BinaryMessage, payload); err != nil {
			return err
		}
		_, reply, err := conn.ReadMessage()
		if err == nil && !bytes.HasPrefix(reply, []byte(`{"seq":`)) {
			err = fmt.Errorf("%s", reply)
		}
		return err
	}), nil
}

func commandLine(seqctl string) dialer {
	return func(ctx context.Context, addr string, payload []byte) (load.Target, error) {
		return load.Blocking(func(uint64) error {
			cmd := exec.CommandContext(ctx, seqctl, "--addr", addr, "submit")
			cmd.Stdin = bytes.NewReader(payload)
			return cmd.Run()
		}), nil
	}
}
