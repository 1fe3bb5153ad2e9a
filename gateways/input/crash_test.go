package input_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/gateways/input"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/api"
	"github.com/sequencer/sequencer/transport/wire"
)

const (
	inputsEach = 150
	pace       = 100 * time.Millisecond
)

// A ledger is what a client was told about its inputs, whose deltas count from 1.
type ledger struct {
	seqs     map[int64]uint64 // zero for an input that was refused for certain
	finished int
}

// Three clients work while gateways and nodes crash, pause and are cut off: one
// native, one that retries with idempotency keys, and one that never retries.
func TestExactlyOnceThroughCrashes(t *testing.T) {
	reached := map[env.Probe]uint64{}
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			c := newCluster(t, seed, func(c *input.Config) {
				if seed%2 == 1 {
					c.Limits = input.Limits{MaxInFlight: 3, MaxBacklogBytes: 512, RequestTimeout: time.Second}
				}
			})
			for _, p := range input.Probes() {
				if site, ok := p.(env.Buggify); ok {
					c.Buggify(site, 0.05)
				}
			}
			ledgers := map[string]*ledger{"native": c.runNative(), "keyed": c.runPublic("keyed"), "once": c.runPublic("once")}
			c.wreak(inputsEach * pace)
			for name, l := range ledgers {
				c.await(name, func() bool { return l.finished == inputsEach })
			}
			c.pass(30 * time.Second)
			for name, l := range ledgers {
				c.audit(name, l)
			}
			for _, p := range input.Probes() {
				reached[p] += c.Reached(p)
			}
			if c.first.Stats().InFlight != 0 {
				t.Errorf("at rest: %+v", c.first.Stats())
			}
		})
	}
	for p, count := range reached {
		if count == 0 {
			t.Errorf("never reached: %s", p.Name())
		}
	}
}

// paced calls fn with the deltas from 1 to inputsEach, over time.
func paced(e env.Env, fn func(delta int64)) {
	for delta := range int64(inputsEach) {
		env.After(e, time.Duration(delta)*pace, func() { fn(delta + 1) })
	}
}

func (c *cluster) runNative() *ledger {
	l := &ledger{seqs: map[int64]uint64{}}
	c.as("native", func(e env.Env) {
		client := transport.NewClient(e, transport.Config{Seeds: c.addrs})
		paced(e, func(delta int64) {
			err := client.Submit(&wire.Request{Inputs: inputs(delta)}, 0, func(receipts []wire.Receipt, err error) {
				if err != nil || receipts[0].Seq <= l.seqs[delta-1] {
					c.t.Fatalf("native input %d got %v, %v, after seq %d", delta, receipts, err, l.seqs[delta-1])
				}
				l.seqs[delta] = receipts[0].Seq
				l.finished++
			})
			if err != nil {
				c.t.Fatal(err)
			}
		})
	})
	c.OnSend(func(m sim.Message) {
		if m.From.Group() == "native" && m.To.Group() != "gateway" {
			c.t.Fatalf("the native client was sent on to %s", m.To.Name())
		}
	})
	return l
}

func (c *cluster) runPublic(name string) *ledger {
	l := &ledger{seqs: map[int64]uint64{}}
	c.as(name, func(e env.Env) {
		client := api.NewClient(e, c.addrs, 3*time.Second)
		var attempt func(delta int64)
		attempt = func(delta int64) {
			r := add(int(delta))
			if name == "keyed" {
				r.IdempotencyKey = fmt.Sprint(delta)
			}
			client.Submit(r, func(response *api.SubmitResponse) {
				switch {
				case response.Error == nil:
					l.seqs[delta] = response.Receipts[0].Seq
				case r.Repeatable():
					env.After(e, 3*pace, func() { attempt(delta) })
					return
				case response.Error.Code != api.Code_CODE_OUTCOME_UNKNOWN:
					l.seqs[delta] = 0
				}
				l.finished++
			})
		}
		paced(e, attempt)
	})
	return l
}

// wreak keeps one or two faults going for a while, and then heals them.
func (c *cluster) wreak(duration time.Duration) {
	random, victims := c.Rand("faults"), slices.Concat(c.nodes, c.gateways)
	for end := c.Now() + duration; c.Now() < end; {
		var heal []func()
		for _, i := range random.Perm(len(victims))[:1+random.IntN(2)] {
			switch p := victims[i]; random.IntN(4) {
			case 0:
				p.Kill()
				heal = append(heal, p.Start)
			case 1:
				p.PowerOff()
				heal = append(heal, p.Start)
			case 2:
				p.Pause()
				heal = append(heal, p.Resume)
			default:
				heal = append(heal, c.Partition(p))
			}
		}
		c.pass(time.Duration(random.Int64N(int64(2500 * time.Millisecond))))
		for _, h := range heal {
			h()
		}
		c.pass(time.Duration(random.Int64N(int64(time.Second))))
	}
}

// audit holds the journal to what a client was told.
func (c *cluster) audit(name string, l *ledger) {
	journaled := map[int64]uint64{}
	for _, r := range c.journal {
		if r.Client != name {
			continue
		}
		delta, err := counter.ParseInput(r.Input)
		if err != nil || journaled[delta] != 0 {
			c.t.Errorf("%s: %s is at seq %d, and was at %d", name, r.Input, r.Seq, journaled[delta])
		}
		journaled[delta] = r.Seq
	}
	for delta, told := range l.seqs {
		if journaled[delta] != told {
			c.t.Errorf("%s: input %d is at seq %d, but the client was told %d", name, delta, journaled[delta], told)
		}
	}
}
