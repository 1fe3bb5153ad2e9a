package realnet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/realnet/trust"
)

// ErrNeedsTLS says that a host was to listen beyond loopback with neither
// Credentials nor Insecure.
var ErrNeedsTLS = errors.New("an address other than loopback needs TLS")

// DefaultMaxConnections is the default of HostConfig.MaxConnections.
const DefaultMaxConnections = 8192

const (
	handshakeTimeout = 10 * time.Second
	idleTimeout      = 2 * time.Minute
	// pingInterval is how often a silent gRPC client is pinged, and how long it has to answer.
	pingInterval = 15 * time.Second
	// closeGrace is how long Close waits for answers to get out.
	closeGrace        = 500 * time.Millisecond
	maxCallsPerSocket = 4096
	maxHeaderBytes    = 64 << 10
)

// HostConfig describes a host. The zero value is one that only dials.
type HostConfig struct {
	// Listen is the "host:port" to serve. Port 0 picks a free one.
	Listen string
	// Advertise is where others reach the host, if that is not Listen.
	Advertise env.Addr
	// Routes redirects dials: to reach a key, the host connects to its value, such
	// as a tunnel or a proxy. It must not change once a process has started.
	Routes map[env.Addr]env.Addr
	// Credentials turn on TLS, for listening and dialling alike. Without them
	// every caller is trusted. Datagrams are never secured.
	Credentials *trust.Credentials
	// Insecure allows listening beyond loopback without Credentials.
	Insecure bool
	// AllowedHosts are the names that HTTP requests without TLS may use for this
	// host, beside localhost, IP addresses and the name in its address.
	AllowedHosts []string
	// MaxConnections bounds the accepted sockets, and also the open gRPC streams.
	MaxConnections int
	// Vital services are served even at that limit, so that clients cannot crowd
	// out a cluster's own traffic.
	Vital []env.Service
	// Log takes the processes' logs. The default discards them.
	Log *slog.Logger
}

// A Host is one address, and the processes behind it.
type Host struct {
	config   HostConfig
	addr     env.Addr
	log      *slog.Logger
	listener net.Listener
	grpc     *grpc.Server
	http     *http.Server
	mux      *http.ServeMux

	alive     context.Context // ends when the sockets are cut
	cut       context.CancelFunc
	closeOnce sync.Once
	dialled   sync.WaitGroup
	requests  sync.WaitGroup

	sockets, streams atomic.Int64

	mu        sync.Mutex
	processes map[*Process]struct{} // nil once closing
	services  map[env.Service]*service
}

// NewHost returns a host that holds its port. Callers wait until Serve.
func NewHost(c HostConfig) (*Host, error) {
	c.MaxConnections = cmp.Or(c.MaxConnections, DefaultMaxConnections)
	h := &Host{
		config:    c,
		addr:      c.Advertise,
		log:       cmp.Or(c.Log, slog.New(slog.DiscardHandler)),
		mux:       http.NewServeMux(),
		processes: map[*Process]struct{}{},
		services:  map[env.Service]*service{},
	}
	if c.Listen != "" {
		if err := h.listen(); err != nil {
			return nil, err
		}
	}
	h.alive, h.cut = context.WithCancel(context.Background())
	h.grpc, h.http = h.newGRPCServer(), h.newHTTPServer()
	return h, nil
}

func (h *Host) listen() error {
	c := h.config
	addr, err := net.ResolveTCPAddr("tcp", c.Listen)
	switch {
	case err != nil:
		return fmt.Errorf("listen on %s: %w", c.Listen, err)
	case c.Credentials != nil && !c.Credentials.CanServe():
		return fmt.Errorf("listen on %s: serving TLS needs a certificate and its key", c.Listen)
	case c.Credentials == nil && !c.Insecure && !addr.IP.IsLoopback():
		return fmt.Errorf("listen on %s: %w", c.Listen, ErrNeedsTLS)
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return err
	}
	name, _, _ := net.SplitHostPort(c.Listen)
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	h.listener, h.addr = listener, cmp.Or(h.addr, env.Addr(net.JoinHostPort(name, port)))
	return nil
}

