package nodecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/cmd/nodecmd/internal/monitor"
	"github.com/sequencer/sequencer/cmd/nodecmd/internal/settings"
	"github.com/sequencer/sequencer/core/admit"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/gateways/input"
	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/realnet"
	"github.com/sequencer/sequencer/realnet/edge"
	"github.com/sequencer/sequencer/transport/wire"
)

const devNodes = 3

func devCommand(apps []machine.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run three nodes and every gateway in one process",
		Long: `Run three nodes and every gateway in one process, with no configuration.

One address serves HTTP, WebSocket, gRPC, seqctl and the console. The data stays in
--dir from one run to the next; delete that to start afresh.`,
		Example: `  seqnode dev
  seqnode dev --app kv --dir kv-data --http 127.0.0.1:9000`,
		Args: cobra.NoArgs,
	}
	f, app, loadKeys, dir := addServerFlags(cmd), addOptionalAppFlag(cmd, apps), addClientKeysFlag(cmd), "seqnode-dev"
	f.listen, f.logLevel, cmd.Flags().Lookup("log-level").DefValue = "127.0.0.1:8080", slog.LevelWarn, "WARN"
	cmd.Flags().Var(settings.Addr(&f.listen), "http", "the address to serve")
	settings.Dir(cmd.Flags(), &dir, "dir", "the data `directory`")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		keys, err := loadKeys()
		if err != nil {
			return err
		}
		lock, err := realnet.LockDir(dir)
		if err != nil {
			return err
		}
		defer lock.Close()
		d := &dev{dir: dir, keys: keys}
		if d.state, err = loadDevState(dir); err != nil {
			return err
		}
		if err := d.chooseApp(app); err != nil {
			return err
		}
		f.cluster = d.state.Cluster
		if d.server, err = newServer(cmd, f); err != nil {
			return fmt.Errorf("--http: %w", err)
		}
		defer d.close()
		if err := d.run(cmd.OutOrStdout()); err != nil {
			d.end(err)
		}
		return d.wait()
	}
	return cmd
}

// dev is a development cluster. The gateways share the server's host, and each
// node has one of its own.
type dev struct {
	*server
	dir   string
	app   machine.App
	keys  admit.Verifier
	state devState
}

// chooseApp defaults to the directory's application, or else to the binary's first.
func (d *dev) chooseApp(flag *appFlag) error {
	if len(flag.apps) == 0 {
		return errors.New("this binary has no application")
	}
	name := cmp.Or(flag.chosen.Name, d.state.App, flag.apps[0].Name)
	if flag.Set(name) != nil || d.state.App != "" && d.state.App != name {
		return cli.Usagef("%s holds the application %q; give another --dir for another application", d.dir, d.state.App)
	}
	d.app, d.state.App = flag.chosen, name
	return nil
}

func (d *dev) run(stdout io.Writer) error {
	members, err := d.startNodes()
	if err != nil {
		return err
	}
	u := upstream{cluster: d.state.Cluster, app: d.app}
	for _, m := range members {
		u.nodes = append(u.nodes, m.Addr)
	}
	if err := d.startGateways(u); err != nil {
		return err
	}
	edge.Register(d.host)
	if err := d.serve(u); err != nil {
		return err
	}

	c, err := d.connect(local(d.host.Addr()))
	if err != nil {
		return err
	}
	for _, m := range members { // a node whose port was taken has moved
		if err := c.AddMember(d.ended, m.ID, string(m.Addr)); err != nil {
			return fmt.Errorf("recording the address of node %d: %w", m.ID, err)
		}
	}
	if err := d.awaitReady(); err != nil {
		return err
	}
	d.announce(stdout)
	return nil
}

func (d *dev) startGateways(u upstream) error {
	keyPath, err := devSigningKey(d.dir)
	if err != nil {
		return err
	}
	return errors.Join(
		d.startRelay(u, ""),
		d.startOutput(u, filepath.Join(d.dir, "output")),
		d.startSigner(u, filepath.Join(d.dir, "signer"), keyPath, ""),
		d.startInput(u, input.Config{Keys: d.keys}),
	)
}

func (d *dev) startNodes() ([]wire.Member, error) {
	var hosts []*realnet.Host
	var members []wire.Member
	for i := range devNodes {
		host, err := d.nodeHost(i)
		if err != nil {
			return nil, err
		}
		d.onClose(host.Close)
		hosts, members = append(hosts, host), append(members, wire.Member{ID: wire.NodeID(i + 1), Addr: host.Addr()})
		for _, former := range d.state.Addrs[i] {
			d.config.Routes[former] = host.Addr()
		}
	}
	if err := d.state.save(d.dir); err != nil {
		return nil, err
	}
	for i, host := range hosts {
		config := node.Config{Cluster: d.state.Cluster, ID: members[i].ID, Founders: members, App: d.app, Keys: d.keys, Limits: node.DefaultLimits()}
		if _, err := d.startNode(host, filepath.Join(d.dir, fmt.Sprint("node", config.ID)), config, (*node.Node).Close); err != nil {
			return nil, err
		}
		host.Serve()
	}
	return members, nil
}

// nodeHost listens where the node last did or, failing that, where none has.
func (d *dev) nodeHost(i int) (*realnet.Host, error) {
	config := realnet.HostConfig{Routes: d.config.Routes, Log: d.log}
	if had := d.state.Addrs[i]; len(had) > 0 {
		config.Listen = string(had[len(had)-1])
		if host, err := realnet.NewHost(config); err == nil {
			return host, nil
		}
	}
	for config.Listen = "127.0.0.1:0"; ; {
		host, err := realnet.NewHost(config)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(slices.Concat(d.state.Addrs[:]...), host.Addr()) {
			d.state.Addrs[i] = append(d.state.Addrs[i], host.Addr())
			return host, nil
		}
		defer host.Close() // held until then, so that the port is not offered again
	}
}

func (d *dev) awaitReady() error {
	for complainAt := time.Now().Add(5 * time.Second); d.ended.Err() == nil; time.Sleep(pollInterval) {
		err := monitor.Ready(d.ended, d.subjects)
		if err == nil {
			return nil
		}
		if time.Now().After(complainAt) {
			d.log.Warn("not ready yet", "why", err)
			complainAt = time.Now().Add(5 * time.Second)
		}
	}
	return context.Cause(d.ended)
}

func (d *dev) announce(w io.Writer) {
	addr := local(d.host.Addr())
	fmt.Fprintf(w, "Three nodes of %q and every gateway are ready, with their data in %s.\n\n", d.app.Name, d.dir)
	fmt.Fprintf(w, "  curl -d %s http://%s/v1/submit\n", shellQuote(cmp.Or(d.app.Example, "hello")), addr)
	fmt.Fprintf(w, "  curl http://%s/v1/records\n", addr)
	fmt.Fprintf(w, "  seqctl --addr %s status\n\n", addr)
	fmt.Fprintf(w, "Console:    http://%s/\n", addr)
	fmt.Fprintf(w, "Cluster:    %s\n", d.state.Cluster)
	fmt.Fprintf(w, "Signer key: %s (in %s)\n", d.signerKey, filepath.Join(d.dir, devPublicKeyFile))
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
