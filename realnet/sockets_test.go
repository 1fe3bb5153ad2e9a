package realnet_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/realnet"
)

// greeter tells each caller who it is, on the services "greet" and "vital".
func greeter(e env.Env) {
	for _, service := range []env.Service{"greet", "vital"} {
		e.Listen(service, func(c env.Conn) env.Handler {
			_ = c.Send(fmt.Append(nil, c.Caller()))
			return env.Callbacks{}
		})
	}
}

const trusted = "{ [] true}"

// greet returns the greeting or why there was none, and leaves the connection open.
func greet(t *testing.T, from *realnet.Host, to env.Addr, service env.Service) (string, error) {
	t.Helper()
	greeting, closed := make(chan string, 1), make(chan error, 1)
	must.Get(from.Start(realnet.ProcessConfig{}, func(e env.Env) {
		e.Dial(to, service, env.Callbacks{
			OnMessage: func(msg []byte) { greeting <- string(msg) },
			OnClosed:  func(err error) { closed <- err },
		})
	}))
	select {
	case text := <-greeting:
		return text, nil
	case err := <-closed:
		return "", err
	case <-deadline(t).Done():
		return "", context.DeadlineExceeded
	}
}

func get(t *testing.T, transport *http.Transport, url string, header ...string) (int, string) {
	t.Helper()
	r := must.Get(http.NewRequestWithContext(deadline(t), http.MethodGet, url, nil))
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	r.Host, r.Close = r.Header.Get("Host"), true
	response := must.Get(transport.RoundTrip(r))
	defer response.Body.Close()
	return response.StatusCode, string(must.Get(io.ReadAll(response.Body)))
}

func whoami(h *realnet.Host) {
	h.Handle("/whoami", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, err := h.RequestCaller(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, id)
	}))
}

