package simcmd

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sequencer/sequencer/sim/internal/toy"
)

func TestShrunkFailureIsExported(t *testing.T) {
	t.Chdir(t.TempDir())
	failure := toysimJSON(t, 1, "explore --runs 200 --fail-fast")["failures"].([]any)[0].(map[string]any)
	export := fmt.Sprint("diagram export --plan ", failure["plan"])
	toysim(t.Context(), t, 0, export+" --out a.mmd")
	expectInFile(t, "a.mmd", "sequenceDiagram\n", "->>", "fault: ", "failure: "+toy.Durable)
	if out, _ := toysim(t.Context(), t, 0, export+" --steps -2"); !strings.HasPrefix(out, "@startuml\n") || strings.Contains(out, "failure") {
		t.Error(out)
	}
	for _, bad := range []string{" --format svg", " --process nobody", " --limit -1"} {
		toysim(t.Context(), t, 2, export+bad)
	}
}

func TestDriftWarnsInValidateAndStopsGenerate(t *testing.T) {
	dir := t.TempDir()
	file, generated := filepath.Join(dir, "a.puml"), filepath.Join(dir, "out")
	run := func(code int, text, command, want string) {
		t.Helper()
		if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		if out, _ := toysim(t.Context(), t, code, "diagram "+command+" --package ../../examples/shop "+file); !strings.Contains(out, want) {
			t.Errorf("%s says %q, want %q", command, out, want)
		}
	}
	const drift = "Shop has no method Ordr; the nearest is Order"
	run(0, "C -> Shop : Ordr(1)", "validate", file+":1: warning: "+drift)
	run(1, "C -> Shop : Ordr(1)", "generate --out "+generated, file+":1: error: "+drift)
	run(1, "loop", "validate", file+":1: error: loop is not supported")
	if _, err := os.Stat(generated); err == nil {
		t.Error("files were written in spite of drift")
	}
	run(0, "C -> Shop : Order(1)", "generate --no-sequence-tests --out "+generated, "shop_fixture.go")
	if files, _ := os.ReadDir(generated); len(files) != 1 {
		t.Errorf("it wrote %v", files)
	}
}
