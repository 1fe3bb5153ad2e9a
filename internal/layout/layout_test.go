// Package layout_test enforces which of the module's packages may import which, and
// that the links in its Markdown files resolve.
package layout_test

import (
	"errors"
	"fmt"
	"go/build"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/sequencer/sequencer/"

// arrows says what of this module the packages under a path may import, beside one
// another. The longest path that fits applies. Test files may import anything.
var arrows = map[string][]string{
	"core/env":     {},
	"core/record":  {"internal/flat"},
	"core/machine": {"core/record"},
	"core":         {"transport/wire", "transport/peer", "internal"},
	"transport":    {"core/env", "core/record", "evidence", "internal"},
	"evidence":     {"core/record", "internal/flat"},
	"gateways":     {"core", "transport", "evidence", "internal"},
	"datadir":      {"core", "transport", "evidence", "internal"},
	"sim":          {"core/env", "internal/cli"},
	"realnet":      {"core/env", "core/record", "core/machine", "transport/api", "transport/wire", "internal"},
	"client":       {"core/env", "core/record", "transport", "evidence", "realnet", "internal"},

	"examples/counter": {"core/machine", "core/record"},
	"examples/shop":    {"core/env"},
	"examples/log":     {"core/machine", "core/record"},
	"examples/kv":      {"core/machine", "core/record", "internal/flat"},

	"examples/exchange":            {"core/machine", "core/record"},
	"examples/exchange/simulation": {"core/machine", "core/record", "examples/exchange", "scenarios"},
	"examples/exchange/cmd":        {"examples/exchange", "cmd/nodecmd", "scenarios", "sim/simcmd"},
	"examples/lock":                {"core/env"},
	"examples/lock/cmd":            {"core/env", "examples/lock", "realnet"},

	// One workload runs on simulated and on real processes.
	"scenarios/workload":  {"core", "transport", "examples", "sim/check", "sim/plan"},
	"scenarios/invariant": {"core", "transport", "evidence"},

	// These are for tests.
	"examples/shop/diagramtest":    {"core/env", "examples/shop", "sim/kit"},
	"realnet/harness":              {"core", "transport", "client", "realnet", "internal"},
	"gateways/internal/sourcetest": {"core", "transport", "sim"},
}

// barred says what the packages under a path must not link, even through others.
var barred = map[string][]string{
	"cmd/seqnode": {"sim", "scenarios", "testing"},
	"cmd/seqsim":  {"sim/kit", "sim/simtest", "go.uber.org/mock", "pgregory.net/rapid"},
	"cmd/seqctl":  {"sim", "scenarios", "testing"},
	"client":      {"sim", "scenarios", "testing", "core/node"},

	"examples/exchange/cmd/exchange-node": {"sim", "scenarios", "testing"},
}

const raft, raftImporter = "go.etcd.io/raft", "core/consensus"

// graph has each package's imports. Ours go without the module's path.
type graph map[string][]string

func under(pkg string, paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return pkg == path || strings.HasPrefix(pkg, path+"/") })
}

func (g graph) violations() (found []string) {
	for _, pkg := range slices.Sorted(maps.Keys(g)) {
		rule := ""
		for path := range arrows {
			if under(pkg, path) && len(path) > len(rule) {
				rule = path
			}
		}
		for _, imported := range g[pkg] {
			_, ours := g[imported]
			if ours && rule != "" && !under(imported, rule) && !under(imported, arrows[rule]...) || under(imported, raft) && pkg != raftImporter {
				found = append(found, fmt.Sprintf("%s imports %s", pkg, imported))
			}
		}
		for _, linked := range g.closure(pkg, nil) {
			if under(linked, barred[pkg]...) {
				found = append(found, fmt.Sprintf("%s links %s", pkg, linked))
			}
		}
	}
	return found
}

func (g graph) closure(pkg string, seen []string) []string {
	for _, imported := range g[pkg] {
		if !slices.Contains(seen, imported) {
			seen = g.closure(imported, append(seen, imported))
		}
	}
	return seen
}

func load(root string) (graph, error) {
	g := graph{}
	return g, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || path == "." {
			return err
		}
		dir := filepath.Join(root, path)
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil || entry.Name() == "testdata" || entry.Name()[0] == '.' {
			return fs.SkipDir
		}
		pkg, err := build.ImportDir(dir, 0)
		if _, empty := errors.AsType[*build.NoGoError](err); empty {
			return nil
		}
		g[path] = nil
		for _, imported := range pkg.Imports {
			g[path] = append(g[path], strings.TrimPrefix(imported, module))
		}
		return err
	})
}

func TestImportArrows(t *testing.T) {
	g, err := load("../..")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range slices.Concat(slices.Collect(maps.Keys(arrows)), slices.Collect(maps.Keys(barred))) {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(g)), func(pkg string) bool { return under(pkg, path) }) {
			t.Errorf("there is a rule for %s, and no such package", path)
		}
	}
	for _, violation := range g.violations() {
		t.Error(violation)
	}
}

func TestWrongArrowsAreFound(t *testing.T) {
	g := graph{
		"cmd/seqnode": {"cmd/nodecmd"}, "cmd/nodecmd": {"sim"},
		"sim": {"core/env", "core/wal"}, "core/wal": {"core/env", "os", raft + "/v3"}, "core/env": nil,
	}
	want := []string{"cmd/seqnode links sim", "core/wal imports " + raft + "/v3", "sim imports core/wal"}
	if got := g.violations(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
