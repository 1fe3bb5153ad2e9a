package nodecmd

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/cmd/nodecmd/internal/settings"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/realnet/trust"
	"github.com/sequencer/sequencer/transport/wire"
)

// tokenRights are all that a token can carry: peers, gateways and administrators
// need certificates.
func tokenRights() []env.Right { return []env.Right{wire.RightJournal} }

// A role is a kind of certificate holder, and a flag of the certs command.
type role struct {
	flag, who string
	serves    bool
	rights    []env.Right
}

func roles() []role {
	return []role{
		{"node", "a node", true, []env.Right{wire.RightPeer, wire.RightJournal, wire.RightAdmin}},
		{"input", "an input gateway", true, []env.Right{wire.RightGateway}},
		{"reader", "a relay, an output gateway or a signer", true, []env.Right{wire.RightJournal}},
		{"admin", "an administrator, who may also read the journal", false, []env.Right{wire.RightAdmin, wire.RightJournal}},
		{"auditor", "a client that may read the journal", false, []env.Right{wire.RightJournal}},
		{"client", "a client", false, nil},
	}
}

type holder struct {
	id    env.Identity
	hosts []string
}

func (r role) parse(text string) (holder, error) {
	name, hosts, _ := strings.Cut(text, "=")
	h := holder{env.Identity{Name: strings.TrimSpace(name), Rights: r.rights}, strings.Fields(strings.ReplaceAll(hosts, ",", " "))}
	if err := checkName(h.id.Name); err != nil {
		return h, err
	}
	switch {
	case r.serves && len(h.hosts) == 0:
		return h, fmt.Errorf("say where it is reached, as in %s=10.0.0.1,%s.example.com", name, name)
	case !r.serves && len(h.hosts) > 0:
		return h, fmt.Errorf("%s has a name and no hosts", r.who)
	}
	for _, host := range h.hosts {
		if _, err := settings.ParseAddr(host); err == nil || strings.Contains(host, "/") {
			return h, fmt.Errorf("%q is not a bare host name or IP address", host)
		}
	}
	return h, nil
}

func checkName(name string) error {
	if name == "" || len(name) > wire.MaxNameBytes {
		return fmt.Errorf("a name has from 1 to %d bytes", wire.MaxNameBytes)
	}
	return nil
}

func certsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "certs",
		Short: "Make a certificate authority and certificates",
		Long: `Make a certificate authority in --dir, unless one is there, and certificates.

Each holder gets NAME.crt and NAME.key, and needs ca.crt as well. Keep ca.key away
from the servers. Naming a holder again renews its certificate and keeps its key;
a running process picks up the new file by itself. Every flag can be repeated.`,
		Example: `  seqnode certs --dir tls --node node1=10.0.1.5 --node node2=10.0.2.5 --node node3=10.0.3.5 \
      --input input1=in.example.com --admin ops --client alice`,
		Args: cobra.NoArgs,
	}
	var holders []holder
	dir, lifetime := "tls", 365*24*time.Hour
	settings.Dir(cmd.Flags(), &dir, "dir", "the authority's `directory`")
	cmd.Flags().Var(settings.Duration(&lifetime), "lifetime", "how long the certificates last")
	for _, r := range roles() {
		form := "`name`"
		if r.serves {
			form = "`name=host,...`"
		}
		cmd.Flags().Func(r.flag, form+" of "+r.who, func(text string) error {
			h, err := r.parse(text)
			for _, other := range holders {
				if strings.EqualFold(other.id.Name, h.id.Name) {
					return fmt.Errorf("%q is named twice", h.id.Name)
				}
			}
			holders = append(holders, h)
			return err
		})
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if len(holders) == 0 {
			return cli.Usagef("name at least one holder, as in --node node1=10.0.1.5")
		}
		authority, err := trust.OpenAuthority(dir)
		if err != nil {
			return err
		}
		for _, h := range holders {
			if err := authority.Issue(h.id, h.hosts, lifetime); err != nil {
				return err
			}
			files := authority.Config(h.id.Name)
			fmt.Fprintf(cmd.OutOrStdout(), "%s: --ca %s --cert %s --key %s\n", h.id.Name, files.CA, files.Cert, files.Key)
		}
		return nil
	}
	return cmd
}

func tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token NAME",
		Short: "Make a bearer token for a client",
		Long: `Make a bearer token for a client, print it, and add its digest to a tokens file.

Servers that have the file as --tokens take the token within a second. To revoke
it, delete its entry; connections that are already open stay so.`,
		Example: "  seqnode token --tokens tls/tokens.toml alice > alice.token",
		Args:    cobra.ExactArgs(1),
	}
	var path string
	settings.File(cmd.Flags(), &path, "tokens", "the tokens `file`")
	journal := cmd.Flags().Bool("journal", false, "also allow reading the raw journal, which holds every client's outputs")
	require(cmd, "tokens")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id := env.Identity{Name: args[0]}
		if err := checkName(id.Name); err != nil {
			return cli.Usagef("%w", err)
		}
		if *journal {
			id.Rights = tokenRights()
		}
		token, err := trust.AddToken(path, id)
		if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), token)
		}
		return err
	}
	return cmd
}
