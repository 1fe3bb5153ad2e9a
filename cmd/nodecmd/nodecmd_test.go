package nodecmd

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/examples/kv"
	"github.com/sequencer/sequencer/internal/cli"
)

// run ends a server as soon as it has started.
func run(args string) (output string, code int) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	var out strings.Builder
	root := Command(counter.App(), kv.App())
	root.SetOut(&out)
	root.SetErr(&out)
	code = cli.Run(ctx, root, strings.Fields(args))
	return out.String(), code
}

func TestImpossibleSettingsAreNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("open.key", nil, 0o644); err != nil {
		t.Fatal(err)
	}
	const (
		node    = "run --app counter --cluster c --id 1 --dir data "
		gateway = " --app counter --cluster c --listen 127.0.0.1:0 "
	)
	for args, want := range map[string]string{
		"run":                                   `"app", "cluster", "dir", "id"`,
		node + "--app countre":                  "applications are counter, kv",
		node + "--id 0":                         `"--id"`,
		node + "--dir=":                         `"--dir"`,
		node + "--listen 7001":                  `"--listen"`,
		node + "--heartbeat 100":                "with its unit",
		node + "--heartbeat 1s":                 "three heartbeats",
		node + "--max-request-bytes 4MiB":       "from 1 to 3MiB",
		node + "--peers 127.0.0.1:1":            "id=host:port",
		node + "--peers 1=0.0.0.0:1":            "others can reach",
		node + "--peers 2=127.0.0.1:1":          "do not include this node",
		node + "--peers 1=a:1 --join b:1":       "only one of them",
		node + "--join 127.0.0.1:1 --listen :1": "--advertise",
		node + "--listen 0.0.0.0:0":             "--insecure",
		node + "--cert x.crt":                   "--ca, --cert and --key",
		node + "--client-keys missing":          "--client-keys",
		"dev --http :0":                         "--insecure",
		"gateway input" + gateway:               `"nodes"`,
		"gateway relay" + gateway:               "node-dir",
		"gateway inptu":                         `did you mean "input"`,
		"certs":                                 "at least one",
		"certs --node n1":                       "where it is reached",
		"certs --node n1=127.0.0.1:7001":        "bare host name",
		"certs --client a --admin A":            "named twice",
		"gateway signer" + gateway + "--nodes 127.0.0.1:1 --dir s --signing-key open.key": "chmod 600",
	} {
		if output, code := run(args); code != cli.ExitUsage || !strings.Contains(output, want) {
			t.Errorf("seqnode %s: exit %d, and not 2 with %q:\n%s", args, code, want, output)
		}
	}
}

func TestOneConfigFileRunsANode(t *testing.T) {
	dir := t.TempDir()
	config := filepath.Join(dir, "node.toml")
	text := "app = 'kv'\ncluster = 'c'\nid = 1\ndir = 'data'\nlisten = '127.0.0.1:0'\nlog-json = true\n"
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if output, code := run("run --config " + config); code != cli.ExitOK || !strings.Contains(output, `"cluster":"c"`) {
		t.Fatalf("exit %d:\n%s", code, output)
	}
	if _, err := os.Stat(filepath.Join(dir, "data")); err != nil {
		t.Error(err)
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for commands := []*cobra.Command{Command()}; len(commands) > 0; commands = append(commands[1:], commands[0].Commands()...) {
		if cmd := commands[0]; !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has none", cmd.CommandPath())
		}
	}
}
