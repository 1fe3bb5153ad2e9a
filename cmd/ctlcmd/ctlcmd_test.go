package ctlcmd_test

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/cmd/ctlcmd"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/examples/kv"
	"github.com/sequencer/sequencer/examples/log"
	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/internal/localcluster"
)

// A shell runs seqctl against one cluster.
type shell struct {
	t       *testing.T
	cluster *localcluster.Cluster
	stdin   string
}

func newShell(t *testing.T, nodes int, app machine.App) *shell {
	s := &shell{t: t, cluster: localcluster.Start(nodes, node.Config{App: app}, nil)}
	t.Cleanup(s.cluster.Close)
	return s
}

func (s *shell) run(args ...string) (code int, stdout, stderr string) {
	var out, errs strings.Builder
	root := ctlcmd.Command(counter.App(), log.App(), kv.App())
	root.SetIn(strings.NewReader(s.stdin))
	root.SetOut(&out)
	root.SetErr(&errs)
	ctx, cancel := context.WithCancel(s.t.Context())
	defer time.AfterFunc(time.Minute, cancel).Stop()
	code = cli.Run(ctx, root, append([]string{"--addr", s.cluster.Addrs(), "--timeout", "30s"}, args...))
	return code, out.String(), errs.String()
}

// expect runs a command, and matches its stdout or, if it is to fail, its stderr.
func (s *shell) expect(wantCode int, pattern string, args ...string) {
	s.t.Helper()
	code, stdout, stderr := s.run(args...)
	shown := stdout
	if wantCode != cli.ExitOK {
		shown = stderr
	}
	if code != wantCode || !regexp.MustCompile(pattern).MatchString(shown) {
		s.t.Errorf("%q: want exit %d and %s, got exit %d\nstdout: %s\nstderr: %s", args, wantCode, pattern, code, stdout, stderr)
	}
}

// eventually repeats a command until its exit code and its output fit.
func (s *shell) eventually(wantCode int, pattern string, args ...string) {
	s.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		code, stdout, stderr := s.run(args...)
		if code == wantCode && regexp.MustCompile(pattern).MatchString(stdout+stderr) {
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("%q: want exit %d and %s, got exit %d\n%s%s", args, wantCode, pattern, code, stdout, stderr)
		}
	}
}

func TestSubmitQueryAndTailACounter(t *testing.T) {
	s := newShell(t, 1, counter.App())
	s.expect(0, `^$`, "tail")
	s.expect(0, `^{"seq":1,"total":5}\n$`, "submit", `{ "delta": 5 }`)
	s.expect(1, `body 2: .*detla`, "submit", `{"delta":1}`, `{"detla":1}`)
	s.expect(1, `invalid: .*delta`, "submit", "--raw", `{ "delta": 5 }`)
	s.expect(0, `^{"seq":1,"total":5}\n$`, "query")
	for range 2 {
		s.expect(0, `^{"seq":2,"body":{"seq":2,"total":6}}\n$`, "submit", "--json", "--idempotency-key", "k", `{"delta":1}`)
	}
	s.expect(1, `key-reused`, "submit", "--idempotency-key", "k", `{"delta":2}`)
	s.expect(1, `the next seq is 3`, "submit", "--atomic", "--expect-seq", "2", `{"delta":1}`, `{"delta":1}`)
	s.expect(0, `"total":7}\n.*"total":8}\n$`, "submit", "--atomic", "--expect-seq", "3", `{"delta":1}`, `{"delta":1}`)

	s.expect(0, `^4\t\S+Z\tinput\tanonymous\t{"delta":1}\t{"seq":4,"total":8}\n$`, "tail", "-n", "1")
	s.expect(0, `^{"seq":2,.*\n{"seq":3,.*\n$`, "tail", "--from", "2", "--limit", "2", "--follow", "--json")
	s.expect(0, `^(.*\n){4}$`, "tail", "--from", "0")
	s.expect(0, `^$`, "tail", "--from", "99")
	s.expect(1, `mismatch: this is cluster "local"`, "--cluster", "other", "query")
}

