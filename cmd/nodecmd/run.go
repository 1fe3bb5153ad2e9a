package nodecmd

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/cmd/nodecmd/internal/settings"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/transport/wire"
)

func runCommand(apps []machine.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run one node of a cluster",
		Long: `Run one node of a cluster.

Nodes with empty directories and the same --peers found a cluster once all of them
are up. A later node takes --join instead, or neither, to wait for "seqctl member
add". SIGTERM makes a leader hand over before it exits.`,
		Example: `  seqnode run --app counter --cluster ledger --id 1 --dir data1 \
      --peers 1=127.0.0.1:7001,2=127.0.0.1:7002,3=127.0.0.1:7003
  seqnode run --app counter --cluster ledger --id 4 --dir data4 \
      --listen 127.0.0.1:7004 --join 127.0.0.1:7001
  seqnode run --config node1.toml`,
		Args: cobra.NoArgs,
	}
	var (
		f        = addProductionFlags(cmd, "127.0.0.1:7001")
		app      = addAppFlag(cmd, apps)
		loadKeys = addClientKeysFlag(cmd)
		config   = node.Config{Limits: node.DefaultLimits()}
		id       int
		dir      string
		join     []env.Addr
	)
	flags := cmd.Flags()
	flags.Var(settings.Count(&id, wire.MaxNodeID), "id", "this node's id")
	settings.Dir(flags, &dir, "dir", "the data `directory`")
	flags.Var(settings.List(&config.Founders, "id=host:port", parseMember), "peers", "every member, this node included; its entry is the default of --listen and --advertise")
	flags.Var(settings.List(&join, "host:port", parseRemote), "join", "members of a running cluster, to ask to be added")
	flags.Var(settings.Addr(&f.advertise), "advertise", "where the other nodes reach this one, if not at --listen")
	addLimitFlags(cmd, &config.Limits)
	require(cmd, "id", "dir")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		config.Cluster, config.ID, config.App, config.Limits.MaxConnections = f.cluster, wire.NodeID(id), app.chosen, f.maxCalls()
		if config.Keys, err = loadKeys(); err != nil {
			return err
		}
		if i := slices.IndexFunc(config.Founders, func(m wire.Member) bool { return m.ID == config.ID }); i >= 0 {
			f.advertise = cmp.Or(f.advertise, string(config.Founders[i].Addr))
			if !flags.Changed("listen") {
				f.listen = string(config.Founders[i].Addr)
			}
		}
		if err := errors.Join(config.Validate(), checkPlacement(config, f, join)); err != nil {
			return cli.Usagef("%w", err)
		}
		return runNode(cmd, f, config, dir, join)
	}
	return cmd
}

func addLimitFlags(cmd *cobra.Command, l *node.Limits) {
	const maxSize = 1 << 30
	flags := cmd.Flags()
	flags.Var(settings.Duration(&l.Heartbeat), "heartbeat", "how often the leader is heard from")
	flags.Var(settings.Duration(&l.ElectionTimeout), "election-timeout", "how long a silent leader is waited for; at least three heartbeats")
	flags.Var(settings.Duration(&l.SessionTTL), "session-ttl", "how long an unused client session lasts")
	flags.Var(settings.Duration(&l.KeyTTL), "key-ttl", "how long an idempotency key is remembered")
	flags.Var(settings.Count(&l.MaxSessions, math.MaxInt32), "max-sessions", "the limit on client sessions")
	flags.Var(settings.Count(&l.MaxKeys, math.MaxInt32), "max-keys", "the limit on remembered idempotency keys")
	flags.Var(settings.Size(&l.MaxRequestBytes, wire.MaxRequestBytes), "max-request-bytes", "the limit on one request's inputs")
	flags.Var(settings.Size(&l.MaxPendingBytes, maxSize), "max-pending-bytes", "the limit on requests taken and not yet answered")
	flags.Var(settings.Size(&l.SnapshotBytes, maxSize), "snapshot-bytes", "how much log leads to a snapshot")
	flags.Var(settings.Size(&l.WALSegmentBytes, maxSize), "wal-segment-bytes", "the size of a file of the log")
	flags.Var(settings.Size(&l.JournalSegmentBytes, maxSize), "journal-segment-bytes", "the size of a file of the journal, which is what trimming deletes")
}

func parseMember(text string) (wire.Member, error) {
	number, addr, ok := strings.Cut(text, "=")
	id, err := strconv.ParseUint(strings.TrimSpace(number), 10, 16)
	if !ok || err != nil || id == 0 {
		return wire.Member{}, fmt.Errorf("%q is not of the form id=host:port, with an id from 1 to %d", text, wire.MaxNodeID)
	}
	remote, err := parseRemote(addr)
	return wire.Member{ID: wire.NodeID(id), Addr: remote}, err
}

func checkPlacement(c node.Config, f *serverFlags, join []env.Addr) error {
	switch {
	case len(join) > 0 && len(c.Founders) > 0:
		return errors.New("--peers founds a cluster and --join enters one: give only one of them")
	case len(join) > 0:
		if _, err := parseRemote(cmp.Or(f.advertise, f.listen)); err != nil {
			return fmt.Errorf("--join needs --advertise: %w", err)
		}
	}
	return nil
}

func runNode(cmd *cobra.Command, f *serverFlags, config node.Config, dir string, join []env.Addr) error {
	s, err := newServer(cmd, f)
	if err != nil {
		return err
	}
	defer s.close()
	n, err := s.startNode(s.host, dir, config, (*node.Node).Shutdown)
	if err != nil {
		return err
	}
	s.host.Handle("/v1/", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `this is a node: the HTTP API is served by "seqnode gateway"`, http.StatusNotFound)
	}))
	if err := s.serve(upstream{f.cluster, config.App, []env.Addr{local(s.host.Addr())}}); err != nil {
		return err
	}
	if len(join) > 0 {
		if err := s.join(n, join); err != nil {
			s.end(fmt.Errorf("--join: %w", err))
		}
	}
	return s.wait()
}
