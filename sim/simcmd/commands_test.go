package simcmd

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sequencer/sequencer/sim/internal/toy"
)

func expectInFile(t *testing.T, path string, texts ...string) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range texts {
		if !strings.Contains(string(content), text) {
			t.Errorf("%s lacks %q", path, text)
		}
	}
}

func TestPagesOfAnExplorationAndItsFailure(t *testing.T) {
	t.Chdir(t.TempDir())
	failure := toysimJSON(t, 1, "explore --runs 200 --fail-fast --out out")["failures"].([]any)[0].(map[string]any)
	page := failure["report"].(string)
	expectInFile(t, page, toy.Durable, "run --plan", "certain after")
	if err := os.Remove("out/index.html"); err != nil {
		t.Fatal(err)
	}
	toysim(t.Context(), t, 0, "report out")
	expectInFile(t, "out/index.html", `href="./`+filepath.Base(page), string(toy.Unreachable))

	if result := toysimJSON(t, 0, fmt.Sprint("report --out a/b.html --plan ", failure["plan"])); result["ok"] != false || result["report"] != "a/b.html" {
		t.Errorf("got %v", result)
	}
	expectInFile(t, "a/b.html", toy.Durable)
	toysim(t.Context(), t, 0, "report --seed 1 --faults none")
	expectInFile(t, "sim-out/report.html", "Every invariant held")
	for _, bad := range []string{"", "absent", "absent --serve", "out --seed 1", "--seed 1 --listen :8080"} {
		toysim(t.Context(), t, 2, "report "+bad)
	}
}

// The manual's examples are the test: each history is followed by its output.
func TestCheckPrintsWhatTheManualShows(t *testing.T) {
	manual, err := os.ReadFile("../../docs/checkers.md")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	examples := regexp.MustCompile("(?s)```json\n([^`]*)```\\s+```console\n\\$ seqsim (check [^\n]* (\\S+))\n([^`]*)```").FindAllStringSubmatch(string(manual), -1)
	if len(examples) == 0 {
		t.Fatal("the manual has no example")
	}
	for _, example := range examples {
		history, line, file, want := example[1], example[2], example[3], example[4]
		if err := os.WriteFile(file, []byte(history), 0o644); err != nil {
			t.Fatal(err)
		}
		if got, _ := toysim(t.Context(), t, 1, line+" --out page.html"); got != want {
			t.Errorf("%s:\n%s", line, got)
		}
		expectInFile(t, "page.html", "invalid")
		if _, log := toysim(t.Context(), t, 2, "check --workload set "+file); !strings.Contains(log, "line 1") {
			t.Errorf("as another workload: %s", log)
		}
	}
}

func TestCheckPassesOnlyWithEvidence(t *testing.T) {
	t.Chdir(t.TempDir())
	const read = `{"call":1,"return":2,"outcome":%q,"op":{"kind":"read","value":0}}`
	for history, code := range map[string]int{fmt.Sprintf(read, "ok"): 0, fmt.Sprintf(read, "unknown"): 1, "": 1} {
		if err := os.WriteFile("h", []byte(history), 0o644); err != nil {
			t.Fatal(err)
		}
		if result := toysimJSON(t, code, "check --workload Register h"); result["verdict"] != []string{"valid", "unknown"}[code] {
			t.Errorf("%q: %v", history, result)
		}
	}
}

func TestVetExitsWithItsFindings(t *testing.T) {
	t.Chdir("../vet/testdata")
	if out, _ := toysim(t.Context(), t, 1, "vet ./unrelated"); !strings.HasPrefix(out, "unrelated/unrelated.go:6:36: time.Now") {
		t.Error(out)
	}
}
