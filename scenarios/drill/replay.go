package drill

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/examples/counter"
)

// replay records a journal and runs it again, from nothing but its own bytes.
func replay(t *testing.T, start Starter) {
	recordAndReplay := func(t *testing.T, app machine.App) error {
		c := start(t, Spec{App: app, Zones: []string{"a"}})
		nodes := c.Addrs(Node)
		l := startLoad(c, nodes)
		l.advance(t, 200)
		l.stop(t)
		l.audit(t, sameJournal(t, c, nodes, uint64(l.sent)))
		c.Kill(nodes[0])
		return c.Replay(nodes[0])
	}
	t.Run("faithful", func(t *testing.T) {
		if err := recordAndReplay(t, counter.App()); err != nil {
			t.Fatal(err)
		}
	})
	t.Run("wayward", func(t *testing.T) {
		if err := recordAndReplay(t, Wayward()); err == nil || !strings.Contains(err.Error(), "seq "+strconv.Itoa(straysAt)) {
			t.Fatalf("the replay must differ at seq %d, and says: %v", straysAt, err)
		}
	})
}

const straysAt = 150

// Wayward is a counter that is deliberately not deterministic: at one seq it also
// emits the time of day. The program of a real Cluster must include it.
func Wayward() machine.App {
	app := counter.App()
	faithful := app.New
	app.Name, app.New = "wayward", func() machine.StateMachine { return wayward{faithful()} }
	return app
}

type wayward struct{ machine.StateMachine }

func (w wayward) Apply(ctx *machine.Context, input []byte) {
	w.StateMachine.Apply(ctx, input)
	if ctx.Seq() == straysAt {
		ctx.Emit(time.Now().AppendFormat(nil, time.StampNano)) //sim:allow the drill shows that replay catches this
	}
}
