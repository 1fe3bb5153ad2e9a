package dircmd

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/examples/log"
	"github.com/sequencer/sequencer/internal/cli"
)

const fixture = "../../../datadir/testdata/v1"

// expect runs a command, and matches its stdout followed by its stderr.
func expect(t *testing.T, app machine.App, wantCode int, pattern string, args ...string) {
	t.Helper()
	var out, errs strings.Builder
	root := &cobra.Command{Use: "seqnode"}
	root.AddCommand(Replay([]machine.App{app}), Dump(), Restore(root.Name(), []machine.App{app}))
	root.SetOut(&out)
	root.SetErr(&errs)
	if code := cli.Run(t.Context(), root, args); code != wantCode || !regexp.MustCompile(pattern).MatchString(out.String()+errs.String()) {
		t.Errorf("%q: want exit %d and %s, got exit %d\nstdout: %s\nstderr: %s", args, wantCode, pattern, code, &out, &errs)
	}
}

func TestReplayAndDump(t *testing.T) {
	app, out := counter.App(), filepath.Join(t.TempDir(), "out")
	records, err := os.ReadFile(fixture + "/records.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	expect(t, app, 0, `^replayed seqs 1 to 30 of counter: identical\n$`, "replay", "--dir", fixture+"/backup", "--out", out)
	expect(t, app, 0, "^"+regexp.QuoteMeta(string(records))+"$", "dump", "--dir", out, "--json")
	expect(t, app, 0, `^{"ok":true,.*"last":29,`, "replay", "--dir", fixture+"/node", "--json")
	expect(t, app, 0, `^7\t\S+\tinput\tanonymous\t{"delta":1}\t{"seq":7,"total":7}\n$`, "dump", "--dir", fixture+"/node", "--from", "7", "--limit", "1")
	expect(t, app, 1, `no data directory or backup`, "dump", "--dir", fixture)
	expect(t, app, 1, `not empty`, "replay", "--dir", out, "--out", out)
	expect(t, app, 2, `no application "kv"`, "replay", "--dir", out, "--app", "kv")
}

func TestReplayShowsBothRecords(t *testing.T) {
	app := log.App()
	app.Name = "counter"
	expect(t, app, 1, `^the replay diverges at seq 1: .*\njournal: 1\t.*"total":1}\nreplay:  1\t.*\n$`, "replay", "--dir", fixture+"/node")
	expect(t, app, 1, `^{"ok":false,.*"diverges_at":1,`, "replay", "--dir", fixture+"/node", "--json")
}

func TestDamageIsNamedWithTheWayOn(t *testing.T) {
	app, dir := counter.App(), t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(fixture+"/node")); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(filepath.Join(dir, "journal", "00000000000000000001.seg"), 300); err != nil {
		t.Fatal(err)
	}
	expect(t, app, 1, `^(\d\t.*\n){3}seqnode: journal is damaged: seq 4 `, "dump", "--dir", dir)
	expect(t, app, 1, `add --after 26\n.*add --through 3\n`, "restore", "--from", dir, "--dir", t.TempDir(), "--cluster", "new")
	expect(t, app, 0, `^restored seqs 1 to 3 `, "restore", "--from", dir, "--dir", t.TempDir(), "--cluster", "new", "--through", "3")
	expect(t, app, 0, `^restored seqs 27 to 30 `, "restore", "--from", dir, "--dir", t.TempDir(), "--cluster", "new", "--after", "26")
	expect(t, app, 1, `after seq 26 are needed`, "restore", "--from", dir, "--dir", t.TempDir(), "--cluster", "new", "--after", "27")
}