func TestOnePortServesEverythingAndCloseCutsOpenStreams(t *testing.T) {
	h := must.Get(realnet.NewHost(realnet.HostConfig{Listen: anyPort}))
	grpc_health_v1.RegisterHealthServer(h, health.NewServer())
	whoami(h)
	h.Handle("/endless", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	start(t, h, greeter)
	h.Serve()

	if got, err := greet(t, newHost(t, realnet.HostConfig{}), h.Addr(), "greet"); got != trusted {
		t.Errorf("over env: %q, %v", got, err)
	}
	if _, got := get(t, &http.Transport{}, "http://"+string(h.Addr())+"/whoami"); got != trusted {
		t.Errorf("over HTTP: %q", got)
	}
	client := must.Get(grpc.NewClient(string(h.Addr()), grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer client.Close()
	watch := must.Get(grpc_health_v1.NewHealthClient(client).Watch(t.Context(), &grpc_health_v1.HealthCheckRequest{}))
	must.Get(watch.Recv())
	endless := must.Get(http.Get("http://" + string(h.Addr()) + "/endless"))
	defer endless.Body.Close()

	ended := make(chan error)
	go func() {
		h.Close()
		_, _ = io.Copy(io.Discard, endless.Body)
		_, err := watch.Recv()
		ended <- err
	}()
	select {
	case err := <-ended:
		if err == nil {
			t.Error("a stream outlived its host")
		}
	case <-deadline(t).Done():
		t.Fatal("Close waits for open streams")
	}
}

// With any back-off left over from the failures, the last dial would fail too.
func TestFirstDialAfterARestartSucceeds(t *testing.T) {
	server, client := newHost(t, realnet.HostConfig{Listen: anyPort}), newHost(t, realnet.HostConfig{})
	server.Close()
	for range 30 {
		if _, err := greet(t, client, server.Addr(), "greet"); !errors.Is(err, env.ErrRefused) {
			t.Fatalf("while it is down: %v", err)
		}
	}
	start(t, newHost(t, realnet.HostConfig{Listen: string(server.Addr())}), greeter)
	if _, err := greet(t, client, server.Addr(), "greet"); err != nil {
		t.Fatalf("once it is back: %v", err)
	}
}

// A gRPC server's default policy ends the connection at the third ping.
func TestFrequentKeepalivesAreWelcome(t *testing.T) {
	socket := must.Get(net.Dial("tcp", string(newHost(t, realnet.HostConfig{Listen: anyPort}).Addr())))
	defer socket.Close()
	frames := http2.NewFramer(socket, socket)
	must.Get(io.WriteString(socket, http2.ClientPreface))
	if err := errors.Join(socket.SetDeadline(time.Now().Add(patience)), frames.WriteSettings()); err != nil {
		t.Fatal(err)
	}
	for i := range 20 {
		err := frames.WritePing(false, [8]byte{byte(i)})
		for answered := false; err == nil && !answered; {
			var frame http2.Frame
			if frame, err = frames.ReadFrame(); err == nil && frame.Header().Type == http2.FrameGoAway {
				t.Fatalf("sent away at ping %d", i)
			}
			_, answered = frame.(*http2.PingFrame)
		}
		if err != nil {
			t.Fatalf("ping %d: %v", i, err)
		}
	}
}

func TestABrokenSocketIsAReset(t *testing.T) {
	listener := must.Get(net.Listen("tcp", anyPort))
	defer listener.Close()
	go func() { must.Get(listener.Accept()).Close() }()
	if _, err := greet(t, newHost(t, realnet.HostConfig{}), env.Addr(listener.Addr().String()), "greet"); !errors.Is(err, env.ErrReset) {
		t.Fatalf("got %v", err)
	}
}

func TestConnectionLimitSparesVitalServices(t *testing.T) {
	h := newHost(t, realnet.HostConfig{Listen: anyPort, MaxConnections: 1, Vital: []env.Service{"vital"}})
	whoami(h)
	start(t, h, greeter)
	first, client, url := newHost(t, realnet.HostConfig{}), newHost(t, realnet.HostConfig{}), "http://"+string(h.Addr())+"/whoami"
	must.Get(greet(t, first, h.Addr(), "greet"))

	if _, err := greet(t, client, h.Addr(), "greet"); err == nil || !strings.Contains(err.Error(), "try again") {
		t.Errorf("over the limit: %v", err)
	}
	if code, body := get(t, &http.Transport{}, url); code != http.StatusServiceUnavailable || !strings.Contains(body, `"retryable":true`) {
		t.Errorf("HTTP over the limit: %d %s", code, body)
	}
	if _, err := greet(t, client, h.Addr(), "vital"); err != nil {
		t.Errorf("a vital service over the limit: %v", err)
	}
	first.Close()
	client.Close()
	eventually(t, "the sockets are released", func() bool { return h.Connections() == 0 })
	if code, _ := get(t, &http.Transport{}, url); code != http.StatusOK {
		t.Errorf("under the limit again: %d", code)
	}
}

func TestEveryRouteIsGuardedFromOtherOrigins(t *testing.T) {
	h := newHost(t, realnet.HostConfig{Listen: anyPort, AllowedHosts: []string{"Ledger.example"}})
	whoami(h)
	for _, c := range []struct {
		header, value string
		want          int
	}{
		{"Origin", "http://" + string(h.Addr()), http.StatusOK},
		{"Origin", "http://elsewhere.example", http.StatusForbidden},
		{"Host", "ledger.example:7000", http.StatusOK},
		{"Host", "rebound.example", http.StatusForbidden},
	} {
		if code, body := get(t, &http.Transport{}, "http://"+string(h.Addr())+"/whoami", c.header, c.value); code != c.want {
			t.Errorf("%s: %s gives %d %s", c.header, c.value, code, body)
		}
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	for _, size := range []int{128, 128 << 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			server, msg, left := newHost(b, realnet.HostConfig{Listen: anyPort}), make([]byte, size), b.N
			start(b, server, func(e env.Env) {
				e.Listen("echo", func(c env.Conn) env.Handler {
					return env.Callbacks{OnMessage: func(msg []byte) { _ = c.Send(msg) }}
				})
			})
			b.SetBytes(int64(2 * size))
			b.ReportAllocs()
			err := realnet.Run(b.Context(), realnet.HostConfig{}, realnet.ProcessConfig{}, func(e env.Env) {
				var c env.Conn
				next := func([]byte) {
					if left--; left < 0 || c.Send(msg) != nil {
						e.Stop(nil)
					}
				}
				c = e.Dial(server.Addr(), "echo", env.Callbacks{OnMessage: next, OnClosed: e.Stop})
				next(nil)
			})
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}
