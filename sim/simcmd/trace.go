package simcmd

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/internal/words"
)

// traceFlags pick the lines of a trace. Each of them turns tracing on.
type traceFlags struct {
	on          bool
	processes   []string
	kinds       []string
	first, last int
}

func (t *traceFlags) add(cmd *cobra.Command) {
	t.last = math.MaxInt
	cmd.Flags().BoolVar(&t.on, "trace", false, "print every step (to stderr with --json)")
	addFlag(cmd, "trace-process", "list", "trace only these processes", func(text string) error {
		t.on, t.processes = true, append(t.processes, commaList(text)...)
		return nil
	})
	var kinds []string
	for _, k := range sim.Kinds() {
		kinds = append(kinds, string(k))
	}
	addFlag(cmd, "trace-kind", "list", "trace only these kinds of event, such as message,sync,log,fault", func(text string) error {
		t.on, t.kinds = true, append(t.kinds, commaList(strings.ToLower(text))...)
		return allKnown("kind", t.kinds, kinds)
	}, kinds...)
	addFlag(cmd, "trace-steps", "range", "trace only the steps FIRST-LAST; either may be left out", t.setSteps)
}

func (t *traceFlags) setSteps(text string) (err error) {
	t.on = true
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	if first != "" {
		t.first, err = words.Int(first, 0, math.MaxInt)
	}
	if last != "" && err == nil {
		t.last, err = words.Int(last, t.first, math.MaxInt)
	}
	return err
}

func allKnown(what string, names, known []string) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return cli.Usagef("unknown %s %q; choose from %s", what, name, strings.Join(known, ", "))
		}
	}
	return nil
}

// checkNames can only follow the run, in which the processes come to be.
func (t *traceFlags) checkNames(w *sim.World) error {
	var known []string
	for _, p := range w.Processes() {
		known = append(known, p.Name())
	}
	return allKnown("process", t.processes, known)
}

func (t *traceFlags) hasStep(step uint64) bool {
	return step >= uint64(t.first) && step <= uint64(t.last)
}

func (t *traceFlags) sink(w io.Writer) func(sim.Event) {
	return func(e sim.Event) {
		if t.hasStep(e.Step) &&
			(t.processes == nil || slices.Contains(t.processes, e.Process)) &&
			(t.kinds == nil || slices.Contains(t.kinds, string(e.Kind))) {
			fmt.Fprintln(w, e)
		}
	}
}
