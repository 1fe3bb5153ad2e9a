package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// resolve returns the settings that a command ends up with, or the error.
func resolve(t *testing.T, file, variable, args string) string {
	var (
		dir   string
		size  int
		peers []string
	)
	root, cmd, other := &cobra.Command{Use: "tool", SilenceErrors: true, SilenceUsage: true}, &cobra.Command{Use: "run", Run: func(*cobra.Command, []string) {}}, &cobra.Command{Use: "other"}
	root.AddCommand(cmd, other)
	other.Flags().Bool("foreign", false, "")
	Dir(cmd.Flags(), &dir, "dir", "")
	cmd.Flags().Var(Size(&size, 1<<30), "max-bytes", "")
	cmd.Flags().Var(List(&peers, "addr", ParseAddr), "peers", "")
	Enable(cmd)

	base := t.TempDir()
	if err := os.WriteFile(filepath.Join(base, "c.toml"), []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	if name, value, ok := strings.Cut(variable, "="); ok {
		t.Setenv(name, value)
	}
	root.SetArgs(append([]string{"run", "--config", filepath.Join(base, "c.toml")}, strings.Fields(args)...))
	if err := root.Execute(); err != nil {
		return err.Error()
	}
	return fmt.Sprintln(strings.Replace(filepath.ToSlash(dir), filepath.ToSlash(base), "BASE", 1), size, peers)
}

func TestSources(t *testing.T) {
	const file = "dir = 'data'\nmax-bytes = '2KiB'\npeers = ['a:1', 'b:2']\n"
	for name, c := range map[string]struct{ file, variable, args, want string }{
		"a file":                         {file, "", "", "BASE/data 2048 [a:1 b:2]"},
		"a file as typed on Windows":     {"\ufeffDir = 'data'\r\n\r\nMAX_BYTES = '2 kib'\r\npeers = 'a:1, b:2,'\r\n", "", "", "BASE/data 2048 [a:1 b:2]"},
		"the environment beats the file": {file, "SEQNODE_PEERS=c:3,d:4", "", "BASE/data 2048 [c:3 d:4]"},
		"a flag beats both":              {file, "SEQNODE_DIR=env", "--dir flag --peers e:5", "flag 2048 [e:5]"},
		"another command's variable":     {file, "SEQNODE_FOREIGN=1", "", "BASE/data"},
		"a variable of Kubernetes":       {file, "SEQNODE_PORT_7001_TCP=x", "", "BASE/data"},
		"a typo in the file":             {"max-byte = 1", "", "", `unknown setting "max-byte"; did you mean "max-bytes"?`},
		"a typo in the environment":      {"", "SEQNODE_PEER=a:1", "", `SEQNODE_PEER: unknown setting "PEER"; did you mean "peers"?`},
		"another command's key":          {"foreign = true", "", "", `"tool run" has no setting "foreign"`},
		"a key given twice":              {"max-bytes = 1\nmax_bytes = 2", "", "", "are the same setting"},
		"a bad value in the file":        {"max-bytes = '2MB'", "", "", `c.toml: max-bytes: invalid value "2MB"`},
		"a bad value in the environment": {"", "SEQNODE_MAX_BYTES=0", "", `SEQNODE_MAX_BYTES: invalid value "0"`},
		"a list for one value":           {"dir = ['a', 'b']", "", "", "dir: expected one path"},
		"a table for one value":          {"[dir]\nx = 1", "", "", "dir: expected a string"},
		"not TOML":                       {"\ndir: data", "", "", "line 2"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := resolve(t, c.file, c.variable, c.args); !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
