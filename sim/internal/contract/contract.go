// Package contract checks sequence diagrams against Go types, and turns them into
// fixtures and tests for package kit. Of this module it imports only packages of
// sim/internal.
//
//sim:real it is a code generator
package contract

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequencer/sequencer/sim/internal/puml"
)

// Options say which diagrams to read, and what to make of them.
type Options struct {
	// Paths are files, and directories to search.
	Paths []string
	// Package is the components' directory. By default it is, for each diagram,
	// the nearest one at or above it that has Go files.
	Package string
	// Out is where generated files go. By default it is DefaultOut in Package.
	Out          string
	FixturesOnly bool
}

// DefaultOut is the name of the generated package.
const DefaultOut = "diagramtest"

// A Problem is something wrong with a diagram.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
	// Drift says that the diagram is well formed, and does not fit the Go types.
	Drift bool `json:"drift"`
}

// A Result is what came of reading diagrams.
type Result struct {
	Diagrams int       `json:"diagrams"`
	Problems []Problem `json:"problems"`

	outputs []*output
}

// Check reads the diagrams and their packages. It changes no file.
func Check(ctx context.Context, o Options) (*Result, error) {
	files, err := find(o.Paths)
	if err != nil {
		return nil, err
	}
	parsed, faults, included := map[string][]puml.Diagram{}, map[string]error{}, map[string]bool{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		parsed[file], faults[file] = puml.Parse(text, func(name string) ([]byte, error) {
			name = filepath.Join(filepath.Dir(file), name)
			included[name] = included[name] || name != file
			return os.ReadFile(name)
		})
	}
	r := &Result{Problems: []Problem{}}
	for _, file := range files {
		diagrams, err := parsed[file], faults[file]
		if included[file] && err == nil { // it is a part of others
			continue
		}
		if fault, ok := errors.AsType[*puml.Error](err); ok {
			r.Problems = append(r.Problems, Problem{File: file, Line: fault.Line, Message: fault.Reason})
			continue
		}
		out, err := r.outputFor(ctx, o, cmp.Or(o.Package, packageAbove(file)))
		if err != nil {
			return nil, err
		}
		for i, d := range diagrams {
			r.Diagrams++
			b := bind(out.pkg, file, d)
			if r.Problems = append(r.Problems, b.problems...); len(b.problems) == 0 {
				if err := out.add(b, i, o.FixturesOnly); err != nil {
					r.Problems = append(r.Problems, Problem{File: file, Line: d.Line, Message: err.Error()})
				}
			}
		}
	}
	return r, nil
}

func (r *Result) outputFor(ctx context.Context, o Options, dir string) (*output, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(r.outputs, func(out *output) bool { return out.pkg.dir == dir }); i >= 0 {
		return r.outputs[i], nil
	}
	to, err := filepath.Abs(cmp.Or(o.Out, filepath.Join(dir, DefaultOut)))
	switch {
	case err != nil:
		return nil, err
	case to == dir:
		return nil, fmt.Errorf("generated files need a directory apart from the package's own, %s", dir)
	case o.Out != "" && len(r.outputs) > 0:
		return nil, fmt.Errorf("one directory cannot take the files of both %s and %s", r.outputs[0].pkg.dir, dir)
	}
	pkg, err := load(ctx, dir)
	if err != nil {
		return nil, err
	}
	out := &output{pkg: pkg, dir: to, files: map[string]generated{}}
	r.outputs = append(r.outputs, out)
	return out, nil
}

func find(paths []string) (files []string, err error) {
	for _, root := range paths {
		root = filepath.Clean(strings.TrimSuffix(root, "..."))
		if info, err := os.Stat(root); err != nil {
			return nil, err
		} else if !info.IsDir() {
			files = append(files, root)
			continue
		}
		err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || path == "." {
				return err
			}
			switch name := strings.ToLower(entry.Name()); {
			case entry.IsDir() && (name[0] == '.' || slices.Contains([]string{"vendor", "testdata", "sim-out"}, name)):
				return fs.SkipDir
			case !entry.IsDir() && name[0] != '.' && slices.Contains([]string{".puml", ".suml"}, filepath.Ext(name)):
				files = append(files, filepath.Join(root, path))
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", root, err)
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("there is no .puml or .suml file in %s", strings.Join(paths, ", "))
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

// packageAbove falls back on the working directory, where go generate runs.
func packageAbove(file string) string {
	dir, _ := filepath.Abs(file) // it fails only without a working directory
	for filepath.Dir(dir) != dir {
		dir = filepath.Dir(dir)
		entries, _ := os.ReadDir(dir)
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return filepath.Ext(e.Name()) == ".go" }) {
			return dir
		}
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "go.mod" }) {
			break
		}
	}
	return "."
}
