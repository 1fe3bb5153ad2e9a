package drill

import (
	"bytes"
	"testing"

	"github.com/sequencer/sequencer/examples/counter"
)

// failover kills the leader under load. Clients send again what was unanswered,
// and nothing is lost, repeated or out of place.
func failover(t *testing.T, start Starter) {
	c := start(t, Spec{App: counter.App(), Zones: []string{"a", "a", "a"}})
	nodes := c.Addrs(Node)
	l := startLoad(c, nodes)
	l.advance(t, 100+c.Rand().IntN(400))

	dead := leaderOf(t, c)
	c.Kill(dead)
	l.advance(t, 300)
	l.stop(t)

	journal := sameJournal(t, c, without(nodes, dead), uint64(l.sent))
	l.audit(t, journal)
	if left := c.Journal(dead); !bytes.HasPrefix(journal, left) || len(left) == len(journal) {
		t.Fatalf("the dead leader's journal of %d bytes is not a proper prefix of the others', of %d", len(left), len(journal))
	}

	c.Start(dead)
	l.audit(t, sameJournal(t, c, nodes, uint64(l.sent)))
}
