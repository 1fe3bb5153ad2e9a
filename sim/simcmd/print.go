package simcmd

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/explore"
	"github.com/sequencer/sequencer/sim/internal/words"
)

// printSummary ends with the verdict, where a terminal shows it.
func printSummary(w io.Writer, s *explore.Summary) {
	printCounts(w, "Runs of each workload", s.Workloads)
	printCounts(w, "Faults that took effect", s.Faults)
	printCounts(w, "Probes reached", s.Probes)
	if never := append(s.Faults.Never(), s.Probes.Never()...); len(never) > 0 {
		fmt.Fprintf(w, "Never reached (%d)\n  %s\n\n", len(never), strings.Join(never, "\n  "))
	} else {
		fmt.Fprint(w, "Never reached: none\n\n")
	}
	for _, f := range s.Failures {
		printFailure(w, &f.Failure)
		fmt.Fprintf(w, "  in %s, first with seed %d\n", plural(f.Count, "run"), f.Seed)
		if f.Shrunk && strings.Count(f.PlanText, "\n") <= 40 {
			fmt.Fprintf(w, "\n%s\n\n", indent(f.PlanText, "    "))
		}
		fmt.Fprintf(w, "  replay: %s\n", f.Replay)
		if f.Report != "" {
			fmt.Fprintf(w, "  report: %s\n", f.Report)
		}
		if f.Shrunk {
			fmt.Fprintf(w, "  before shrinking: %s\n", seedCommand(s, f))
		}
		fmt.Fprintln(w)
	}
	if s.Runs > 0 {
		runs, simulated := float64(s.Runs), time.Duration(s.SimSeconds)*time.Second
		fmt.Fprintf(w, "%v simulated in %.1f s (%.1f s of CPU): %s events, %s acknowledged operations\n",
			simulated, s.WallSeconds, s.CPUSeconds, words.Grouped(s.Events), words.Grouped(s.OpsAcked))
		fmt.Fprintf(w, "The average run: %.1f simulated seconds, %s events, %.0f acknowledged operations\n",
			s.SimSeconds/runs, words.Grouped(s.Events/uint64(s.Runs)), float64(s.OpsAcked)/runs)
	}
	runs := plural(s.Runs, "run")
	if s.Runs < s.Planned() && s.Campaign.Runs != endless {
		runs += " of " + words.Grouped(uint64(s.Planned()))
	}
	if s.Failed == 0 {
		fmt.Fprintf(w, "%s, no failures\n", runs)
	} else {
		fmt.Fprintf(w, "%s, %s failed in %s\n", runs, words.Grouped(uint64(s.Failed)), plural(len(s.Failures), "way"))
	}
}

func printFailure(w io.Writer, f *sim.Failure) {
	fmt.Fprintf(w, "FAILED %s\n%s\n", f.Kind(), indent(f.Message, "  "))
	if f.Step > 0 {
		fmt.Fprintf(w, "  at %s\n", f.Where())
	}
	if f.Stack != "" {
		fmt.Fprintln(w, indent(f.Stack, "    "))
	}
}

func printCounts(w io.Writer, title string, counts explore.Counts) {
	if len(counts) == 0 {
		return
	}
	const lineWidth = 100
	names := slices.Sorted(maps.Keys(counts))
	nameWidth, countWidth := 0, 0
	for name, n := range counts {
		nameWidth, countWidth = max(nameWidth, len(name)), max(countWidth, len(words.Grouped(n)))
	}
	columns := max(1, lineWidth/(nameWidth+countWidth+4))
	rows := (len(names) + columns - 1) / columns
	fmt.Fprintln(w, title)
	for row := range rows {
		line := ""
		for i := row; i < len(names); i += rows {
			line += fmt.Sprintf("  %*s %-*s ", countWidth, words.Grouped(counts[names[i]]), nameWidth, names[i])
		}
		fmt.Fprintln(w, strings.TrimRight(line, " "))
	}
	fmt.Fprintln(w)
}

func indent(text, prefix string) string {
	return prefix + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n"+prefix)
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return words.Grouped(uint64(n)) + " " + noun
}
