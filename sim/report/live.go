package report

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sequencer/sequencer/sim/check"
)

// Live is the page of a history that was not simulated.
type Live struct {
	Title   string
	Facts   []Fact
	Command string
	Result  check.Result
	Ops     []check.Span
	Faults  []Band
	Files   []string // relative URLs of what else the run left
}

// A Band is a time in which a fault was in force.
type Band struct {
	From, To time.Duration
	Name     string // short
	Text     string
}

// Write writes the page.
func (l *Live) Write(w io.Writer) error {
	shown, err := evidenceOf(&l.Result)
	if err != nil {
		return err
	}
	return render(w, "live.html", struct {
		*Live
		Evidence evidence
		Plot     plot
	}{l, shown, l.plot()})
}

// The plot's area, in the units of its viewBox.
const plotLeft, plotRight, plotTop, plotBottom = 60, 1390, 26, 350

// A plot is latency, on a logarithmic scale, against the time of the call.
type plot struct {
	Times, Latencies []tick
	Bands            []plotBand
	Series           []series
}

type tick struct {
	At    int
	Label string
}

type plotBand struct {
	Band
	X, Width int
}

type series struct {
	Name, Colour, Path string
	Count              uint64
}

func (l *Live) plot() (p plot) {
	// Something that was observed, or never ended, has no latency.
	ops := slices.DeleteFunc(slices.Clone(l.Ops), func(op check.Span) bool { return op.Return <= op.Call })
	if len(ops) == 0 {
		return p
	}
	start, end, low, high := ops[0].Call, ops[0].Return, math.Inf(1), math.Inf(-1)
	decades := func(op check.Span) float64 { return math.Log10(float64(op.Return - op.Call)) }
	for _, op := range ops {
		start, end = min(start, op.Call), max(end, op.Return)
		low, high = min(low, math.Floor(decades(op))), max(high, math.Floor(decades(op))+1)
	}
	x := func(t time.Duration) int {
		return plotLeft + int(float64(min(max(t, start), end)-start)/float64(end-start)*(plotRight-plotLeft))
	}
	y := func(decade float64) int { return plotBottom - int((decade-low)/(high-low)*(plotBottom-plotTop)) }

	for decade := low; decade <= high; decade++ {
		p.Latencies = append(p.Latencies, tick{y(decade), time.Duration(math.Pow10(int(decade))).String()})
	}
	gap := roundGap((end - start) / 12)
	for t := (start + gap - 1).Truncate(gap); t <= end && t >= start; t += gap {
		p.Times = append(p.Times, tick{x(t), t.String()})
	}
	for _, b := range l.Faults {
		p.Bands = append(p.Bands, plotBand{b, x(b.From), max(1, x(b.To)-x(b.From))})
	}
	for _, s := range []struct {
		outcome check.Outcome
		colour  string
	}{{check.OK, "#1f5fc4"}, {check.Failed, "#7d8798"}, {check.Unknown, "#c62839"}} {
		var path strings.Builder
		var count uint64
		drawn := map[[2]int]bool{} // one dot for each spot keeps a long run's page small
		for _, op := range ops {
			if op.Outcome != s.outcome {
				continue
			}
			count++
			if spot := [2]int{x(op.Call) &^ 1, y(decades(op)) &^ 1}; !drawn[spot] {
				drawn[spot] = true
				fmt.Fprintf(&path, "M%d %dh0", spot[0], spot[1])
			}
		}
		p.Series = append(p.Series, series{string(s.outcome), s.colour, path.String(), count})
	}
	return p
}

// roundGap returns 1, 2 or 5 times a power of ten, no less than least.
func roundGap(least time.Duration) time.Duration {
	for power := time.Duration(1); ; power *= 10 {
		for _, gap := range []time.Duration{power, 2 * power, 5 * power} {
			if gap >= least {
				return gap
			}
		}
	}
}
