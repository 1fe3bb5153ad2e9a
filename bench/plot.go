package main

import (
	"bytes"
	"fmt"
	"math"

	"github.com/sequencer/sequencer/internal/load"
)

// A curve is one system's results, by rising load.
type curve struct {
	name   string
	points []load.Result
}

// An axis maps whole decades onto pixels.
type axis struct {
	low, high float64 // powers of ten
	from, to  float64
}

func (a *axis) cover(v float64) {
	a.low, a.high = min(a.low, math.Floor(math.Log10(v))), max(a.high, math.Floor(math.Log10(v))+1)
}

func (a *axis) at(v float64) float64 {
	return a.from + (a.to-a.from)*(math.Log10(v)-a.low)/(a.high-a.low)
}

// plot draws median latency against throughput, with a whisker up to each p99.
func plot(curves []curve) []byte {
	const width, height, left, right, top, bottom = 820, 460, 70, 670, 50, 400
	colours := []string{"#d55e00", "#0072b2", "#56b4e9", "#009e73", "#cc79a7", "#666666"}
	x, y := axis{math.Inf(1), math.Inf(-1), left, right}, axis{math.Inf(1), math.Inf(-1), bottom, top}
	drawn := func(r load.Result) bool { return r.AcksPerSecond > 0 && r.P50 > 0 }
	for _, c := range curves {
		for _, r := range c.points {
			if drawn(r) {
				x.cover(r.AcksPerSecond)
				y.cover(r.P50)
				y.cover(r.P99)
			}
		}
	}
	var svg bytes.Buffer
	add := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	add(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13">`, width, height)
	add(`<rect width="100%%" height="100%%" fill="white"/>`)
	add(`<text x="%d" y="28" font-size="15">Latency against throughput as requests in flight grow: lower and further right is better</text>`, left)
	for power := x.low; power <= x.high; power++ {
		v := math.Pow(10, power)
		add(`<path d="M%.1f %dV%d" stroke="#ddd"/><text x="%.1[1]f" y="%[4]d" text-anchor="middle">%s</text>`, x.at(v), top, bottom, bottom+20, count(v))
	}
	for power := y.low; power <= y.high; power++ {
		v := math.Pow(10, power)
		add(`<path d="M%d %.1fH%d" stroke="#ddd"/><text x="%d" y="%.1f" text-anchor="end">%g</text>`, left, y.at(v), right, left-8, y.at(v)+4, v)
	}
	add(`<text x="%d" y="%d" text-anchor="middle">acknowledged inputs per second</text>`, (left+right)/2, bottom+44)
	add(`<text transform="translate(22 %d) rotate(-90)" text-anchor="middle">ms: p50, and a whisker to p99</text>`, (top+bottom)/2)
	for i, c := range curves {
		colour, line := colours[i%len(colours)], ""
		add(`<g stroke="%s" fill="%[1]s">`, colour)
		for _, r := range c.points {
			if drawn(r) {
				px, py := x.at(r.AcksPerSecond), y.at(r.P50)
				line += fmt.Sprintf("%.1f,%.1f ", px, py)
				add(`<circle cx="%.1f" cy="%.1f" r="3.5"/><path d="M%.1[1]f %.1[2]fV%.1fm-3 0h6"/>`, px, py, y.at(r.P99))
			}
		}
		add(`<polyline points="%s" fill="none" stroke-width="2"/>`, line)
		add(`<path d="M%d %dh22" stroke-width="3"/><text x="%d" y="%d" stroke="none" fill="black">%s</text></g>`,
			right+20, top+10+22*i, right+48, top+14+22*i, c.name)
	}
	add(`</svg>`)
	return svg.Bytes()
}
