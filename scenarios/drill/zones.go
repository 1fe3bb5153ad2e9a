package drill

import (
	"slices"
	"testing"
	"time"

	"github.com/sequencer/sequencer/examples/counter"
)

// zoneLoss silences a whole zone, as the loss of its network does: nobody gets a
// reset, so only timeouts tell.
func zoneLoss(t *testing.T, start Starter) {
	t.Run("leader", func(t *testing.T) { loseOneOfThree(t, start, true) })
	t.Run("follower", func(t *testing.T) { loseOneOfThree(t, start, false) })
	t.Run("majority", func(t *testing.T) { loseMajority(t, start) })
}

func loseOneOfThree(t *testing.T, start Starter, leaders bool) {
	const sample = 300
	c := start(t, Spec{App: counter.App(), Zones: []string{"a", "b", "c"}})
	nodes := c.Addrs(Node)
	l := startLoad(c, nodes)
	l.advance(t, sample) // the first ones wait for the cluster to form
	before, _ := latencies(l.advance(t, sample))

	lost := leaderOf(t, c)
	if !leaders {
		lost = without(nodes, lost)[c.Rand().IntN(2)]
	}
	c.Pause(lost)
	_, longest := latencies(l.advance(t, sample))
	after, _ := latencies(l.advance(t, sample))
	t.Logf("median latency %v before and %v after; the longest wait across the loss was %v", before, after, longest)

	c.Resume(lost)
	l.stop(t)
	l.audit(t, sameJournal(t, c, nodes, uint64(l.sent)))
}

func latencies(acks []ack) (median, longest time.Duration) {
	all := make([]time.Duration, len(acks))
	for i, a := range acks {
		all[i] = a.latency.Round(10 * time.Microsecond)
	}
	slices.Sort(all)
	return all[len(all)/2], all[len(all)-1]
}

// loseMajority shows the price of two nodes in one zone: the cluster halts with
// that zone, and loses nothing.
func loseMajority(t *testing.T, start Starter) {
	c := start(t, Spec{App: counter.App(), Zones: []string{"a", "a", "b"}})
	nodes := c.Addrs(Node)
	l := startLoad(c, nodes)
	l.advance(t, 100)

	for _, node := range nodes[:2] {
		c.Pause(node)
	}
	late := startLoad(c, nodes[2:])
	c.Sleep(3 * time.Second)
	if n := late.acked(); n > 0 {
		t.Fatalf("%d inputs were acknowledged with two of three nodes gone", n)
	}

	for _, node := range nodes[:2] {
		c.Resume(node)
	}
	late.advance(t, 100)
	late.stop(t)
	l.stop(t)
	sameJournal(t, c, nodes, uint64(l.sent+late.sent))
}
