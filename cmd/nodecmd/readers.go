package nodecmd

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/cmd/nodecmd/internal/monitor"
	"github.com/sequencer/sequencer/cmd/nodecmd/internal/settings"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/gateways/output"
	"github.com/sequencer/sequencer/gateways/relay"
	"github.com/sequencer/sequencer/gateways/signer"
	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/realnet"
	"github.com/sequencer/sequencer/realnet/trust"
	"github.com/sequencer/sequencer/transport"
)

// This file has the gateways that read the journal: relay, output and signer.

func (u upstream) source() transport.Config {
	return transport.Config{Seeds: u.nodes, Cluster: u.cluster, App: u.app.Name}
}

func readerReadiness(ready bool, problem string) error {
	if ready {
		return nil
	}
	return errors.New(cmp.Or(problem, "not ready"))
}

func measureReader(m *monitor.Meter, kind string, seq, lag uint64) {
	m.Counter(kind+"_records", "Records dealt with, which is also the last seq.", seq)
	m.Gauge(kind+"_lag_records", "How many more records its source has.", lag)
}

func relayKind(cmd *cobra.Command) func(*server, upstream) error {
	cmd.Use, cmd.Short = "relay", "Serve the raw journal, so that its readers spare the nodes"
	cmd.Example = `  seqnode gateway relay --app counter --cluster ledger --nodes 127.0.0.1:7001
  seqnode gateway relay --app counter --cluster ledger --nodes 127.0.0.1:7001 --node-dir data1`
	var nodeDir string
	settings.Dir(cmd.Flags(), &nodeDir, "node-dir", "the data `directory` of a node on this machine, to read the journal from")
	cmd.MarkFlagsOneRequired("nodes", "node-dir")
	return func(s *server, u upstream) error { return s.startRelay(u, nodeDir) }
}

func (s *server) startRelay(u upstream, nodeDir string) error {
	config := relay.Config{Source: u.source(), Limits: relay.Limits{MaxReaders: s.flags.maxCalls()}}
	if nodeDir != "" {
		config.Journal = node.JournalDir
	}
	if err := config.Validate(); err != nil {
		return cli.Usagef("%w", err)
	}
	_, err := s.start(s.host, realnet.ProcessConfig{Name: "relay", Dir: nodeDir, ReadOnly: true}, func(e env.Env) part {
		r := relay.Start(e, config)
		return part{
			ready: func(done func(error)) { done(readerReadiness(r.Status().Ready, r.Status().Problem)) },
			measure: func(m *monitor.Meter) {
				status := r.Status()
				measureReader(m, "relay", status.Seq, status.Lag)
				m.Gauge("relay_readers", "Open readers.", uint64(status.Readers))
			},
		}
	})
	return err
}

func outputKind(cmd *cobra.Command) func(*server, upstream) error {
	cmd.Use, cmd.Short = "output", "Send the application's messages to subscribers, over WebSocket and gRPC"
	cmd.Example = "  seqnode gateway output --app counter --cluster ledger --nodes 127.0.0.1:7001 --dir output1"
	var dir string
	settings.Dir(cmd.Flags(), &dir, "dir", "the `directory` for its resume position")
	require(cmd, "nodes", "dir")
	return func(s *server, u upstream) error { return s.startOutput(u, dir) }
}

func (s *server) startOutput(u upstream, dir string) error {
	config := output.Config{Source: u.source(), Codec: u.app.Output, Limits: output.Limits{MaxSubscribers: s.flags.maxCalls()}}
	if err := config.Validate(); err != nil {
		return cli.Usagef("%w", err)
	}
	_, err := s.start(s.host, realnet.ProcessConfig{Name: "output", Dir: dir}, func(e env.Env) part {
		g := output.Start(e, config)
		return part{
			ready: func(done func(error)) { done(readerReadiness(g.Status().Ready, g.Status().Problem)) },
			measure: func(m *monitor.Meter) {
				status := g.Status()
				measureReader(m, "output", status.Seq, status.Lag)
				m.Gauge("output_subscribers", "Open subscriptions.", uint64(status.Subscribers))
				m.Counter("output_messages", "Messages sent, once for each subscriber.", status.Messages)
			},
		}
	})
	return err
}

func signerKind(cmd *cobra.Command) func(*server, upstream) error {
	cmd.Use, cmd.Short = "signer", "Sign the journal, and serve checkpoints and proofs"
	cmd.Example = "  seqnode gateway signer --app counter --cluster ledger --nodes 127.0.0.1:7001 --dir signer1 --signing-key signer.key"
	var dir, keyPath, former string
	settings.Dir(cmd.Flags(), &dir, "dir", "the `directory` for its tree, which keeps it from contradicting itself")
	settings.File(cmd.Flags(), &keyPath, "signing-key", "`file` of the private key, as \"seqctl keygen\" writes it")
	cmd.Flags().StringVar(&former, "former-cluster", "", "after a restore, the `id` that --dir was made for; a trimmed journal needs its hashes")
	require(cmd, "nodes", "dir", "signing-key")
	return func(s *server, u upstream) error { return s.startSigner(u, dir, keyPath, former) }
}

func loadSigningKey(path string) (*evidence.PrivateKey, error) {
	file, err := trust.ReadSecret(path)
	if err != nil {
		return nil, err
	}
	key, err := evidence.ParsePrivateKey(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

func (s *server) startSigner(u upstream, dir, keyPath, formerCluster string) error {
	key, err := loadSigningKey(keyPath)
	if err != nil {
		return cli.Usagef("the signing key: %w", err)
	}
	config := signer.Config{Source: u.source(), Key: key, Codec: u.app.Output, FormerCluster: formerCluster}
	if err := config.Validate(); err != nil {
		return cli.Usagef("%w", err)
	}
	s.signerKey = key.Public().String()
	_, err = s.start(s.host, realnet.ProcessConfig{Name: "signer", Dir: dir}, func(e env.Env) part {
		g := signer.Start(e, config)
		return part{
			ready: func(done func(error)) { done(readerReadiness(g.Status().Ready, g.Status().Problem)) },
			measure: func(m *monitor.Meter) {
				status := g.Status()
				measureReader(m, "signer", status.Seq, status.Lag)
				m.Counter("signer_signatures", "Checkpoints signed.", status.Signatures)
				m.Counter("signer_repairs", "Damaged parts of the tree rebuilt.", status.Repairs)
			},
		}
	})
	return err
}
