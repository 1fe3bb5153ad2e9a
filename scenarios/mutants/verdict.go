package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
)

// A verdict is how the searches for one mutant went.
type verdict struct {
	name     string
	searches []search
}

const rowFormat = "%-28s %5s %7s %7s  %s"

func header() string { return fmt.Sprintf(rowFormat, "MUTANT", "FOUND", "RUNS", "CPU-S", "INVARIANTS") }

func (s search) missed() bool { return s.invariant == "" }

// median takes the greater of two middle values.
func median[T any](values []T, compare func(a, b T) int) T {
	return slices.SortedFunc(slices.Values(values), compare)[len(values)/2]
}

// byCost puts a miss after any find.
func byCost(a, b search) int {
	switch {
	case a.missed() == b.missed():
		return cmp.Compare(a.cpu, b.cpu)
	case a.missed():
		return 1
	}
	return -1
}

func (s search) cost() (runs, cpu string) {
	if runs, cpu = fmt.Sprint(s.runs), fmt.Sprintf("%.2f", s.cpu); s.missed() {
		return ">" + runs, ">" + cpu
	}
	return runs, cpu
}

func (v verdict) found() []search { return slices.DeleteFunc(slices.Clone(v.searches), search.missed) }

func (v verdict) String() string {
	var invariants []string
	for _, s := range v.found() {
		invariants = append(invariants, s.invariant)
	}
	slices.Sort(invariants)
	notes := cmp.Or(strings.Join(slices.Compact(invariants), ", "), "NOT FOUND")
	if s := v.searches[0].shrunk; s != nil {
		notes += fmt.Sprintf(" (shrunk to %d faults, %d operations in %.1f s)", s.After.Faults, s.After.Ops, s.cpu)
	}
	runs, cpu := median(v.searches, byCost).cost()
	return fmt.Sprintf(rowFormat, v.name, fmt.Sprintf("%d/%d", len(v.found()), len(v.searches)), runs, cpu, notes)
}

// summarize reports whether every search found its mutant.
func summarize(w io.Writer, verdicts []verdict) bool {
	var always int
	var medians []search
	var faults, ops []int
	var seconds []float64
	for _, v := range verdicts {
		if len(v.found()) == len(v.searches) {
			always++
		}
		medians = append(medians, median(v.searches, byCost))
		if s := v.searches[0].shrunk; s != nil {
			faults, ops, seconds = append(faults, s.After.Faults), append(ops, s.After.Ops), append(seconds, s.cpu)
		}
	}
	_, middle := median(medians, byCost).cost()
	_, worst := slices.MaxFunc(medians, byCost).cost()
	fmt.Fprintf(w, "\n%d of %d found from every starting seed. The median mutant takes %s CPU-seconds, the worst %s.\n", always, len(verdicts), middle, worst)
	if len(faults) > 0 {
		fmt.Fprintf(w, "The median shrunk plan has %d faults and %d operations, and takes %.1f CPU-seconds; the slowest takes %.1f.\n",
			median(faults, cmp.Compare), median(ops, cmp.Compare), median(seconds, cmp.Compare), slices.Max(seconds))
	}
	return always == len(verdicts)
}
