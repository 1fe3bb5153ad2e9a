// Package plan is the file that describes one simulated run: its settings, its
// operations and its faults.
//
//	plan 1 lock-service
//	seed 42
//	duration 30s
//	set clients 2
//	op    1.2s client1 acquire 7
//	fault 1.5s pause client1 for=3s   # longer than the lease
//
// It imports only sim/fault.
package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/internal/words"
)

// Version is the version of the format.
const Version = 1

// A Plan determines a run.
type Plan struct {
	System string
	// Seed is behind every choice that the plan leaves open, such as latencies.
	Seed uint64
	// Duration is how long operations and faults go on.
	Duration time.Duration
	Workload string
	Knobs    map[string]int // one that is missing has its default
	Buggify  map[string]int // the percentage of times that a site fires
	Ops      []Op
	Faults   []fault.Fault
}

// An Op is something that a client does. The system gives it its meaning.
type Op struct {
	At     time.Duration
	Client string
	Name   string
	Args   []int
	Text   string
}

// Arg returns an argument, or 0 if there are not that many.
func (op Op) Arg(i int) int {
	if i < len(op.Args) {
		return op.Args[i]
	}
	return 0
}

// What is the operation without its time and client.
func (op Op) What() string {
	line := words.Quote(op.Name)
	for _, arg := range op.Args {
		line += " " + strconv.Itoa(arg)
	}
	if op.Text != "" {
		line += " text=" + words.Quote(op.Text)
	}
	return line
}

func (op Op) String() string {
	return words.FormatTime(op.At) + " " + words.Quote(op.Client) + " " + op.What()
}

// Clone returns a copy that shares only the operations' arguments.
func (p *Plan) Clone() *Plan {
	c := *p
	c.Knobs, c.Buggify = maps.Clone(p.Knobs), maps.Clone(p.Buggify)
	c.Ops, c.Faults = slices.Clone(p.Ops), slices.Clone(p.Faults)
	return &c
}

// Trim drops what is outside the plan's duration.
func (p *Plan) Trim() {
	outside := func(at time.Duration) bool { return at < 0 || at > p.Duration }
	p.Ops = slices.DeleteFunc(p.Ops, func(op Op) bool { return outside(op.At) })
	p.Faults = slices.DeleteFunc(p.Faults, func(f fault.Fault) bool { return outside(f.At) })
}

// Sort puts operations and faults in order of time, as a run needs.
func (p *Plan) Sort() {
	sortByTime(p.Ops, func(op Op) time.Duration { return op.At })
	sortByTime(p.Faults, func(f fault.Fault) time.Duration { return f.At })
}

// sortByTime is a stable sort that moves each of its large items only once.
func sortByTime[T any](items []T, at func(T) time.Duration) {
	type key struct {
		at    time.Duration
		index int
	}
	keys := make([]key, len(items))
	for i, item := range items {
		keys[i] = key{at(item), i}
	}
	slices.SortFunc(keys, func(a, b key) int { return cmp.Or(cmp.Compare(a.at, b.at), a.index-b.index) })
	unsorted := slices.Clone(items)
	for i, k := range keys {
		items[i] = unsorted[k.index]
	}
}

// String is the text that Parse reads.
func (p *Plan) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "plan %d %s\nseed %d\nduration %s\n", Version, words.Quote(p.System), p.Seed, words.FormatTime(p.Duration))
	if p.Workload != "" {
		fmt.Fprintf(&b, "workload %s\n", words.Quote(p.Workload))
	}
	for _, name := range slices.Sorted(maps.Keys(p.Knobs)) {
		fmt.Fprintf(&b, "set %s %d\n", words.Quote(name), p.Knobs[name])
	}
	for _, name := range slices.Sorted(maps.Keys(p.Buggify)) {
		fmt.Fprintf(&b, "buggify %s %d%%\n", words.Quote(name), p.Buggify[name])
	}
	type line struct {
		at   time.Duration
		text string
	}
	var lines []line
	for _, f := range p.Faults {
		lines = append(lines, line{f.At, "fault " + f.String()})
	}
	for _, op := range p.Ops {
		lines = append(lines, line{op.At, "op    " + op.String()})
	}
	sortByTime(lines, func(l line) time.Duration { return l.at })
	for i, l := range lines {
		if i == 0 {
			b.WriteByte('\n')
		}
		b.WriteString(l.text + "\n")
	}
	return b.String()
}
