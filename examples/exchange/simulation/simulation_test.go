package simulation

import (
	"bytes"
	"strings"
	"sync"
	"testing"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/examples/exchange"
	"github.com/sequencer/sequencer/scenarios"
	"github.com/sequencer/sequencer/sim/simtest"
	"github.com/sequencer/sequencer/sim/trial"
)

func TestExchange(t *testing.T) {
	wanted := []string{string(exchange.Filled), string(exchange.Rejected), exchange.Requested, exchange.Expired, exchange.Disconnected}
	var seen sync.Map
	a := Application()
	a.Model = func() func(*record.Record) error {
		m := new(model)
		return func(rec *record.Record) error {
			err := m.check(rec)
			for _, e := range m.events {
				seen.Store(string(e.Type), true)
				seen.Store(e.Reason, true)
			}
			return err
		}
	}
	if simtest.Explore(t, scenarios.For(a), 40).Runs == 1 {
		return // -seed picked it
	}
	for _, what := range wanted {
		if _, ok := seen.Load(what); !ok {
			t.Errorf("no run had an event that says %q", what)
		}
	}
}

// misreader takes one text in its inputs for another.
type misreader struct {
	machine.StateMachine
	from, to string
}

func (m misreader) Apply(ctx *machine.Context, input []byte) {
	m.StateMachine.Apply(ctx, bytes.Replace(input, []byte(m.from), []byte(m.to), 1))
}

func TestTheModelObjects(t *testing.T) {
	for _, c := range []struct{ from, to, says string }{
		{`"price":100`, `"price":101`, "the model expects"},
		{`"ttl_ms":4096`, `"ttl_ms":1`, "no order is due"},
	} {
		a := Application()
		a.App.New = func() machine.StateMachine { return misreader{exchange.App().New(), c.from, c.to} }
		system := scenarios.For(a)
		var said []string
		for seed := uint64(1); seed <= 10 && !strings.Contains(strings.Join(said, "\n"), c.says); seed++ {
			if failure := system.Execute(system.Generate(seed, trial.Shape{})).Failure; failure != nil {
				said = append(said, failure.Message)
			}
		}
		if !strings.Contains(strings.Join(said, "\n"), c.says) {
			t.Errorf("reading %s as %s: want a failure that says %q, got %q", c.from, c.to, c.says, said)
		}
	}
}

type crossed struct{ machine.StateMachine }

func (crossed) Query(machine.QueryContext, []byte) ([]byte, error) {
	return []byte(`{"bids":[{"price":100}],"asks":[{"price":100}]}`), nil
}

func TestACrossedBookIsFound(t *testing.T) {
	if err := uncrossed(crossed{}); err == nil || !strings.Contains(err.Error(), "crossed") {
		t.Errorf("got %v", err)
	}
}
