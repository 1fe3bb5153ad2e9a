package report

import (
	"io"
	"maps"
	"math"
	"slices"
)

// An Exploration is the page of many runs.
type Exploration struct {
	Title        string
	Runs, Failed uint64
	Facts        []Fact
	Failures     []Failure
	Coverage     []Coverage
}

// A Failure is the runs that failed in one way.
type Failure struct {
	Invariant, Message string
	Runs               uint64
	Replay             string // a command
	Plan               string
	Report             string // the relative URL of its own page, if it has one
}

// Coverage counts how often each of a family of things, such as the kinds of
// fault, was reached. Zeros stand out.
type Coverage struct {
	Title  string
	Counts map[string]uint64
}

type coverageRow struct {
	Name  string
	Count uint64
	Width int // of its bar, in percent, on a logarithmic scale
}

type coverageTable struct {
	Title   string
	Reached int
	Rows    []coverageRow
}

func (c Coverage) table() coverageTable {
	t := coverageTable{Title: c.Title}
	most := slices.Max(append(slices.Collect(maps.Values(c.Counts)), 1))
	var never []coverageRow
	for _, name := range slices.Sorted(maps.Keys(c.Counts)) {
		if n := c.Counts[name]; n == 0 {
			never = append(never, coverageRow{Name: name})
		} else {
			t.Rows = append(t.Rows, coverageRow{name, n, int(100 * math.Log1p(float64(n)) / math.Log1p(float64(most)))})
		}
	}
	t.Reached, t.Rows = len(t.Rows), append(never, t.Rows...)
	return t
}

// Write writes the page.
func (e *Exploration) Write(w io.Writer) error {
	page := struct {
		*Exploration
		Tables []coverageTable
	}{Exploration: e}
	for _, c := range e.Coverage {
		if len(c.Counts) > 0 {
			page.Tables = append(page.Tables, c.table())
		}
	}
	return render(w, "exploration.html", page)
}
