package check

import (
	"fmt"
	"math"
	"slices"
)

// A cycle is edges between transactions, each starting where the last ended.
type cycle []edge

// shortestCycles returns the shortest cycle that it finds of each name, the
// gravest first. Whether there is any does not depend on the budget, which only
// limits the search for shorter ones and for other names.
func (g *graph) shortestCycles() []cycle {
	g.index()
	if _, cyclic := g.components(writeWrite | writeRead | readWrite | realTime); !cyclic {
		return nil
	}
	w := walker{graph: g, reachedIn: make([]int32, g.nodes), via: make([]int32, g.nodes)}
	budget := 1_000_000 + 4*len(g.edges)
	var cycles []cycle
	for _, timing := range []edgeKinds{0, realTime} {
		for _, class := range []struct {
			name        string
			first, rest edgeKinds
		}{
			{"G0", writeWrite, writeWrite},
			{"G1c", writeRead, writeWrite | writeRead},
			{"G-single", readWrite, writeWrite | writeRead},
			{"G2", readWrite, writeWrite | writeRead | readWrite},
		} {
			if slices.ContainsFunc(cycles, func(c cycle) bool { return c.class() == class.name }) {
				continue
			}
			w.component, _ = g.components(class.first | class.rest | timing)
			w.rank, _ = g.components(class.rest | timing)
			w.work = 0
			var best cycle
			for i, limit := 0, math.MaxInt; i < len(g.edges) && limit > 2 && w.work < budget; i++ {
				if e := g.edges[i]; e.kind != class.first || w.component[e.from] != w.component[e.to] {
					continue
				}
				// A cycle of a graver class counts only if its own search missed it.
				c := w.cycleThrough(int32(i), class.rest|timing, limit)
				if c != nil && (c.class() == class.name || len(cycles) == 0) {
					best, limit = c, len(c)
				}
			}
			if best != nil {
				cycles = append(cycles, best)
			}
		}
	}
	return cycles
}

func (c cycle) count(kind edgeKinds) (n int) {
	for _, e := range c {
		if e.kind == kind {
			n++
		}
	}
	return n
}

func (c cycle) class() string {
	switch {
	case c.count(readWrite) > 1:
		return "G2"
	case c.count(readWrite) == 1:
		return "G-single"
	case c.count(writeRead) > 0:
		return "G1c"
	}
	return "G0"
}

func (c cycle) anomaly(h History[Txn]) Anomaly {
	a := Anomaly{Name: c.class()}
	promise := "serial order"
	if c.count(realTime) > 0 {
		a.Name += "-realtime"
		promise += " that respects real time"
	}
	a.Sentence = fmt.Sprintf("Each of %d transactions must come before the next, and the last before the first, so no %s explains them.", len(c), promise)
	for _, e := range c {
		a.Witness = append(a.Witness, h.Span(int(e.from)))
		a.Cycle = append(a.Cycle, e.dependency())
	}
	return a
}

func (e edge) dependency() Dependency {
	switch e.kind {
	case writeWrite:
		return Dependency{"ww", fmt.Sprintf("op %d appended %d to %s before op %d appended %d", e.from, e.earlier, keyName(e.list.key), e.to, e.later)}
	case writeRead:
		return Dependency{"wr", fmt.Sprintf("op %d appended %d to %s, and op %d read it", e.from, e.earlier, keyName(e.list.key), e.to)}
	case readWrite:
		return Dependency{"rw", fmt.Sprintf("op %d read %s without the %d that op %d appended", e.from, keyName(e.list.key), e.later, e.to)}
	}
	return Dependency{"real-time", fmt.Sprintf("op %d returned before op %d was called", e.from, e.to)}
}
