package nodecmd

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/cmd/nodecmd/internal/settings"
	"github.com/sequencer/sequencer/core/admit"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/realnet"
	"github.com/sequencer/sequencer/realnet/trust"
)

// serverFlags are the settings of every command that listens.
type serverFlags struct {
	cluster        string
	listen         string
	advertise      string
	routes         []route
	tls            trust.Config
	insecure       bool
	allowedHosts   []string
	maxConnections int
	pprof          bool
	logLevel       slog.Level
	logJSON        bool
}

type route struct{ to, via env.Addr }

// addServerFlags adds the flags that even a development cluster has.
func addServerFlags(cmd *cobra.Command) *serverFlags {
	f, flags := &serverFlags{maxConnections: realnet.DefaultMaxConnections}, cmd.Flags()
	flags.BoolVar(&f.insecure, "insecure", false, "listen beyond loopback without TLS: whoever reaches the port has every right")
	flags.Var(settings.List(&f.allowedHosts, "name", func(name string) (string, error) { return name, nil }),
		"allow-host", "more names under which HTTP without TLS may reach this server")
	flags.Var(settings.Count(&f.maxConnections, 1<<20), "max-connections", "the limit on open connections")
	flags.BoolVar(&f.pprof, "pprof", false, "serve Go's profiles under /debug/pprof/, to administrators")
	flags.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "the least `level` to log: debug, info, warn or error")
	flags.BoolVar(&f.logJSON, "log-json", false, "log JSON Lines in place of text")
	settings.Enable(cmd)
	return f
}

// addProductionFlags adds those of a node or gateway that runs on its own.
func addProductionFlags(cmd *cobra.Command, listen string) *serverFlags {
	f, flags := addServerFlags(cmd), cmd.Flags()
	f.listen = listen
	flags.StringVar(&f.cluster, "cluster", "", "the cluster's `id`, the same in all its processes")
	flags.Var(settings.Addr(&f.listen), "listen", "the one address for gRPC, HTTP and WebSocket")
	flags.Var(settings.List(&f.routes, "addr=addr", parseRoute), "route", "to reach the first address, connect to the second, such as a tunnel")
	settings.File(flags, &f.tls.CA, "ca", "PEM `file` of the cluster's certificate authority")
	settings.File(flags, &f.tls.Cert, "cert", "PEM `file` of this process's certificate; turns on TLS")
	settings.File(flags, &f.tls.Key, "key", "PEM `file` of that certificate's key")
	settings.File(flags, &f.tls.Tokens, "tokens", "`file` of clients' bearer tokens, as the token command writes it")
	require(cmd, "cluster")
	return f
}

// maxCalls is a process's own limit on connections. The host's comes first, since
// it allows that many sockets and that many streams.
func (f *serverFlags) maxCalls() int { return 2 * f.maxConnections }

func (f *serverFlags) logger(stderr io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: f.logLevel}
	if f.logJSON {
		return slog.New(slog.NewJSONHandler(stderr, options))
	}
	return slog.New(slog.NewTextHandler(stderr, options))
}

// credentials are nil without TLS.
func (f *serverFlags) credentials(log *slog.Logger) (*trust.Credentials, error) {
	c := f.tls
	switch {
	case c.CA+c.Cert+c.Key+c.Tokens == "":
		return nil, nil
	case c.CA == "" || c.Cert == "" || c.Key == "":
		return nil, errors.New("TLS needs all of --ca, --cert and --key, and --tokens needs TLS")
	case f.insecure:
		return nil, errors.New("--insecure contradicts --cert")
	}
	c.TokenRights, c.Log = tokenRights(), log
	return trust.Load(c)
}

// parseRemote takes an address to dial.
func parseRemote(text string) (env.Addr, error) {
	addr, err := settings.ParseAddr(strings.TrimSpace(text))
	if host, port, _ := net.SplitHostPort(addr); err == nil && (isWildcard(host) || port == "0") {
		err = fmt.Errorf("%q is not an address that others can reach", addr)
	}
	return env.Addr(addr), err
}

func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

// local is how this machine reaches an address that it listens on.
func local(addr env.Addr) env.Addr {
	if host, port, _ := net.SplitHostPort(string(addr)); isWildcard(host) {
		return env.Addr(net.JoinHostPort("127.0.0.1", port))
	}
	return addr
}

func parseRoute(text string) (r route, err error) {
	to, via, ok := strings.Cut(text, "=")
	if !ok {
		return r, fmt.Errorf("%q is not of the form host:port=host:port", text)
	}
	if r.to, err = parseRemote(to); err == nil {
		r.via, err = parseRemote(via)
	}
	return r, err
}

// addClientKeysFlag returns what loads the registry, which is nil without the flag.
func addClientKeysFlag(cmd *cobra.Command) func() (admit.Verifier, error) {
	var path string
	settings.File(cmd.Flags(), &path, "client-keys", "`file` of clients' public keys; with it, every input must be signed")
	return func() (admit.Verifier, error) {
		if path == "" {
			return nil, nil
		}
		file, err := os.ReadFile(path)
		if err != nil {
			return nil, cli.Usagef("--client-keys: %w", err)
		}
		registry, err := evidence.ParseRegistry(file)
		if err != nil {
			return nil, cli.Usagef("--client-keys: %s: %w", path, err)
		}
		return registry, nil
	}
}
