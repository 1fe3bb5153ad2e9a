package check

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
)

// These tests use histories, and verdicts, that come with Porcupine's module.

func porcupineDir(t *testing.T) string {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/anishathalye/porcupine").Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(out))
}

func matches(t *testing.T, path, pattern string) [][]string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	found := regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1)
	if found == nil && len(text) > 0 {
		t.Fatalf("nothing in %s matches %s", path, pattern)
	}
	return found
}

func number(s string) int {
	n, _ := strconv.Atoi(s)
	return n
}

// etcdHistory reads a Jepsen log. Values are moved up by one, to leave 0 for nil.
func etcdHistory(t *testing.T, path string) (h History[RegisterOp]) {
	value := func(s string) int64 {
		if s == "" {
			return 0
		}
		return int64(number(s)) + 1
	}
	open := map[int]int{}
	for line, m := range matches(t, path, `- (\d+)\s+:(\w+)\s+:(\w+)\s+(?:\[(\d+) )?(\d*)`) {
		client, event, now := number(m[1]), m[2], time.Duration(line)
		op := RegisterOp{Kind: Kind(m[3]), Expect: value(m[4]), Value: value(m[5]), Swapped: event == "ok"}
		switch {
		case event == "invoke":
			open[client] = h.Begin(client, now, op)
		case event == "ok" || event == "fail" && op.Kind == Swap:
			h.End(open[client], now, OK, op)
		}
	}
	return h
}

func TestJepsenLogsOfEtcd(t *testing.T) {
	dir := porcupineDir(t)
	verdicts := matches(t, filepath.Join(dir, "porcupine_test.go"), `checkJepsen\(t, (\d+), (true|false)\)`)
	if len(verdicts) < 100 {
		t.Fatalf("found only %d verdicts", len(verdicts))
	}
	for _, v := range verdicts {
		name := "etcd_" + strings.Repeat("0", 3-len(v[1])) + v[1] + ".log"
		want := map[string]Verdict{"true": Valid, "false": Invalid}[v[2]]
		if r := Register(etcdHistory(t, filepath.Join(dir, "test_data", "jepsen", name))); r.Verdict != want {
			t.Errorf("%s is %s, want %s: %v", name, r.Verdict, want, r.Err())
		}
	}
}

func TestKeyValueLogsWithOwnModel(t *testing.T) {
	type call struct{ verb, key, value string }
	model := Model[string, call]{
		Key:      func(c call) string { return c.key },
		Equal:    func(a, b string) bool { return a == b },
		Hash:     xxhash.Sum64String,
		ReadOnly: func(c call) bool { return c.verb == "get" },
		Step: func(s string, c call, answered bool) (string, bool) {
			switch c.verb {
			case "put":
				return c.value, true
			case "append":
				return s + c.value, true
			}
			return s, !answered || s == c.value
		},
	}
	dir := filepath.Join(porcupineDir(t), "test_data", "kv")
	for _, clients := range []string{"c01", "c10"} {
		for suffix, want := range map[string]Verdict{"-ok.txt": Valid, "-bad.txt": Invalid} {
			var h History[call]
			open := map[int]int{}
			for line, m := range matches(t, filepath.Join(dir, clients+suffix), `:process (\d+), :type :(\w+), :f :(\w+), :key "(.*)", :value (?:nil|"(.*)")`) {
				if client, c := number(m[1]), (call{m[3], m[4], m[5]}); m[2] == "invoke" {
					open[client] = h.Begin(client, time.Duration(line), c)
				} else {
					h.End(open[client], time.Duration(line), OK, c)
				}
			}
			if r := Linearizable(model, h); r.Verdict != want {
				t.Errorf("%s is %s, want %s: %v", clients+suffix, r.Verdict, want, r.Err())
			}
		}
	}
}
