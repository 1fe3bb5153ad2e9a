package check

import (
	"cmp"
	"slices"
	"sort"
)

// Append checks that transactions over lists are strictly serializable, by the
// method of Elle. A list that is read shows the order of the appends to it, so
// the reads alone tell which transactions depend on which. The history is valid
// exactly if the reads agree with each other and those dependencies, together
// with the order in real time, have no cycle.
//
// The anomalies have Adya's names: G0, G1a, G1b, G1c, G-single and G2. A cycle
// that needs the order in real time has "-realtime" added.
func Append(h History[Txn]) Result {
	if r, ok := wellFormed(h); !ok {
		return r
	}
	c := appendChecker{findings: findings[Txn]{history: h}, byKey: map[string]*list{}, committed: make([]bool, len(h))}
	for txn, op := range h {
		c.committed[txn] = op.Outcome == OK
		for _, step := range op.Data {
			if step.Kind != Push {
				continue
			}
			l := c.list(step.Key)
			if p, again := l.byElement[step.Element]; again {
				return malformed(h, []int{l.pushes[p].txn, txn}, "Element %d is appended to %s twice, so reads cannot be traced to appends.", step.Element, keyName(l.key))
			}
			l.byElement[step.Element] = len(l.pushes)
			l.pushes = append(l.pushes, push{txn: txn, element: step.Element})
		}
	}
	for txn, op := range h {
		if op.Outcome == OK {
			c.collectReads(txn)
		}
	}
	for _, l := range c.lists {
		c.orderPushes(l)
	}
	g := &graph{txns: len(h), nodes: len(h)}
	for _, l := range c.lists {
		if !l.broken {
			c.linkList(g, l)
		}
	}
	c.linkRealTime(g)
	for _, cycle := range g.shortestCycles() {
		c.faults = append(c.faults, cycle.anomaly(h))
	}
	return c.result()
}

type appendChecker struct {
	findings[Txn]
	lists     []*list
	byKey     map[string]*list
	committed []bool // by transaction: acknowledged, or one of its appends was read
}

// A list is what is known of one key.
type list struct {
	key       string
	pushes    []push // in the order of the history, so a transaction's are adjacent
	byElement map[int64]int
	reads     []listRead
	longest   listRead
	order     []int // in pushes, for each element of longest
	broken    bool  // the reads give no one order
}

type push struct {
	txn     int
	element int64
	seen    bool
}

type listRead struct {
	txn      int
	elements []int64
	foreign  int // how many of them come before the reader's own appends
}

func (c *appendChecker) list(key string) *list {
	l := c.byKey[key]
	if l == nil {
		l = &list{key: key, byElement: map[int64]int{}}
		c.byKey[key] = l
		c.lists = append(c.lists, l)
	}
	return l
}

// collectReads checks that a transaction's reads end with its own appends so
// far, and files what they show of other transactions.
func (c *appendChecker) collectReads(txn int) {
	steps := c.history[txn].Data
	for i, step := range steps {
		if step.Kind != Read {
			continue
		}
		l, others := c.list(step.Key), step.List
		for _, own := range slices.Backward(steps[:i]) {
			if own.Kind != Push || own.Key != step.Key {
				continue
			}
			if len(others) == 0 || others[len(others)-1] != own.Element {
				c.fault("internal", []int{txn}, "A transaction appended %d to %s, and then read a list that does not end with its appends.", own.Element, keyName(l.key))
				l.broken = true
				break
			}
			others = others[:len(others)-1]
		}
		read := listRead{txn, step.List, len(others)}
		l.reads = append(l.reads, read)
		if len(read.elements) > len(l.longest.elements) {
			l.longest = read
		}
	}
}

