package nodecmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/cmd/nodecmd/internal/monitor"
	"github.com/sequencer/sequencer/cmd/nodecmd/internal/settings"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/gateways/input"
	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/realnet"
	"github.com/sequencer/sequencer/realnet/edge"
	"github.com/sequencer/sequencer/transport/wire"
)

// upstream is the cluster that a gateway serves.
type upstream struct {
	cluster string
	app     machine.App
	nodes   []env.Addr
}

// A gatewayKind fills in its command, and returns what starts the gateway.
type gatewayKind func(cmd *cobra.Command) (start func(*server, upstream) error)

func gatewayCommand(apps []machine.App) *cobra.Command {
	group := &cobra.Command{
		Use:     "gateway",
		Short:   "Run a gateway between a cluster and its users",
		Example: "  seqnode gateway input --app counter --cluster ledger --nodes 127.0.0.1:7001",
	}
	add := func(listen string, kind gatewayKind) {
		cmd := &cobra.Command{Args: cobra.NoArgs}
		var nodes []env.Addr
		cmd.Flags().Var(settings.List(&nodes, "host:port", parseRemote), "nodes", "some of the nodes; a gateway that only reads can use relays instead")
		f, app, start := addProductionFlags(cmd, listen), addAppFlag(cmd, apps), kind(cmd)
		cmd.RunE = func(cmd *cobra.Command, _ []string) error {
			s, err := newServer(cmd, f)
			if err != nil {
				return err
			}
			defer s.close()
			u := upstream{f.cluster, app.chosen, nodes}
			if err := start(s, u); err != nil {
				return err
			}
			edge.Register(s.host)
			if err := s.serve(u); err != nil {
				return err
			}
			return s.wait()
		}
		group.AddCommand(cmd)
	}
	add("127.0.0.1:8080", inputKind)
	add("127.0.0.1:8081", outputKind)
	add("127.0.0.1:8082", relayKind)
	add("127.0.0.1:8083", signerKind)
	return group
}

func inputKind(cmd *cobra.Command) func(*server, upstream) error {
	cmd.Use, cmd.Short = "input", "Check inputs and pass them to the leader, over gRPC, HTTP and WebSocket"
	cmd.Example = "  seqnode gateway input --app counter --cluster ledger --nodes 127.0.0.1:7001"
	config, loadKeys := input.Config{Limits: input.DefaultLimits()}, addClientKeysFlag(cmd)
	cmd.Flags().Var(settings.Size(&config.Limits.MaxRequestBytes, wire.MaxRequestBytes), "max-request-bytes", "the limit on one request's inputs")
	cmd.Flags().Var(settings.Duration(&config.Limits.RequestTimeout), "request-timeout", "how long a request is retried before its outcome is called unknown")
	require(cmd, "nodes")
	return func(s *server, u upstream) (err error) {
		if config.Keys, err = loadKeys(); err != nil {
			return err
		}
		return s.startInput(u, config)
	}
}

func (s *server) startInput(u upstream, config input.Config) error {
	config.Cluster, config.App, config.Nodes, config.Limits.MaxConnections = u.cluster, u.app, u.nodes, s.flags.maxCalls()
	if err := config.Validate(); err != nil {
		return cli.Usagef("%w", err)
	}
	_, err := s.start(s.host, realnet.ProcessConfig{Name: "input"}, func(e env.Env) part {
		g := input.Start(e, config)
		return part{
			ready:    func(done func(error)) { g.Ready(time.Second, done) },
			measure:  func(m *monitor.Meter) { measureInput(m, g.Stats()) },
			shutdown: g.Shutdown,
		}
	})
	return err
}

func measureInput(m *monitor.Meter, s input.Stats) {
	m.Gauge("input_calls", "Open calls, streams and native connections.", uint64(s.Connections))
	m.Gauge("input_in_flight", "Unanswered requests of the public API.", uint64(s.InFlight))
	m.Counter("input_forwarded", "Native messages passed to a node.", s.Forwarded)
	for outcome, count := range map[string]uint64{"accepted": s.Accepted, "refused": s.Refused, "unknown": s.Unknown} {
		m.With("outcome", outcome).Counter("input_requests", "Requests of the public API, by outcome.", count)
	}
}