func TestLinesAsPeopleSaveThem(t *testing.T) {
	s := newShell(t, 1, log.App())
	s.stdin = "\ufeffone\r\n\r\n  \r\ntwo words\r\nthree"
	s.expect(0, `^{"seq":1}\n{"seq":2}\n{"seq":3}\n$`, "submit", "--lines")
	s.expect(0, `^1\t.*\tone\n2\t.*\ttwo words\n3\t.*\tthree\n$`, "tail")
	s.stdin = strings.Repeat("many\n", 9000)
	s.expect(0, `{"seq":9003}\n$`, "submit", "--lines")
}

func TestOtherPeoplesBytesStayText(t *testing.T) {
	app := log.App()
	app.Name = "unheard-of"
	s := newShell(t, 1, app)
	s.stdin = "\x1b[2J\n2\tforged\xff"
	s.expect(0, `^1\n$`, "--client", "eve\u202e", "submit")
	s.expect(0, `^1\t\S+\tinput\t`+regexp.QuoteMeta(`"eve\u202e"`+"\t"+`"\x1b[2J\n2\tforged\xff"`)+`\n$`, "tail")
}

func TestAdministerACluster(t *testing.T) {
	s := newShell(t, 3, log.App())
	s.eventually(0, `^{"index":\d+,"members":\[({"id":\d,"addr":"[^"]+","voter":true},?){3}\]}\n$`, "member", "list", "--json")
	s.eventually(0, `^2\t127`, "leader", "transfer", "2")
	s.eventually(0, `(?s)application log\n.*\n2 +\S+ +leader +true`, "status")
	s.expect(0, `^ID .*\n1 .* voter\n2 .* voter\n$`, "member", "remove", "3")
	s.expect(1, `node 33 is not a member`, "member", "remove", "33")
	s.expect(0, `\n3 .* (learner|voter)\n$`, "member", "add", "3", string(s.cluster.Hosts[2].Addr()))

	s.stdin = strings.Repeat(strings.Repeat("x", 1000)+"\n", 100)
	for range 4 {
		s.expect(0, `seq`, "submit", "--lines")
	}
	s.expect(1, `ends at seq 400, before seq 4000`, "trim", "--before", "4000")
	s.expect(0, `before seq 400`, "trim", "--before", "400")
	s.cluster.Hosts[2].Close()
	s.eventually(1, `trimmed: seq 1 has been trimmed`, "tail", "--from", "1", "--limit", "1")

	s.cluster.Hosts[1].Close()
	s.eventually(1, `(?s)unreachable.*no node is leading`, "status")
}

func TestBenchRunsAgainstEveryExample(t *testing.T) {
	for _, app := range []machine.App{counter.App(), log.App(), kv.App()} {
		s := newShell(t, 1, app)
		s.expect(0, `acks/s`, "bench", "--duration", "50ms", "--rate", "200", "--clients", "2")
		code, stdout, stderr := s.run("bench", "--duration", "50ms", "--inflight", "8", "--json")
		var result map[string]float64
		if err := json.Unmarshal([]byte(stdout), &result); err != nil || code != 0 {
			t.Fatalf("%s: exit %d, %v: %s", app.Name, code, err, stderr)
		}
		if failed, ok := result["errors"]; !ok || failed != 0 || result["acks_per_second"] <= 0 || result["p50_ms"] <= 0 || result["p99_ms"] < result["p50_ms"] {
			t.Errorf("%s: %s", app.Name, stdout)
		}
	}
}

func TestBadUsageExitsWithTwo(t *testing.T) {
	s := newShell(t, 1, counter.App())
	s.expect(2, `host:port`, "--addr", "localhost", "status")
	s.expect(2, `stdin is empty`, "submit")
	s.expect(2, `--atomic`, "submit", "--idempotency-key", "k", `{"delta":1}`, `{"delta":2}`)
	s.expect(2, `--sign`, "submit", "--sign", "no-such-file", `{"delta":1}`)
	s.expect(2, `ID is a number`, "member", "remove", "zero")
	s.expect(2, `host:port`, "member", "add", "4", "nowhere")
	s.expect(2, `before`, "trim")
	s.expect(2, `--size`, "bench", "--size", "-1")
}