// orderPushes takes the order of a list's appends from its longest read.
func (c *appendChecker) orderPushes(l *list) {
	key, reader := keyName(l.key), l.longest.txn
	for _, element := range l.longest.elements {
		index, pushed := l.byElement[element]
		if !pushed {
			c.fault("phantom", []int{reader}, "A read of %s has element %d, which nobody appended.", key, element)
			l.broken = true
			continue
		}
		p := &l.pushes[index]
		switch {
		case p.seen:
			c.fault("duplicated", []int{p.txn, reader}, "Element %d was appended to %s once, but a read has it twice.", element, key)
			l.broken = true
		case c.history[p.txn].Outcome == Failed:
			c.fault("G1a", []int{p.txn, reader}, "A read of %s has element %d, from a transaction that failed.", key, element)
			l.broken = true
		case index > 0 && l.pushes[index-1].txn == p.txn && !l.pushes[index-1].seen:
			c.fault("internal", []int{p.txn, reader}, "A transaction appended %d and then %d to %s, but a read does not have them in that order.", l.pushes[index-1].element, element, key)
			l.broken = true
		default:
			c.committed[p.txn] = true
		}
		p.seen = true
		l.order = append(l.order, index)
	}
	if l.broken {
		return
	}
	for _, r := range l.reads {
		if !slices.Equal(r.elements, l.longest.elements[:len(r.elements)]) {
			c.fault("incompatible-order", []int{r.txn, reader}, "Two reads of %s disagree: neither is a prefix of the other.", key)
			l.broken = true
			return
		}
	}
}

// linkList adds the dependencies that come from one list.
func (c *appendChecker) linkList(g *graph, l *list) {
	at := func(position int) push { return l.pushes[l.order[position]] }
	for i := 1; i < len(l.order); i++ {
		g.link(at(i-1).txn, at(i).txn, writeWrite, l, at(i-1).element, at(i).element)
	}
	var current []int // transactions that read the whole of the known order
	for _, r := range l.reads {
		n := r.foreign
		if n > 0 {
			last, after := at(n-1), l.order[n-1]+1
			if last.txn == r.txn {
				c.fault("internal", []int{r.txn}, "A transaction read %d in %s before it appended it.", last.element, keyName(l.key))
			} else if after < len(l.pushes) && l.pushes[after].txn == last.txn {
				c.fault("G1b", []int{last.txn, r.txn}, "A read of %s ends with %d, which is halfway through another transaction's appends.", keyName(l.key), last.element)
			}
			g.link(last.txn, r.txn, writeRead, l, last.element, 0)
		}
		if n < len(l.order) {
			g.link(r.txn, at(n).txn, readWrite, l, 0, at(n).element)
		} else {
			current = append(current, r.txn)
		}
	}
	c.linkUnread(g, l, current)
}

// linkUnread places the committed appends that no read has: after the known
// order, and after all who read it. A hub stands in for the edges from each
// such reader to each such writer. Those who are both cannot go through it, or
// they would depend on themselves; but any two of them make a cycle, so it is
// enough to link them with the first.
func (c *appendChecker) linkUnread(g *graph, l *list, readers []int) {
	hub, first := none, none
	for _, p := range l.pushes {
		if p.seen || !c.committed[p.txn] {
			continue
		}
		if n := len(l.order); n > 0 {
			last := l.pushes[l.order[n-1]]
			g.link(last.txn, p.txn, writeWrite, l, last.element, p.element)
		}
		switch _, reads := slices.BinarySearch(readers, p.txn); {
		case !reads:
			if hub == none {
				hub = g.addNodes(1)
				for _, r := range readers {
					g.link(r, hub, readWrite, l, 0, 0)
				}
			}
			g.link(hub, p.txn, onward, l, 0, p.element)
		case first == none:
			first = p.txn
			for _, r := range readers {
				g.link(r, first, readWrite, l, 0, p.element)
			}
		default:
			g.link(first, p.txn, readWrite, l, 0, p.element)
		}
	}
}

// linkRealTime puts each transaction after all that returned before its call,
// through a chain with a node for each return.
func (c *appendChecker) linkRealTime(g *graph) {
	h := c.history
	var returned []int
	for txn, op := range h {
		if op.Outcome == OK {
			returned = append(returned, txn)
		}
	}
	slices.SortFunc(returned, func(a, b int) int { return cmp.Or(cmp.Compare(h[a].Return, h[b].Return), a-b) })
	chain := g.addNodes(len(returned))
	for i, txn := range returned {
		g.link(txn, chain+i, realTime, nil, 0, 0)
		if i > 0 {
			g.link(chain+i-1, chain+i, onward, nil, 0, 0)
		}
	}
	for txn, op := range h {
		n := sort.Search(len(returned), func(i int) bool { return h[returned[i]].Return >= op.Call })
		if n > 0 && c.committed[txn] {
			g.link(chain+n-1, txn, onward, nil, 0, 0)
		}
	}
}
