package edge_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/examples/log"
	"github.com/sequencer/sequencer/gateways/input"
	"github.com/sequencer/sequencer/gateways/output"
	"github.com/sequencer/sequencer/gateways/relay"
	"github.com/sequencer/sequencer/gateways/signer"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/realnet"
	"github.com/sequencer/sequencer/realnet/edge"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience is generous, since a test machine may be very busy.
const patience = time.Minute

// mailApp takes inputs of the form "topic,recipient,body", and publishes each
// word of the body. With an empty recipient they are for everyone.
func mailApp() machine.App {
	app := log.App()
	app.Name, app.Output = "mail", mailCodec{}
	app.OnDisconnect = func(client string) []byte { return []byte("gone,," + client) }
	app.Check = func(input []byte) error {
		if bytes.Count(input, []byte(",")) < 2 {
			return errors.New("an input is topic,recipient,body")
		}
		return nil
	}
	return app
}

type mailCodec struct{}

func (mailCodec) Route(r *record.Record, send func(machine.Message)) {
	parts := bytes.SplitN(r.Input, []byte(","), 3)
	for word := range bytes.SplitSeq(parts[2], []byte(" ")) {
		send(machine.Message{Topic: string(parts[0]), Client: string(parts[1]), Body: word})
	}
}

// stack is one node, and every gateway on a second host.
type stack struct {
	testing.TB
	ctx        context.Context
	node, host *realnet.Host
	addr       string
	key        evidence.PublicKey // the signer's
}

type stackConfig struct {
	app       machine.App // by default mailApp
	pingEvery time.Duration
	intake    int64
	host      realnet.HostConfig
}

func newStack(t testing.TB, c stackConfig) *stack {
	if c.app.New == nil {
		c.app = mailApp()
	}
	if c.pingEvery == 0 {
		c.pingEvery = patience
	}
	c.host.Listen = "127.0.0.1:0"
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	s := &stack{TB: t, ctx: ctx}
	dirs := []string{t.TempDir(), t.TempDir(), t.TempDir()} // made first, so removed after the hosts close
	s.node, s.host = must.Get(realnet.NewHost(c.host)), must.Get(realnet.NewHost(c.host))
	t.Cleanup(s.node.Close)
	t.Cleanup(s.host.Close)
	s.addr = string(s.host.Addr())

	must.Get(s.node.Start(realnet.ProcessConfig{Dir: dirs[0]}, func(e env.Env) {
		founders := []wire.Member{{ID: 1, Addr: e.Addr()}}
		node.Start(e, node.Config{Cluster: "test", ID: 1, Founders: founders, App: c.app, Limits: node.DefaultLimits()})
	}))
	s.node.Serve()

	source := transport.Config{Seeds: []env.Addr{s.node.Addr()}}
	key := must.Get(evidence.ParsePrivateKey([]byte(must.Get(evidence.GenerateKey(rand.Reader, "signer")))))
	s.key = key.Public()
	start := func(dir string, main func(env.Env)) { must.Get(s.host.Start(realnet.ProcessConfig{Dir: dir}, main)) }
	start("", func(e env.Env) {
		input.Start(e, input.Config{Cluster: "test", App: c.app, Nodes: source.Seeds, Limits: input.Limits{RequestTimeout: patience}})
	})
	start("", func(e env.Env) { relay.Start(e, relay.Config{Source: source}) })
	var outputs *output.Gateway
	outputProcess := must.Get(s.host.Start(realnet.ProcessConfig{Dir: dirs[1]}, func(e env.Env) {
		outputs = output.Start(e, output.Config{Source: source, Codec: c.app.Output})
	}))
	start(dirs[2], func(e env.Env) { signer.Start(e, signer.Config{Source: source, Key: key, Codec: c.app.Output}) })
	edge.RegisterWith(s.host, c.pingEvery, cmp.Or(c.intake, 1<<30))
	s.host.Serve()
	s.poll("the output gateway", func() (ready bool) {
		return outputProcess.Call(ctx, func() { ready = outputs.Status().Ready }) == nil && ready
	})
	return s
}

func (s *stack) poll(what string, done func() bool) {
	s.Helper()
	for !done() {
		if s.ctx.Err() != nil {
			s.Fatalf("timed out waiting for %s", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// do makes a request, such as "GET /v1/records", with headers as "Name: value".
func (s *stack) do(request, body string, headers ...string) (*http.Response, string) {
	s.Helper()
	method, path, _ := strings.Cut(request, " ")
	r := must.Get(http.NewRequestWithContext(s.ctx, method, "http://"+s.addr+path, strings.NewReader(body)))
	r.Header, r.Close = header(headers), true
	if host := r.Header.Get("Host"); host != "" {
		r.Host = host
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		s.Fatal(err)
	}
	defer response.Body.Close()
	return response, string(must.Get(io.ReadAll(response.Body)))
}

func header(lines []string) http.Header {
	h := http.Header{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ":")
		h.Add(name, strings.TrimSpace(value))
	}
	return h
}

func (s *stack) post(bodies ...string) {
	s.Helper()
	for _, body := range bodies {
		if response, answer := s.do("POST /v1/submit", body); response.StatusCode != http.StatusOK {
			s.Fatalf("submit: %s", answer)
		}
	}
}

func (s *stack) socket(path string) *websocket.Conn {
	s.Helper()
	conn, response, err := websocket.DefaultDialer.DialContext(s.ctx, "ws://"+s.addr+path, nil)
	if err != nil {
		s.Fatalf("%s: %v, %+v", path, err, response)
	}
	s.Cleanup(func() { conn.Close() })
	context.AfterFunc(s.ctx, func() { conn.Close() })
	return conn
}

func (s *stack) read(conn *websocket.Conn) string {
	s.Helper()
	_, message, err := conn.ReadMessage()
	if err != nil {
		s.Fatal(err)
	}
	return string(message)
}

func (s *stack) write(conn *websocket.Conn, messages ...string) {
	for _, message := range messages {
		if err := conn.WriteMessage(websocket.TextMessage, []byte(message)); err != nil {
			s.Error(err)
			return
		}
	}
}

func (s *stack) grpc() *grpc.ClientConn {
	conn := must.Get(grpc.NewClient("passthrough:///"+s.addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()))
	s.Cleanup(func() { conn.Close() })
	return conn
}
