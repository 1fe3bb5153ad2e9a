package vet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/checker"
	"golang.org/x/tools/go/packages"
)

const (
	modulePath  = "github.com/sequencer/sequencer"
	envPath     = modulePath + "/core/env"
	machinePath = modulePath + "/core/machine"
	simPath     = modulePath + "/sim"
	realnetPath = modulePath + "/realnet"
)

// Report is the outcome of Check.
type Report struct {
	// Simulated packages were checked whole.
	Simulated []string `json:"simulated"`
	// Real packages were checked only for the state machines in them.
	Real     []string  `json:"real"`
	Findings []Finding `json:"findings"`
}

// A Finding is one source of non-determinism.
type Finding struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

func (f Finding) String() string {
	return fmt.Sprintf("%s:%d:%d: %s", f.File, f.Line, f.Column, f.Message)
}

// Check checks the simulated packages among those that the patterns match, as
// the go command reads them in dir, and what those import from the same module.
//
// A package is simulated if it imports core/env, core/machine or sim, or is
// named without a wildcard, or if a simulated package imports it. It is real if
// it is marked //sim:real or links realnet. If no match is either, all of them
// count as simulated.
func Check(ctx context.Context, dir string, patterns ...string) (Report, error) {
	config := &packages.Config{Context: ctx, Dir: dir, Mode: packages.NeedName | packages.NeedFiles | packages.NeedImports | packages.NeedDeps | packages.NeedModule}
	s := selection{simulated: map[string]bool{}, real: map[string]bool{}, linksRealnet: map[string]bool{}}
	named := slices.DeleteFunc(slices.Clone(patterns), func(p string) bool { return strings.Contains(p, "...") })
	if len(named) > 0 {
		matches, err := load(config, named)
		if err != nil {
			return Report{}, err
		}
		for _, p := range matches {
			s.add(p)
		}
	}
	if len(named) < len(patterns) {
		matches, err := load(config, patterns)
		if err != nil {
			return Report{}, err
		}
		s.recognise(matches)
	}

	report := Report{Simulated: slices.Sorted(maps.Keys(s.simulated)), Real: slices.Sorted(maps.Keys(s.real)), Findings: []Finding{}}
	config.Mode = packages.LoadSyntax | packages.NeedModule
	loaded, err := load(config, slices.Concat(report.Simulated, report.Real))
	if err != nil {
		return Report{}, err
	}
	for _, p := range loaded {
		analyzer := Analyzer
		if s.real[p.PkgPath] {
			analyzer = machineAnalyzer
		}
		graph, err := checker.Analyze([]*analysis.Analyzer{analyzer}, []*packages.Package{p}, nil)
		if err == nil {
			err = graph.Roots[0].Err
		}
		if err != nil {
			return Report{}, err
		}
		for _, d := range graph.Roots[0].Diagnostics {
			at := p.Fset.Position(d.Pos)
			report.Findings = append(report.Findings, Finding{at.Filename, at.Line, at.Column, d.Message})
		}
	}
	slices.SortFunc(report.Findings, func(a, b Finding) int {
		return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column)
	})
	return report, nil
}

func load(config *packages.Config, patterns []string) ([]*packages.Package, error) {
	loaded, err := packages.Load(config, patterns...)
	if err != nil {
		return nil, err
	}
	var problems []error
	for _, p := range loaded {
		if len(p.Errors) > 0 {
			problems = append(problems, fmt.Errorf("%s does not build: %w", p.ID, p.Errors[0]))
		}
	}
	loaded = slices.DeleteFunc(loaded, func(p *packages.Package) bool { return len(p.GoFiles) == 0 })
	if len(problems) == 0 && len(loaded) == 0 {
		return nil, fmt.Errorf("no Go packages match %s", strings.Join(patterns, " "))
	}
	return loaded, errors.Join(problems...)
}

// A selection sorts packages, by path, into those to check and how.
type selection struct {
	simulated, real map[string]bool
	linksRealnet    map[string]bool
}

func (s *selection) recognise(matches []*packages.Package) {
	for _, p := range matches {
		if p.Imports[envPath] != nil || p.Imports[machinePath] != nil || p.Imports[simPath] != nil {
			s.add(p)
		}
	}
	if len(s.simulated)+len(s.real) == 0 {
		for _, p := range matches {
			s.add(p)
		}
	}
}

func (s *selection) add(p *packages.Package) {
	if s.simulated[p.PkgPath] || s.real[p.PkgPath] {
		return
	}
	if s.links(p) || markedReal(headers(p)) {
		s.real[p.PkgPath] = true
		return
	}
	s.simulated[p.PkgPath] = true
	for _, imported := range p.Imports {
		if imported.Module != nil && imported.Module.Main {
			s.add(imported)
		}
	}
}

func (s *selection) links(p *packages.Package) bool {
	links, known := s.linksRealnet[p.PkgPath]
	if !known {
		links = strings.HasPrefix(p.PkgPath+"/", realnetPath+"/") || slices.ContainsFunc(slices.Collect(maps.Values(p.Imports)), s.links)
		s.linksRealnet[p.PkgPath] = links
	}
	return links
}

// headers parses a package's files as far as the package clause. One that does
// not parse is left for the full load to report.
func headers(p *packages.Package) (files []*ast.File) {
	for _, name := range p.GoFiles {
		if file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.PackageClauseOnly|parser.ParseComments); err == nil {
			files = append(files, file)
		}
	}
	return files
}
