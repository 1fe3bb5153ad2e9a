package cli

import (
	"errors"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestExitCodes(t *testing.T) {
	for _, c := range []struct {
		args           string
		code           int
		stdout, stderr string
	}{
		{"group pass", ExitOK, "", ""},
		{"", ExitOK, "Usage:", ""},
		{"--version", ExitOK, "tool version", ""},
		{"completion bash", ExitOK, "bash completion", ""},
		{"completion bush", ExitUsage, "", `did you mean "bash"`},
		{"group fail", ExitFailed, "", "tool: it broke"},
		{"group reported", ExitFailed, "", ""},
		{"group misused", ExitUsage, "", "tool group misused --help"},
		{"group pass --nope", ExitUsage, "", "--nope"},
		{"group pass extra", ExitUsage, "", "extra"},
		{"group pas", ExitUsage, "", `did you mean "pass"`},
		{"elsewhere", ExitUsage, "", `unknown command "elsewhere"`},
	} {
		root, group := &cobra.Command{Use: "tool"}, &cobra.Command{Use: "group"}
		root.AddCommand(group)
		for name, err := range map[string]error{
			"pass": nil, "fail": errors.New("it broke"), "reported": ErrReported, "misused": Usagef("not so"),
		} {
			group.AddCommand(&cobra.Command{Use: name, Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error { return err }})
		}
		var stdout, stderr strings.Builder
		root.SetOut(&stdout)
		root.SetErr(&stderr)
		code := Run(t.Context(), root, strings.Fields(c.args))
		if code != c.code || !strings.Contains(stdout.String(), c.stdout) ||
			!strings.Contains(stderr.String(), c.stderr) || c.stderr == "" && stderr.Len() > 0 {
			t.Errorf("tool %s: exit %d, stdout %q, stderr %q; want %+v", c.args, code, &stdout, &stderr, c)
		}
	}
}
