package simcmd

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/sim/internal/toy"
)

// toysim runs a command line on the careless toy, and checks its exit code.
func toysim(ctx context.Context, t *testing.T, code int, line string) (stdout, stderr string) {
	t.Helper()
	var out, log strings.Builder
	root := New("toysim", toy.System(true))
	root.SetOut(&out)
	root.SetErr(&log)
	if got := cli.Run(ctx, root, strings.Fields(line)); got != code {
		t.Fatalf("%s: exit code %d, want %d\n%s%s", line, got, code, &out, &log)
	}
	return out.String(), log.String()
}

func toysimJSON(t *testing.T, code int, line string) map[string]any {
	t.Helper()
	out, _ := toysim(t.Context(), t, code, line+" --json")
	var fields map[string]any
	if err := json.Unmarshal([]byte(out), &fields); err != nil {
		t.Fatalf("%s: %v\n%s", line, err, out)
	}
	return fields
}

func assertFields(t *testing.T, object any, names string) {
	t.Helper()
	for name := range strings.FieldsSeq(names) {
		if _, found := object.(map[string]any)[name]; !found {
			t.Errorf("%q is missing from %v", name, object)
		}
	}
}

func TestPrintedCommandsReplayTheFailure(t *testing.T) {
	t.Chdir(t.TempDir())
	out, _ := toysim(t.Context(), t, 1, "explore --runs 200 --workload fast --faults process --nodes 2 --rate 7.5 --time-limit 8")
	commands := regexp.MustCompile(`(?m)^  (?:replay|before shrinking): .*? (run --.*)$`).FindAllStringSubmatch(out, -1)
	if len(commands) != 2 || !strings.Contains(out, "Never reached") {
		t.Fatal(out)
	}
	for _, command := range commands {
		if result := toysimJSON(t, 1, command[1]); result["invariant"] != toy.Durable {
			t.Errorf("%s: %v", command[1], result)
		}
	}
}

func TestShardsResumeAndMerge(t *testing.T) {
	t.Chdir(t.TempDir())
	whole := toysimJSON(t, 1, "explore --runs 400")
	assertFields(t, whole, "runs failed events ops_acked sim_seconds wall_seconds cpu_seconds workloads faults probes")
	assertFields(t, whole["failures"].([]any)[0], "seed invariant plan")

	toysimJSON(t, 0, "explore --runs 4 --shard 0/2 --out a --resume")
	toysimJSON(t, 1, "explore --runs 400 --shard 0/2 --out a --resume")
	toysimJSON(t, 1, "explore --runs 400 --shard 1/2 --out b")
	toysim(t.Context(), t, 2, "explore --runs 400 --shard 1/2 --out a --resume")
	toysim(t.Context(), t, 2, "explore --runs 400 --shard 0/2 --out a --resume --seed 9")
	merged := toysimJSON(t, 1, "merge a b/summary.json --junit junit.xml")
	for _, summary := range []map[string]any{whole, merged} {
		delete(summary, "wall_seconds")
		delete(summary, "cpu_seconds")
	}
	if diff := cmp.Diff(whole, merged); diff != "" {
		t.Error(diff)
	}

	var junit struct {
		Suite junitSuite `xml:"testsuite"`
	}
	text, err := os.ReadFile("junit.xml")
	if err != nil || xml.Unmarshal(text, &junit) != nil || junit.Suite.Tests != 2 || junit.Suite.Cases[1].Failure.Type != toy.Durable {
		t.Errorf("%v\n%s", err, text)
	}
}

func TestBudgetAndInterruption(t *testing.T) {
	if s := toysimJSON(t, 0, "explore --faults none --budget 50ms"); s["failed"] != 0.0 {
		t.Error(s)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if out, log := toysim(ctx, t, 1, "explore"); !strings.Contains(out, "0 runs of 1,000") || !strings.Contains(log, "interrupted") {
		t.Error(out, log)
	}
}

func TestRunTraceAndStop(t *testing.T) {
	t.Chdir(t.TempDir())
	plain := toysimJSON(t, 0, "run --seed 5 --save-plan 5.plan")
	assertFields(t, plain, "ok digest invariant events ops_acked")
	if traced := toysimJSON(t, 0, "run --plan 5.plan --trace --twice"); traced["digest"] != plain["digest"] {
		t.Errorf("%v, and from its plan %v", plain, traced)
	}
	out, _ := toysim(t.Context(), t, 0, "run --seed 5 --trace-process server --trace-kind disk,sync --trace-steps 6- --stop-at 8")
	if !regexp.MustCompile(`^( +[678] .* server +(disk|sync) .*\n){3}server +up`).MatchString(out) || !strings.Contains(out, "stopped (slow): 8 events") {
		t.Error(out)
	}
}

func TestShrinkWritesAFailingPlan(t *testing.T) {
	t.Chdir(t.TempDir())
	path := toysimJSON(t, 1, "explore --fail-fast --no-shrink")["failures"].([]any)[0].(map[string]any)["plan"].(string)
	if _, log := toysim(t.Context(), t, 0, "shrink --out small.plan --plan "+path); !strings.Contains(log, "Shrunk to 1 fault and 1 operation") {
		t.Error(log)
	}
	assertFields(t, toysimJSON(t, 1, "run --plan small.plan --point-of-no-return"), "point_of_no_return")
	toysim(t.Context(), t, 1, "shrink --seed 1 --faults none")
}

func TestBadUsage(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("odd.plan", []byte("plan 1 toy\nduration 1s\nop 0s client1 lower"), 0o600); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"run":                                 "--seed N or --plan FILE",
		"run --plan absent":                   "absent",
		"run --plan odd.plan":                 `unknown operation "lower"`,
		"run --plan odd.plan --nodes 1":       "--nodes does not go with --plan",
		"run --seed 1 --trace-kind nope":      `unknown kind "nope"`,
		"run --seed 1 --trace-process nope":   `unknown process "nope"`,
		"run --seed 1 --trace-steps 9-3":      "3 is not between 9",
		"explore --runs 0":                    "at least 1",
		"explore --jobs 0":                    "between 1 and",
		"explore --shard 2/2":                 "between 0 and 1",
		"explore --workload quick":            "choose from slow, fast",
		"explore --faults meteor":             `unknown fault "meteor"`,
		"explore --nodes 4":                   "between 1 and 3",
		"explore --rate NaN":                  "above 0",
		"explore --rate 1e6 --time-limit 100": "the limit is",
		"explore --resume":                    "needs --out",
		"merge odd.plan":                      "not the summary",
	} {
		if _, log := toysim(t.Context(), t, 2, line); !strings.Contains(log, want) {
			t.Errorf("%s: got %q, want %q", line, log, want)
		}
	}
}
