package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sequencer/sequencer/internal/load"
)

// printf adds to the report, and shows it as it grows.
func (b *bench) printf(format string, args ...any) {
	fmt.Printf(format, args...)
	fmt.Fprintf(&b.report, format, args...)
}

// table begins a section whose rows follow.
func (b *bench) table(title, explanation string, columns ...string) {
	b.printf("\n## %s\n\n%s\n\n", title, explanation)
	b.row(columns...)
	b.printf("%s|\n", strings.Repeat("|---", len(columns)))
}

func (b *bench) row(cells ...string) { b.printf("| %s |\n", strings.Join(cells, " | ")) }

// medianBy returns the middle item, or the lower of the two.
func medianBy[T any](items []T, key func(T) float64) T {
	sorted := slices.SortedFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(key(a), key(b)) })
	return sorted[(len(sorted)-1)/2]
}

func median(values []float64) float64 { return medianBy(values, func(v float64) float64 { return v }) }

// count rounds, and groups the digits.
func count(v float64) string {
	digits := strconv.FormatFloat(v, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// figure keeps about three digits.
func figure(v float64) string {
	switch {
	case v < 10:
		return fmt.Sprintf("%.2f", v)
	case v < 100:
		return fmt.Sprintf("%.1f", v)
	}
	return count(v)
}

const rateLegend = "Acknowledgements per second (p50 / p99 in ms)."

// rate shows a result as rateLegend says.
func rate(r load.Result) string {
	text := fmt.Sprintf("%s (%s / %s)", count(r.AcksPerSecond), figure(r.P50), figure(r.P99))
	if r.Errors > 0 {
		text += fmt.Sprintf(", **%d errors**: %.80s", r.Errors, r.FirstError)
	}
	return text
}

func sizeName(bytes int) string {
	switch {
	case bytes >= 1<<20:
		return fmt.Sprint(bytes>>20, " MiB")
	case bytes >= 1<<10:
		return fmt.Sprint(bytes>>10, " KiB")
	}
	return fmt.Sprint(bytes, " B")
}
