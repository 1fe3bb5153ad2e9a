package live

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/realnet/harness"
	"github.com/sequencer/sequencer/scenarios/workload"
	"github.com/sequencer/sequencer/sim/check"
	"github.com/sequencer/sequencer/sim/fault"
)

func command(ctx context.Context, args ...string) (code int, stdout, stderr string) {
	var out, log bytes.Buffer
	cmd := Command(workload.All()...)
	cmd.SetOut(&out)
	cmd.SetErr(&log)
	return cli.Run(ctx, cmd, args), out.String(), log.String()
}

func TestBadUsageNamesTheCause(t *testing.T) {
	for args, want := range map[string]string{
		"--faults bit-flip":           "cannot suffer bit-flip; choose from partition",
		"--faults ring":               "3 real nodes cannot suffer ring",
		"--faults disk":               "no such fault",
		"--workload queue":            `unknown workload "queue"`,
		"--nodes 0":                   "--nodes must be",
		"--nemesis-interval 1ms":      "at least 100ms",
		"--seqnode ./no-such-program": "no-such-program",
	} {
		if code, _, log := command(t.Context(), append(strings.Fields(args), "--out", t.TempDir())...); code != cli.ExitUsage || !strings.Contains(log, want) {
			t.Errorf("%s: exit %d, %s", args, code, log)
		}
	}
}

func TestRealProcesses(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds seqnode and runs for seconds")
	}
	program, err := harness.Build(t.Context(), t.TempDir(), harness.Seqnode)
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]func(*testing.T, string){
		"passes and fills the store":       passesAndFillsTheStore,
		"an interruption is no pass":       interruptionIsNoPass,
		"a process that dies is a failure": deadProcessIsAFailure,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, program)
		})
	}
}

func passesAndFillsTheStore(t *testing.T, program string) {
	store := t.TempDir()
	code, out, log := command(t.Context(), "--seqnode", program, "--out", store, "--json", "--seed", "1",
		"--faults", "partition,kill,pause", "--time-limit", "3", "--nemesis-interval", "1", "--rate", "100")
	var got summary
	if err := json.Unmarshal([]byte(out), &got); err != nil || code != cli.ExitOK || !got.OK || got.OpsAcked == 0 || len(got.Faults) < 2 {
		t.Fatalf("exit %d, error %v\n%s%s", code, err, out, log)
	}
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(store, latestLink, name))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	h, err := check.ReadHistory[check.RegisterOp](strings.NewReader(read(historyFile)))
	if err != nil || len(h) < got.OpsAcked || check.Register(h).Err() != nil {
		t.Errorf("the saved history has %d operations, error %v", len(h), err)
	}
	for name, want := range map[string]string{pageFile: `class="band"`, resultsFile: `"verdict":"valid"`, summaryFile: "register: valid", "node1.log": "leader"} {
		if !strings.Contains(read(name), want) {
			t.Errorf("%s lacks %s", name, want)
		}
	}
}

// longRun calls onFault as the first node is paused.
func longRun(ctx context.Context, t *testing.T, program string, onFault func()) *Result {
	result, err := Run(ctx, Config{
		Program: program, Workload: workload.All()[0], Faults: []fault.Kind{fault.Pause}, Nodes: 3,
		TimeLimit: 10 * time.Minute, Rate: 10, NemesisInterval: time.Second, Store: t.TempDir(),
		Progress: func(line string) {
			if strings.Contains(line, "pause ") {
				onFault()
			}
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func interruptionIsNoPass(t *testing.T, program string) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	result := longRun(ctx, t, program, interrupt)
	if result.OK || result.Anomalies[0].Name != "interrupted" {
		t.Errorf("got %v", result)
	}
	log, _ := os.ReadFile(filepath.Join(result.Dir, "node1.log"))
	addrs := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindAllString(string(log), -1)
	if len(addrs) < 3 {
		t.Fatalf("the log does not name the nodes:\n%s", log)
	}
	for _, addr := range addrs {
		if l, err := net.Listen("tcp", addr); err != nil {
			t.Errorf("a node was left behind: %v", err)
		} else {
			l.Close()
		}
	}
}

func deadProcessIsAFailure(t *testing.T, program string) {
	// This wrapper notes the id of the latest process before it becomes seqnode.
	dir := t.TempDir()
	wrapper := filepath.Join(dir, "seqnode")
	script := "#!/bin/sh\necho $$ >\"$0.pid\"\nexec '" + program + "' \"$@\"\n"
	if err := os.WriteFile(wrapper, []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	result := longRun(t.Context(), t, wrapper, sync.OnceFunc(func() {
		text, _ := os.ReadFile(wrapper + ".pid")
		pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
		if err != nil {
			t.Fatal(err)
		}
		if process, err := os.FindProcess(pid); err != nil || process.Kill() != nil {
			t.Fatalf("cannot kill process %d", pid)
		}
	}))
	if result.Verdict != check.Invalid || result.Anomalies[0].Name != "crashed" {
		t.Errorf("got %v", result)
	}
}
