package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A mutant is a bug to plant. Its file has a description and then edits, each of
// which is "@ path" and lines marked as in a diff. There are no line numbers: the
// old lines must occur exactly once in that file, whatever their spacing.
type mutant struct {
	name  string
	edits []edit
}

type edit struct {
	path     string
	old, new []string
}

const suffix = ".txt"

// load reads the named mutants of a directory, or without names all of them.
func load(dir string, names []string) ([]mutant, error) {
	if len(names) == 0 {
		files, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if name, ok := strings.CutSuffix(file.Name(), suffix); ok {
				names = append(names, name)
			}
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s holds no %s file", dir, suffix)
	}
	mutants := make([]mutant, len(names))
	for i, name := range names {
		text, err := os.ReadFile(filepath.Join(dir, name+suffix))
		if err == nil {
			mutants[i], err = parse(name, string(text))
		}
		if err != nil {
			return nil, fmt.Errorf("mutant %s: %w", name, err)
		}
	}
	return mutants, nil
}

func parse(name, text string) (mutant, error) {
	m := mutant{name: name}
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		if path, ok := strings.CutPrefix(line, "@ "); ok {
			m.edits = append(m.edits, edit{path: strings.TrimSpace(path)})
			continue
		}
		if len(m.edits) == 0 || strings.TrimSpace(line) == "" {
			continue
		}
		switch e, rest := &m.edits[len(m.edits)-1], line[1:]; line[0] {
		case ' ':
			e.old, e.new = append(e.old, rest), append(e.new, rest)
		case '-':
			e.old = append(e.old, rest)
		case '+':
			e.new = append(e.new, rest)
		default:
			return m, fmt.Errorf("line %d starts with none of space, -, + and @", i+1)
		}
	}
	if len(m.edits) == 0 {
		return m, errors.New(`it has no edit; one starts with "@ path"`)
	}
	return m, nil
}

func (e edit) apply(source string) (string, error) {
	if len(e.old) == 0 {
		return "", fmt.Errorf("an edit of %s has no old line to say where it goes", e.path)
	}
	same := func(a, b string) bool { return slices.Equal(strings.Fields(a), strings.Fields(b)) }
	lines := strings.Split(source, "\n")
	var places []int
	for i := 0; i+len(e.old) <= len(lines); i++ {
		if slices.EqualFunc(lines[i:i+len(e.old)], e.old, same) {
			places = append(places, i)
		}
	}
	if len(places) != 1 {
		return "", fmt.Errorf("%s has these lines %d times, not once:\n%s", e.path, len(places), strings.Join(e.old, "\n"))
	}
	return strings.Join(slices.Replace(lines, places[0], places[0]+len(e.old), e.new...), "\n"), nil
}

// sources returns the files that the mutant changes, by their paths under root.
func (m mutant) sources(root string) (map[string]string, error) {
	sources := map[string]string{}
	for _, e := range m.edits {
		path := filepath.Join(root, e.path)
		if _, read := sources[path]; !read {
			text, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			sources[path] = string(text)
		}
		var err error
		if sources[path], err = e.apply(sources[path]); err != nil {
			return nil, err
		}
	}
	return sources, nil
}

// writeOverlay puts the changed files in dir, and returns the file for go build -overlay.
func (m mutant) writeOverlay(root, dir string) (string, error) {
	sources, err := m.sources(root)
	if err != nil {
		return "", err
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, source := range sources {
		changed := filepath.Join(dir, fmt.Sprint(len(overlay.Replace), ".go"))
		if err := os.WriteFile(changed, []byte(source), 0o600); err != nil {
			return "", err
		}
		overlay.Replace[path] = changed
	}
	text, _ := json.Marshal(overlay) // strings cannot fail
	file := filepath.Join(dir, "overlay.json")
	return file, os.WriteFile(file, text, 0o600)
}
