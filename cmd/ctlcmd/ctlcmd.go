// Package ctlcmd is the seqctl command. A program that calls Main with its own
// applications gets a seqctl that speaks their codecs; to any other application it
// passes bytes as they are. It reaches a cluster only through package client,
// and may import anything but the simulator.
package ctlcmd

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/cmd/internal/dircmd"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/internal/cli"
)

const defaultAddr = "127.0.0.1:8080"

// Main runs seqctl on the process's arguments, and exits.
func Main(apps ...machine.App) { cli.Main(Command(apps...)) }

// settings are what all subcommands share.
type settings struct {
	apps     []machine.App
	addr     string
	options  client.Options
	tls      client.TLS
	useTLS   bool
	tokenAt  string
	signWith string
	json     bool
}

// Command returns seqctl's root command.
func Command(apps ...machine.App) *cobra.Command {
	s := &settings{apps: apps}
	root := &cobra.Command{
		Use:   "seqctl",
		Short: "Submit to, read and administer a sequencer cluster",
		Long: `Submit to, read and administer a sequencer cluster.

Results go to stdout and everything else to stderr. The exit code is 0 for
success, 1 for a failed operation and 2 for bad usage.`,
		Example: `  seqctl submit '{"delta":5}'
  seqctl --addr 127.0.0.1:7001,127.0.0.1:7002 status
  seqctl --addr seq1.example.com:7001 --ca ca.crt --token-file token tail --follow`,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&s.addr, "addr", cmp.Or(os.Getenv("SEQCTL_ADDR"), defaultAddr), "nodes or gateways, as host:port with commas between; also $SEQCTL_ADDR")
	flags.StringVar(&s.options.Name, "client", "", "the name to act under (default: the one in the key or the credentials)")
	flags.StringVar(&s.options.Cluster, "cluster", "", "refuse to talk to any other cluster")
	flags.DurationVar(&s.options.Timeout, "timeout", 10*time.Second, "how long to keep trying each call")
	flags.BoolVar(&s.useTLS, "tls", false, "use TLS; implied by --ca, --cert and a token")
	flags.StringVar(&s.tls.CA, "ca", "", "PEM `file` of the authority that vouches for the servers (default: the system's)")
	flags.StringVar(&s.tls.Cert, "cert", "", "PEM `file` of a client certificate")
	flags.StringVar(&s.tls.Key, "key", "", "PEM `file` of that certificate's key")
	flags.StringVar(&s.tokenAt, "token-file", "", "`file` that holds a bearer token; or put the token in $SEQCTL_TOKEN")
	flags.BoolVar(&s.json, "json", false, "print JSON, one value a line")
	root.AddCommand(s.submitCommand(), s.queryCommand(), s.tailCommand(), s.statusCommand(), s.benchCommand(),
		s.memberCommand(), s.leaderCommand(), s.trimCommand())
	root.AddCommand(s.backupCommand(), dircmd.Restore(root.Name(), apps))
	root.AddCommand(s.verifyCommand(), s.keygenCommand())
	return root
}

func (s *settings) addSignFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.signWith, "sign", "", "sign each input with the private key in this `file`")
}

// connect returns a client for the flags. The caller closes it.
func (s *settings) connect() (*client.Client, error) {
	options, tls := s.options, s.tls
	if options.Timeout <= 0 {
		return nil, cli.Usagef("--timeout must be above zero")
	}
	tls.Token = os.Getenv("SEQCTL_TOKEN")
	if s.tokenAt != "" {
		text, err := os.ReadFile(s.tokenAt)
		if err != nil {
			return nil, cli.Usagef("--token-file: %w", err)
		}
		if tls.Token = strings.TrimSpace(evidence.Text(text)); tls.Token == "" {
			return nil, cli.Usagef("--token-file: %s is empty", s.tokenAt)
		}
	}
	if s.signWith != "" {
		text, err := os.ReadFile(s.signWith)
		if err == nil {
			options.Signer, err = evidence.ParsePrivateKey(text)
		}
		if err != nil {
			return nil, cli.Usagef("--sign: %w", err)
		}
	}
	if s.useTLS || tls != (client.TLS{}) {
		options.TLS = &tls
	}
	// "seqnode dev" prints its address as a URL.
	c, err := client.New(strings.TrimSuffix(strings.TrimPrefix(s.addr, "http://"), "/"), options)
	if err != nil {
		return nil, cli.Usagef("%w", err)
	}
	return c, nil
}

// withClient makes a command's RunE of a function that needs a client.
func (s *settings) withClient(run func(ctx context.Context, c *client.Client, out *printer, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := s.connect()
		if err != nil {
			return err
		}
		defer c.Close()
		out := newPrinter(cmd, s.json)
		err = run(cmd.Context(), c, out, args)
		return cmp.Or(err, out.Flush())
	}
}

// app returns the cluster's application, or just its name if it is not ours.
func (s *settings) app(ctx context.Context, c *client.Client) (machine.App, error) {
	info, err := c.Info(ctx)
	if err != nil {
		return machine.App{}, fmt.Errorf("cannot connect: %w", err)
	}
	for _, app := range s.apps {
		if app.Name == info.App {
			return app, nil
		}
	}
	return machine.App{Name: info.App}, nil
}
