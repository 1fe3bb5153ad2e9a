package report

import (
	"fmt"
	"io"
	"maps"
	"math"
	"net/url"
	"path/filepath"
	"slices"
	"time"

	"github.com/sequencer/sequencer/sim/explore"
	"github.com/sequencer/sequencer/sim/internal/words"
)

// Exploration returns what writes the page of a summary. The page links to those
// of the failures, which it expects beside it.
func Exploration(s *explore.Summary) func(io.Writer) error {
	type failure struct {
		*explore.Failure
		Runs uint64
		Link string
	}
	page := struct {
		Title        string
		Runs, Failed uint64
		Facts        []Fact
		Failures     []failure
		Tables       []coverageTable
	}{Title: "Exploration of " + s.System, Runs: uint64(s.Runs), Failed: uint64(s.Failed), Facts: []Fact{
		{"first seed", fmt.Sprint(s.Campaign.Seed)},
		{"simulated", (time.Duration(s.SimSeconds) * time.Second).String()},
		{"took", fmt.Sprintf("%.1f s, %.1f s of CPU", s.WallSeconds, s.CPUSeconds)},
		{"events", words.Grouped(s.Events)},
		{"acknowledged", words.Grouped(s.OpsAcked)},
	}}
	if s.Shard.Count > 1 {
		page.Facts = append(page.Facts, Fact{"shard", fmt.Sprintf("%d/%d", s.Shard.Index, s.Shard.Count)})
	}
	for _, f := range s.Failures {
		link := ""
		if f.Report != "" {
			link = "./" + url.PathEscape(filepath.Base(f.Report))
		}
		page.Failures = append(page.Failures, failure{f, uint64(f.Count), link})
	}
	page.Tables = []coverageTable{coverage("Workloads", s.Workloads), coverage("Faults that took effect", s.Faults), coverage("Probes", s.Probes)}
	return func(w io.Writer) error { return render(w, "exploration.html", page) }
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

// coverage puts what was never reached first.
func coverage(title string, counts explore.Counts) coverageTable {
	t := coverageTable{Title: title}
	most := slices.Max(append(slices.Collect(maps.Values(counts)), 1))
	var never []coverageRow
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if n := counts[name]; n == 0 {
			never = append(never, coverageRow{Name: name})
		} else {
			t.Rows = append(t.Rows, coverageRow{name, n, int(100 * math.Log1p(float64(n)) / math.Log1p(float64(most)))})
		}
	}
	t.Reached, t.Rows = len(t.Rows), append(never, t.Rows...)
	return t
}
