//go:build unix

// Package tutorials_test follows the tutorials as a reader would, each in a module
// of its own outside the checkout.
package tutorials_test

import (
	"go/format"
	"os"
	"path/filepath"
	"strings"
	"testing"

	// The pages use these. So they are downloaded and compiled before the pages
	// are followed offline, and a change in them runs these tests again.
	_ "github.com/sequencer/sequencer/cmd/nodecmd"
	_ "github.com/sequencer/sequencer/scenarios"
	_ "github.com/sequencer/sequencer/sim/simtest"
)

const (
	checkout   = "../../.."
	modulePath = "github.com/sequencer/sequencer"
)

func TestStateMachine(t *testing.T) {
	t.Parallel()
	r := follow(t, "tutorial-state-machine.md", "example.com/seats")
	expectShort(t, r, "seats_test.go")
}

func TestOwnSystem(t *testing.T) {
	t.Parallel()
	r := follow(t, "tutorial-own-system.md", "example.com/lock")
	expectShort(t, r, "lock_test.go")

	for _, name := range []string{"server.go", "client.go", "lock_test.go", "plans_test.go", "testdata/restart.plan", "cmd/lock/main.go"} {
		written := []byte(strings.ReplaceAll(r.read(name), "example.com/lock", modulePath+"/examples/lock"))
		if formatted, err := format.Source(written); err == nil { // it sorts the imports of Go files
			written = formatted
		}
		if string(written) != readFile(t, checkout, "examples/lock", name) {
			t.Errorf("the tutorial does not end with examples/lock/%s", name)
		}
	}
	reports, _ := filepath.Glob(filepath.Join(r.dir, "sim-out/TestLock/*.html"))
	if len(reports) != 1 || !strings.Contains(readFile(t, reports[0]), "alice and bob both hold the lock") {
		t.Errorf("want a report of the bug, got %q", reports)
	}
}

func expectShort(t *testing.T, r *reader, name string) {
	t.Helper()
	if lines := strings.Count(r.read(name), "\n"); lines >= 40 {
		t.Errorf("%s has %d lines, and a first test should have under 40", name, lines)
	}
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestOutputMustMatch(t *testing.T) {
	const output = "one\n    two and more\nthree\n"
	for want, matches := range map[string]bool{
		"one\ntwo ... more": true,
		"one\n...\nthree":   true,
		"two":               false,
		"three\none":        false,
		"four ...":          false,
	} {
		if got := pattern(want).MatchString(output); got != matches {
			t.Errorf("%q: matched is %v", want, got)
		}
	}
}
