package scenarios

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/examples/kv"
	"github.com/sequencer/sequencer/scenarios/invariant"
	"github.com/sequencer/sequencer/scenarios/workload"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/trial"
)

const quietPlan = `plan 1 sequencer
duration 3s
op 1s client1 write 1 1
op 2s client1 write 1 2
`

func execute(t *testing.T, text string, prepare ...func(*trial.Run)) trial.Result {
	t.Helper()
	system := System()
	p, err := system.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return system.Execute(p, prepare...)
}

// onNote runs fn as a step of its own, after the run has noted some text.
func onNote(r *trial.Run, text string, fn func()) {
	r.Trace(func(e sim.Event) {
		if e.Kind == sim.KindNote && strings.Contains(e.Text, text) {
			r.After(0, fn)
		}
	})
}

// emptyOn empties the files of one directory after each operation of a kind.
func emptyOn(r *trial.Run, machine string, kind sim.OpKind, dir string) {
	disk := r.Disk(machine)
	disk.OnOp(func(op sim.DiskOp) {
		for _, name := range disk.Files() {
			if op.Kind == kind && r.Now() > 1500*time.Millisecond && strings.HasPrefix(name, dir) {
				_ = disk.Truncate(name, 0)
			}
		}
	})
}

// Each case does harm behind the nemesis's back, so that it is neither excused nor
// healed.
func TestSabotageIsNoticed(t *testing.T) {
	if result := execute(t, quietPlan); result.Failure != nil {
		t.Fatal(result.Failure)
	}
	for _, c := range []struct {
		invariant, settings string
		sabotage            func(r *trial.Run)
	}{
		{invariantNoStop, "", func(r *trial.Run) {
			r.After(time.Second, func() { r.Process("node2").Do(func(e env.Env) { e.Stop(errors.New("tired")) }) })
		}},
		{invariantProgress, "", func(r *trial.Run) {
			r.After(2500*time.Millisecond, func() {
				r.Partition(r.Process("node1"))
				r.Partition(r.Process("node2"))
			})
		}},
		{invariantCalm, "set leave-rest 1\nset latency-us 15000", func(r *trial.Run) {
			// Its clock races, so that it gives up on its followers at once.
			r.OnProbe(string(probeBecameLeader), func(p *sim.Process) {
				r.After(300*time.Millisecond, func() { p.SetClockRate(1000) })
				r.After(305*time.Millisecond, func() { p.SetClockRate(1) })
			})
		}},
		{invariantAnswered, "", func(r *trial.Run) {
			r.After(1500*time.Millisecond, func() { r.Partition(r.Process("client1")) })
		}},
		{invariantConverges, "set final-blackout 1", func(r *trial.Run) {
			onNote(r, "healing everything", func() { r.Partition(r.Process("node2")) })
		}},
		{invariantSnapshotBacked, "buggify node.early-snapshot 100", func(r *trial.Run) { emptyOn(r, "node1", sim.OpRename, node.JournalDir) }},
		{invariant.PromisesDurable, "", func(r *trial.Run) { emptyOn(r, "node2", sim.OpSync, node.WALDir) }},
		{invariant.AcksDurable, "set nodes 1", func(r *trial.Run) { emptyOn(r, "node1", sim.OpSync, node.WALDir) }},
	} {
		if failure := execute(t, quietPlan+c.settings, c.sabotage).Failure; failure == nil || failure.Invariant != c.invariant {
			t.Errorf("want %s, got %v", c.invariant, failure)
		}
	}
}

func TestDamageLeavesAnIntactQuorum(t *testing.T) {
	result := execute(t, quietPlan+`
fault 0s wipe node1 for=10ms      # before there is a cluster
fault 1.1s wipe node2 for=10ms
fault 1.11s bit-flip node3        # while node 2 is not a voter again
fault 2.9s wipe node3 for=10ms
`)
	if result.Failure != nil {
		t.Fatal(result.Failure)
	}
	var struck []bool
	for _, s := range result.Strikes {
		struck = append(struck, len(s.Victims) > 0)
	}
	if want := []bool{false, true, false, true}; !slices.Equal(struck, want) {
		t.Errorf("the faults that struck are %v, want %v", struck, want)
	}
}

func TestNonsenseInAPlanIsRejected(t *testing.T) {
	for _, c := range [][2]string{
		{"client1 write 1", "a number is missing"},
		{"client1 write 1 2 3", "too many numbers"},
		{"client1 trim 101", "101 is not from 0 to 100"},
		{"client1 transfer 1 2 3", `has no "transfer"`},
		{"clint1 read 1", "is not a client"},
		{"node1 read 1", "only operation"},
	} {
		failure := execute(t, quietPlan+"op 1s "+c[0]).Failure
		if failure == nil || failure.Invariant != trial.InvariantPlan || !strings.Contains(failure.Message, c[1]) {
			t.Errorf("%s: got %v, want %q", c[0], failure, c[1])
		}
	}
}

// forgetful is a deterministic store that is wrong, which only a history shows.
type forgetful struct{ machine.StateMachine }

func (f *forgetful) Apply(ctx *machine.Context, input []byte) {
	if ctx.Seq()%5 == 0 {
		f.StateMachine = kv.App().New()
	}
	f.StateMachine.Apply(ctx, input)
}

func (*forgetful) Route(r *record.Record, send func(machine.Message)) {
	if r.Seq%5 != 0 {
		kv.App().Output.Route(r, send)
	}
}

func TestEachWorkloadCatchesAStoreThatForgets(t *testing.T) {
	for _, w := range workload.All() {
		w.App.New = func() machine.StateMachine { return &forgetful{kv.App().New()} }
		w.App.Output = new(forgetful)
		system := newSystem("forgetful", []workload.Workload{w}, knobs(), func() invariant.Judge { return nil })
		if failure := system.Execute(system.Generate(1, trial.Shape{Faults: []fault.Kind{}})).Failure; failure == nil || failure.Invariant != w.Name {
			t.Errorf("%s: got %v", w.Name, failure)
		}
	}
}

func TestAmbushesWaitForProbesThatExist(t *testing.T) {
	for _, name := range midway() {
		if !slices.Contains(System().ProbeNames(env.KindSometimes), name) {
			t.Errorf("there is no probe %q", name)
		}
	}
}
