package check

import "slices"

// edgeKinds is a set of kinds of edge.
type edgeKinds uint8

const (
	writeWrite edgeKinds = 1 << iota
	writeRead
	readWrite
	realTime
	// onward leaves a node that is no transaction, and continues the edge that
	// led there. It is free, and every search may use it.
	onward
)

// An edge says that one transaction comes before another.
type edge struct {
	from, to       int32
	kind           edgeKinds
	list           *list
	earlier, later int64 // the elements that show it
}

// A graph has a node for each transaction, and then others that keep the
// number of edges linear.
type graph struct {
	txns, nodes int
	edges       []edge
	// The edges that leave node n are leaving[starts[n]:starts[n+1]].
	starts, leaving []int32
}

func (g *graph) addNodes(n int) (first int) {
	g.nodes += n
	return g.nodes - n
}

func (g *graph) link(from, to int, kind edgeKinds, l *list, earlier, later int64) {
	if from != to {
		g.edges = append(g.edges, edge{int32(from), int32(to), kind, l, earlier, later})
	}
}

func (g *graph) index() {
	g.starts, g.leaving = make([]int32, g.nodes+1), make([]int32, len(g.edges))
	for _, e := range g.edges {
		g.starts[e.from]++
	}
	for n := range g.nodes {
		g.starts[n+1] += g.starts[n]
	}
	for i, e := range slices.Backward(g.edges) {
		g.starts[e.from]--
		g.leaving[g.starts[e.from]] = int32(i)
	}
}

// components labels the nodes by their strongly connected component, over some
// kinds of edge. No such edge leads to a higher label. It is Tarjan's algorithm,
// with a stack of its own.
func (g *graph) components(kinds edgeKinds) (component []int32, cyclic bool) {
	type frame struct{ node, next, low int32 }
	component = make([]int32, g.nodes)
	number := make([]int32, g.nodes)
	var visited, labels int32
	var open []int32
	var path []frame
	enter := func(node int32) {
		visited++
		number[node] = visited
		open = append(open, node)
		path = append(path, frame{node, g.starts[node], visited})
	}
	for root := range int32(g.nodes) {
		if number[root] == 0 {
			enter(root)
		}
		for len(path) > 0 {
			top := &path[len(path)-1]
			if top.next < g.starts[top.node+1] {
				e := &g.edges[g.leaving[top.next]]
				top.next++
				switch {
				case e.kind&(kinds|onward) == 0:
				case number[e.to] == 0:
					enter(e.to)
				case component[e.to] == 0:
					top.low, cyclic = min(top.low, number[e.to]), true
				}
				continue
			}
			done := *top
			path = path[:len(path)-1]
			if done.low < number[done.node] {
				parent := &path[len(path)-1]
				parent.low = min(parent.low, done.low)
				continue
			}
			labels++
			for component[done.node] == 0 {
				component[open[len(open)-1]] = labels
				open = open[:len(open)-1]
			}
		}
	}
	return component, cyclic
}

// A walker finds shortest cycles, counted in transactions.
type walker struct {
	*graph
	component []int32 // over every kind of edge that the cycle may have
	rank      []int32 // the same, without the first edge's kind unless it may recur
	reachedIn []int32 // by node: the walk that last reached it
	via       []int32 // by node: the edge that did
	walks     int32
	work      int
}

// cycleThrough returns the shortest cycle that has the first edge, and then
// only edges of the given kinds, if it has fewer than limit transactions.
func (w *walker) cycleThrough(first int32, kinds edgeKinds, limit int) cycle {
	goal := w.edges[first].from
	w.walks++
	var level, next, free []int32
	reach := func(index int32) {
		node := w.edges[index].to
		if w.reachedIn[node] == w.walks || w.component[node] != w.component[goal] || w.rank[node] < w.rank[goal] {
			return
		}
		w.reachedIn[node], w.via[node] = w.walks, index
		if int(node) < w.txns {
			next = append(next, node)
		} else {
			free = append(free, node)
		}
	}
	leave := func(node int32) {
		for _, index := range w.leaving[w.starts[node]:w.starts[node+1]] {
			w.work++
			if w.edges[index].kind&(kinds|onward) != 0 {
				reach(index)
			}
		}
	}
	reach(first)
	for length := 1; length < limit; length++ {
		for len(free) > 0 && w.reachedIn[goal] != w.walks {
			node := free[0]
			free = free[1:]
			leave(node)
		}
		if w.reachedIn[goal] == w.walks {
			return w.trace(goal)
		}
		if len(next) == 0 {
			break
		}
		level, next = next, level[:0]
		for _, node := range level {
			leave(node)
		}
	}
	return nil
}

// trace follows a finished walk backwards, joining the edges on either side of
// nodes that are no transactions. The cycle starts at its first transaction.
func (w *walker) trace(goal int32) (c cycle) {
	for node := goal; node != goal || c == nil; {
		last := w.edges[w.via[node]]
		e := last
		for e.kind == onward {
			e = w.edges[w.via[e.from]]
		}
		e.to, e.later = last.to, last.later
		c, node = append(c, e), e.from
	}
	slices.Reverse(c)
	start := slices.Index(c, slices.MinFunc(c, func(a, b edge) int { return int(a.from - b.from) }))
	return slices.Concat(c[start:], c[:start])
}