func (h *Host) newGRPCServer() *grpc.Server {
	s := grpc.NewServer(
		grpc.Creds(socketCredentials{insecure.NewCredentials()}),
		grpc.ForceServerCodecV2(newCodec()),
		grpc.UnknownServiceHandler(h.carryInbound),
		grpc.InTapHandle(h.admitCall),
		grpc.StreamInterceptor(h.countStream),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.MaxConcurrentStreams(maxCallsPerSocket),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.MaxRecvMsgSize(MaxMessage),
		grpc.StaticStreamWindowSize(window),
		grpc.StaticConnWindowSize(window),
		grpc.ReadBufferSize(readBuffer),
		grpc.WriteBufferSize(writeBuffer),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: idleTimeout, Time: pingInterval, Timeout: pingInterval}),
		// By default gRPC drops a client that pings more often than every five minutes.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Nanosecond, PermitWithoutStream: true}),
	)
	reflection.Register(s)
	return s
}

func (h *Host) newHTTPServer() *http.Server {
	return &http.Server{
		Handler:           http.HandlerFunc(h.serveHTTP),
		ReadHeaderTimeout: handshakeTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(h.log.Handler(), slog.LevelWarn),
		BaseContext:       func(net.Listener) context.Context { return h.alive },
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, socketKey{}, c)
		},
	}
}

// Addr is where others reach the host. It is empty if the host only dials.
func (h *Host) Addr() env.Addr { return h.addr }

// Connections is the number of accepted sockets that are open.
func (h *Host) Connections() int { return int(h.sockets.Load()) }

// RegisterService adds a gRPC service, before Serve. Reflection is always there.
// With Credentials, calls from unknown callers never reach the service.
func (h *Host) RegisterService(desc *grpc.ServiceDesc, impl any) { h.grpc.RegisterService(desc, impl) }

// Handle adds an HTTP route, with a pattern of http.ServeMux. Requests from
// another origin's web pages never reach it.
func (h *Host) Handle(pattern string, handler http.Handler) { h.mux.Handle(pattern, handler) }

// Serve starts taking connections, and returns. Call it once.
func (h *Host) Serve() {
	if h.listener == nil {
		return
	}
	toGRPC, toHTTP := newHandoff(h.listener.Addr()), newHandoff(h.listener.Addr())
	// A handoff fails only by being closed, so these have nothing to report.
	go func() { _ = h.grpc.Serve(toGRPC) }()
	go func() { _ = h.http.Serve(toHTTP) }()
	go h.acceptAll(toGRPC, toHTTP)
}

// Close stops the processes, gives their last messages a moment to get out, and
// then cuts every connection, however many streams are open.
func (h *Host) Close() {
	h.closeOnce.Do(func() {
		if h.listener != nil {
			h.listener.Close()
		}
		h.mu.Lock()
		processes := slices.Collect(maps.Keys(h.processes))
		h.processes = nil
		h.mu.Unlock()
		for _, p := range processes {
			p.Stop()
		}

		grace, finished := context.WithTimeout(context.Background(), closeGrace)
		go func() {
			defer finished()
			var draining sync.WaitGroup
			draining.Go(h.grpc.GracefulStop)
			if h.http.Shutdown(grace) == nil {
				h.requests.Wait() // Shutdown does not wait for WebSockets
			}
			draining.Wait()
			h.dialled.Wait()
		}()
		<-grace.Done()
		h.cut()
	})
}

func (h *Host) adopt(p *Process) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.processes == nil {
		return errors.New("the host is closed")
	}
	h.processes[p] = struct{}{}
	return nil
}

func (h *Host) disown(p *Process) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.processes, p)
	for name, s := range h.services {
		if s.loop.process == p {
			delete(h.services, name)
			for pipe := range s.accepting {
				pipe.shut()
			}
		}
	}
}
