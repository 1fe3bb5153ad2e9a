package main

import (
	"go/ast"
	"go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

// checker type-checks edited packages, which takes a fraction of a build's time.
type checker struct {
	files   *token.FileSet
	module  string
	built   types.Importer
	sources map[string]string
	edited  map[string]*types.Package
}

func newChecker(t *testing.T) *checker {
	listing, err := exec.Command("go", "list", "-deps", "-export", "-f", "{{.ImportPath}}={{.Export}}", "..").Output()
	if err != nil {
		t.Fatal(err)
	}
	c, exports := &checker{files: token.NewFileSet()}, map[string]string{}
	for line := range strings.Lines(string(listing)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "=")
		exports[path], c.module = file, strings.TrimSuffix(path, "scenarios") // which comes last
	}
	c.built = importer.ForCompiler(c.files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	return c
}

func (c *checker) Import(path string) (*types.Package, error) {
	if pkg := c.edited[path]; pkg != nil {
		return pkg, nil
	}
	return c.built.Import(path)
}

// check takes the packages in the order of their first edits.
func (c *checker) check(m mutant) (err error) {
	if c.sources, err = m.sources(root); err != nil {
		return err
	}
	c.edited = map[string]*types.Package{}
	for _, e := range m.edits {
		dir := filepath.Dir(e.path)
		if path := c.module + filepath.ToSlash(dir); c.edited[path] == nil {
			if c.edited[path], err = c.checkPackage(path, filepath.Join(root, dir)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *checker) checkPackage(path, dir string) (*types.Package, error) {
	pkg, err := build.ImportDir(dir, 0)
	if err != nil {
		return nil, err
	}
	files := make([]*ast.File, len(pkg.GoFiles))
	for i, name := range pkg.GoFiles {
		var source any
		if text, edited := c.sources[filepath.Join(dir, name)]; edited {
			source = text
		}
		if files[i], err = parser.ParseFile(c.files, filepath.Join(dir, name), source, 0); err != nil {
			return nil, err
		}
	}
	return (&types.Config{Importer: c}).Check(path, c.files, files, nil)
}

func TestEveryMutantAppliesAndCompiles(t *testing.T) {
	c := newChecker(t)
	for _, dir := range []string{"bugs", "more"} {
		mutants, err := load(dir, nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range mutants {
			if err := c.check(m); err != nil {
				t.Errorf("%s/%s: %v", dir, m.name, err)
			}
		}
	}
	broken := mutant{edits: []edit{{path: "core/wal/wal.go", old: []string{"package wal"}, new: []string{"package wal", `import "os"`}}}}
	if c.check(broken) == nil {
		t.Error("an unused import passed")
	}
}

func TestEdits(t *testing.T) {
	const source = "a\n\tb  c\nd\na\n"
	for text, want := range map[string]string{
		"about\n@ f\n-b c\n+x\n d\n":            "a\nx\nd\na\n",
		"\ufeff@ f\r\n\r\n-a\r\n-b c\r\n-d\r\n": "a\n",
		"@ f\n-a\n":                             "2 times",
		"@ f\n-e\n":                             "0 times",
		"@ f\n+e\n":                             "no old line",
		"@ f\ne\n":                              "line 2",
		"about\n":                               "no edit",
	} {
		m, err := parse("test", text)
		var got string
		if err == nil {
			got, err = m.edits[0].apply(source)
		}
		if err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %q and %v, want %q", text, got, err, want)
		}
	}
}

func TestAMissCountsAsTheSlowestSearch(t *testing.T) {
	v := verdict{name: "bug", searches: []search{{runs: 100, cpu: 1}, {invariant: "a", runs: 7, cpu: 3}, {invariant: "a", runs: 5, cpu: 2}}}
	if got, want := strings.Fields(v.String()), []string{"bug", "2/3", "7", "3.00", "a"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if v.searches[1].invariant = ""; !strings.Contains(v.String(), ">") {
		t.Errorf("the median is a miss, but the row is %q", v)
	}
}
