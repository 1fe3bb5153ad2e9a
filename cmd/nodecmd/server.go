package nodecmd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/cmd/nodecmd/internal/console"
	"github.com/sequencer/sequencer/cmd/nodecmd/internal/monitor"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/realnet"
	"github.com/sequencer/sequencer/transport/peer"
)

// shutdownLimit bounds the wait for a process that was asked to finish.
const shutdownLimit = 10 * time.Second

// A part is one of a server's processes. Its functions run on its loop.
type part struct {
	ready    func(done func(error))
	measure  func(*monitor.Meter)
	shutdown func() // nil if there is nothing to finish first
}

// server is a host and its processes, from the flags to the exit.
type server struct {
	flags    *serverFlags
	config   realnet.HostConfig
	host     *realnet.Host
	log      *slog.Logger
	subjects []monitor.Subject
	// signerKey is the public key of the signer, if one runs here.
	signerKey string
	// ended is done at a signal, or with the reason when a process stops.
	ended context.Context
	end   context.CancelCauseFunc
	// closers are run last to first.
	closers []func()
}

func newServer(cmd *cobra.Command, f *serverFlags) (*server, error) {
	s := &server{flags: f, log: f.logger(cmd.ErrOrStderr())}
	credentials, err := f.credentials(s.log)
	if err != nil {
		return nil, cli.Usagef("%w", err)
	}
	s.config = realnet.HostConfig{
		Listen: f.listen, Advertise: env.Addr(f.advertise), Routes: map[env.Addr]env.Addr{},
		Credentials: credentials, Insecure: f.insecure, AllowedHosts: f.allowedHosts,
		MaxConnections: f.maxConnections, Vital: []env.Service{peer.Service}, Log: s.log,
	}
	for _, r := range f.routes {
		s.config.Routes[r.to] = r.via
	}
	if s.host, err = realnet.NewHost(s.config); errors.Is(err, realnet.ErrNeedsTLS) {
		if cmd.Flags().Lookup("cert") == nil {
			return nil, cli.Usagef("%w, which this command does not offer; pass --insecure to give every right to whoever reaches the port", err)
		}
		return nil, cli.Usagef("%w: pass --ca, --cert and --key (the certs command makes them), or else --insecure", err)
	} else if err != nil {
		return nil, err
	}
	s.ended, s.end = context.WithCancelCause(context.Background())
	context.AfterFunc(cmd.Context(), func() { s.end(nil) })
	s.onClose(s.host.Close)
	return s, nil
}

func (s *server) onClose(fn func()) { s.closers = append(s.closers, fn) }

func (s *server) close() {
	s.end(nil)
	for _, fn := range slices.Backward(s.closers) {
		fn()
	}
}

// start runs a process on one of the server's hosts. If it stops, the server ends.
func (s *server) start(host *realnet.Host, c realnet.ProcessConfig, boot func(env.Env) part) (*realnet.Process, error) {
	var running part
	process, err := host.Start(c, func(e env.Env) { running = boot(e) })
	if err != nil {
		return nil, err
	}
	s.subjects = append(s.subjects, monitor.Subject{Name: c.Name, Process: process, Measure: running.measure, Ready: func(done func(error)) {
		if s.ended.Err() != nil {
			done(errors.New("shutting down"))
			return
		}
		running.ready(done)
	}})
	go func() {
		if <-process.Done(); process.Err() != nil {
			s.end(fmt.Errorf("%s: %w", c.Name, process.Err()))
		}
	}()
	if running.shutdown != nil {
		s.onClose(func() {
			process.Post(running.shutdown)
			select {
			case <-process.Done():
			case <-time.After(shutdownLimit):
				s.log.Warn("did not finish in time", "process", c.Name)
			}
		})
	}
	return process, nil
}

// connect returns an SDK client with this server's credentials.
func (s *server) connect(addrs ...env.Addr) (*client.Client, error) {
	options := client.Options{Cluster: s.flags.cluster}
	if tls := s.flags.tls; s.config.Credentials != nil {
		options.TLS = &client.TLS{CA: tls.CA, Cert: tls.Cert, Key: tls.Key}
	}
	var list []string
	for _, addr := range addrs {
		list = append(list, string(addr))
	}
	c, err := client.New(strings.Join(list, ","), options)
	if err == nil {
		s.onClose(func() { c.Close() })
	}
	return c, err
}

// serve opens the port, once every process has been started.
func (s *server) serve(u upstream) error {
	if len(u.nodes) > 0 { // a relay may know only a directory
		c, err := s.connect(u.nodes...)
		if err != nil {
			return err
		}
		console.Register(s.host, console.Config{Cluster: u.cluster, App: u.app.Name, Client: c, SignerKey: s.signerKey})
	}
	monitor.Register(s.host, monitor.Config{Subjects: s.subjects, Measure: s.measure, Pprof: s.flags.pprof})
	s.host.Serve()
	s.log.Info("listening", "addr", s.host.Addr(), "cluster", s.flags.cluster, "tls", s.config.Credentials != nil, "version", cli.Version())
	if s.flags.insecure {
		s.log.Warn("--insecure: whoever reaches this port has every right")
	}
	return nil
}

func (s *server) measure(m *monitor.Meter) {
	m.With("version", cli.Version()).Gauge("build_info", "Always 1, with the version as a label.", 1)
	m.Gauge("connections", "Accepted connections that are open.", uint64(s.host.Connections()))
	if c := s.config.Credentials; c != nil {
		m.Gauge("certificate_expiry_timestamp_seconds", "When this process's certificate runs out.", uint64(c.Expiry().Unix()))
	}
}

// wait returns at a signal, or with the reason why the server cannot go on.
func (s *server) wait() error {
	<-s.ended.Done()
	switch err := context.Cause(s.ended); {
	case errors.Is(err, context.Canceled):
		s.log.Info("shutting down")
		return nil
	case errors.Is(err, node.ErrNotOurs):
		return cli.Usagef("%w", err)
	default:
		return err
	}
}
