package live

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sequencer/sequencer/sim/report"
)

// The files of a run, beside a log for each process.
const (
	historyFile = "history.jsonl"
	resultsFile = "results.json"
	summaryFile = "summary.txt"
	pageFile    = "index.html"
	latestLink  = "latest" // in the store
)

// newRunDir makes a run's directory, and points the store's link at it.
func newRunDir(config Config) (string, error) {
	if err := os.MkdirAll(config.Store, 0o755); err != nil {
		return "", err
	}
	link := filepath.Join(config.Store, latestLink)
	if info, err := os.Lstat(link); err == nil && info.Mode().Type() != fs.ModeSymlink {
		return "", fmt.Errorf("%s is in the way of the link to the latest run", link)
	}
	name := time.Now().UTC().Format("20060102T150405.000Z-") + config.Workload.Name
	dir := filepath.Join(config.Store, name)
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	fresh := filepath.Join(dir, latestLink)
	if err := os.Symlink(name, fresh); err != nil {
		return "", err
	}
	return dir, os.Rename(fresh, link)
}

func (s *session) save() error {
	r := &s.result
	page := report.Live{
		Title: r.Workload, Facts: r.facts(), Command: s.Command, Result: r.Result, Ops: s.clients.run.Spans(), Faults: s.bands,
		Files: []string{historyFile, resultsFile},
	}
	for _, server := range s.cluster.servers {
		page.Files = append(page.Files, filepath.Base(server.LogPath))
	}
	in := func(name string) string { return filepath.Join(r.Dir, name) }
	return errors.Join(
		report.WriteFile(in(historyFile), s.clients.run.Write),
		report.WriteFile(in(pageFile), page.Write),
		report.WriteFile(in(resultsFile), func(w io.Writer) error { return json.NewEncoder(w).Encode(r) }),
		os.WriteFile(in(summaryFile), []byte(r.String()), 0o644))
}

func (r *Result) facts() []report.Fact {
	faults := []string{}
	for _, kind := range slices.Sorted(maps.Keys(r.Faults)) {
		faults = append(faults, fmt.Sprintf("%d %s", r.Faults[kind], kind))
	}
	facts := []report.Fact{
		{Name: "acknowledged", Value: fmt.Sprint(r.OpsAcked)},
		{Name: "faults", Value: cmp.Or(strings.Join(faults, ", "), "none")},
		{Name: "snapshots installed", Value: fmt.Sprint(r.SnapshotsInstalled)},
	}
	if r.Set != nil {
		facts = append(facts, report.Fact{Name: "elements", Value: r.Set.String()})
	}
	return facts
}

// String sums the run up in a few lines.
func (r *Result) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s\n", r.Workload, r.Verdict)
	for _, fact := range append(r.facts(), report.Fact{Name: "page", Value: filepath.Join(r.Dir, pageFile)}) {
		fmt.Fprintf(&b, "  %-20s %s\n", fact.Name, fact.Value)
	}
	for _, anomaly := range r.Anomalies {
		fmt.Fprintln(&b, anomaly.Error())
	}
	return b.String()
}
