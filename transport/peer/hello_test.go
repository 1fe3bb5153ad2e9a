package peer

import (
	"strings"
	"testing"
)

var own = Card{Cluster: "ledger", App: "kv", Node: 1, Incarnation: 5, Genesis: 9}

func TestGreetNamesTheMismatch(t *testing.T) {
	for want, other := range map[string]Card{
		"":                {Cluster: "ledger", App: "kv", Node: 2, Incarnation: 6, Founding: 3},
		`cluster "other"`: {Cluster: "other", App: "kv", Node: 2},
		`"log"`:           {Cluster: "ledger", App: "log", Node: 2},
		"node id 1":       own,
		"also named":      {Cluster: "ledger", App: "kv", Node: 2, Genesis: 8},
	} {
		got, err := own.greet(other.hello())
		if got != other || (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %+v, %v", want, got, err)
		}
	}
}

func FuzzHello(f *testing.F) {
	f.Add(own.hello())
	f.Fuzz(func(t *testing.T, data []byte) {
		if card, err := own.greet(data); err == nil && (card.Cluster != own.Cluster || card.Node == own.Node) {
			t.Fatalf("accepted %+v", card)
		}
	})
}
