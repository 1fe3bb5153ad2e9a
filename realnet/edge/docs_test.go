package edge_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/realnet/harness"
)

const repository = "../.."

// TestManual runs the commands in docs/api.md and the demo against the real
// seqnode. In an expected output, ... stands for anything within a line.
func TestManual(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	}
	if err := exec.Command("node", "--experimental-websocket", "-e", "WebSocket").Run(); err != nil {
		t.Skipf("no Node with a WebSocket client: %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	dir := t.TempDir()
	seqnode := must.Get(harness.Build(ctx, dir, harness.Seqnode))
	run := func(t *testing.T, args ...string) string {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, "sh", args...)
		cmd.Dir, cmd.Stderr, cmd.Env = repository, &stderr, append(os.Environ(), "no_proxy=127.0.0.1")
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%q: %v\n%s%s", args, err, out, &stderr)
		}
		return strings.TrimSpace(string(out))
	}

	t.Run("demo", func(t *testing.T) {
		if out := run(t, "examples/demo/demo.sh", seqnode); strings.Count(out, `{"seq":3,"total":12}`) != 2 || !strings.Contains(out, `"checkpoint"`) {
			t.Errorf("the demo printed:\n%s", out)
		}
	})

	group := must.Get(harness.NewGroup(dir))
	defer group.Close()
	dev := harness.Server{Addr: must.Get(group.FreeAddr())}
	dev.Process = must.Get(group.Start("dev", seqnode, "dev", "--app", "counter", "--dir", filepath.Join(dir, "data"), "--http", dev.Addr))
	if err := dev.WaitReady(ctx); err != nil {
		t.Fatal(err)
	}
	manual := string(must.Get(os.ReadFile(filepath.Join(repository, "docs/api.md"))))
	examples := regexp.MustCompile("(?m)^\\$ ((\\w+).*)\n((?:[^$`].*\n)*)").FindAllStringSubmatch(manual, -1)
	if len(examples) != strings.Count(manual, "\n$ ") || len(examples) == 0 {
		t.Fatalf("found %d examples", len(examples))
	}
	for _, example := range examples {
		command, program, want := strings.ReplaceAll(example[1], "127.0.0.1:8080", dev.Addr), example[2], strings.TrimSpace(example[3])
		t.Run(program, func(t *testing.T) {
			if _, err := exec.LookPath(program); err != nil {
				t.Skip(err)
			}
			pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(want), `\.\.\.`, ".*") + "$"
			if got := run(t, "-c", command); !regexp.MustCompile(pattern).MatchString(got) {
				t.Errorf("%s\nprinted %s\n   want %s", command, got, want)
			}
		})
	}
}
