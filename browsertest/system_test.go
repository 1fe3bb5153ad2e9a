package browsertest

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/check"
	"github.com/sequencer/sequencer/sim/explore"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/sim/report"
	"github.com/sequencer/sequencer/sim/trial"
)

// markup would change the page's title if it were ever taken for HTML.
const markup = `</script><img src=x onerror="document.title='taken'">`

// replica stores each value that it is sent, passes it on to a backup, and
// answers 0 with its own value, however stale.
func replica(r *trial.Run, name, role string, backup env.Addr) {
	r.Add(name, func(e env.Env) {
		value := byte(0)
		r.Process(name).Describe(func() sim.State { return sim.State{Role: role, Term: 1, Detail: fmt.Sprint("value=", value)} })
		e.Disk().Open("value", env.Create, func(f env.File, _ error) {
			e.ListenDatagrams(func(from env.Addr, request []byte) {
				if request[0] == 0 {
					_ = e.SendDatagram(from, []byte{value})
					return
				}
				value = request[0]
				e.Log().Info("stored " + markup)
				f.WriteAt(0, request, func(error) {})
				f.Sync(func(error) {
					if backup != "" {
						_ = e.SendDatagram(backup, request)
						_ = e.SendDatagram(from, request)
					}
				})
			})
		})
	}, sim.InGroup("replica"))
}

// runStore writes to the primary and reads from the backup, one operation at a time.
func runStore(r *trial.Run) {
	replica(r, "primary", "leader", "backup")
	replica(r, "backup", "follower", "")
	r.DescribeMessages(func(m sim.Message) string { return "value " + strconv.Itoa(int(m.Data[0])) })
	var history check.History[check.RegisterOp]
	client := r.Add("client", func(e env.Env) {
		e.ListenDatagrams(func(_ env.Addr, answer []byte) {
			op := history[len(history)-1].Data
			op.Value = int64(answer[0])
			history.End(len(history)-1, r.Now(), check.OK, op)
		})
	})
	r.Play(func(op plan.Op) {
		client.Do(func(e env.Env) {
			history.Begin(1, r.Now(), check.RegisterOp{Kind: check.Kind(op.Name), Key: markup, Value: int64(op.Arg(0))})
			_ = e.SendDatagram(map[string]env.Addr{"read": "backup", "write": "primary"}[op.Name], []byte{byte(op.Arg(0))})
		})
	})
	r.Check("linearizable", check.Register(history))
}

// staleRead traces a run that ends in a stale read, after some sound rounds.
func staleRead(t *testing.T, rounds int) *report.Run {
	system := &trial.System{Name: "store", Run: runStore}
	var text strings.Builder
	at := time.Second
	for i := range rounds + 1 {
		if i == rounds {
			fmt.Fprintf(&text, "fault %v partition backup others=unaffected\n", at-10*time.Millisecond)
		}
		fmt.Fprintf(&text, "op %v client write %d\nop %v client read\n", at, 1+i%200, at+time.Second/4)
		at += time.Second / 2
	}
	p, err := system.Parse(fmt.Appendf(nil, "plan 1 store\nseed 1\nduration %v\n%s", at, &text))
	if err != nil {
		t.Fatal(err)
	}
	run, err := report.Trace(t.Context(), explore.Explorer{System: system}, p)
	if err != nil {
		t.Fatal(err)
	}
	if run.Result.Evidence == nil {
		t.Fatalf("the read was not stale: %v", run.Result.Failure)
	}
	return run
}
