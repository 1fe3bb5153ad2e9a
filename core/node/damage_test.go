package node_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/internal/disktest"
	"github.com/sequencer/sequencer/transport/wire"
)

// everyDamage runs check on a new, busy cluster for each damage to the files of
// its first member. The others have files of the same names, more or less.
func everyDamage(t *testing.T, size int, check func(*ledger, disktest.Damage)) {
	busy := func(t *testing.T) *ledger {
		l := newLedger(t, 1, size)
		l.write(12)
		l.converge(uint64(len(l.acked)))
		l.run(100 * time.Millisecond)
		return l
	}
	step := 331
	if *exhaustive {
		step = 7
	}
	for _, d := range disktest.Damages(busy(t).members[0].Disk(), step) {
		if !t.Run(d.String(), func(t *testing.T) { check(busy(t), d) }) {
			return
		}
	}
}

func (l *ledger) restartAll() {
	for _, m := range l.members {
		m.PowerOff()
		m.Start()
	}
}

func TestAnyDamageToAMinorityIsRepaired(t *testing.T) {
	everyDamage(t, 3, func(l *ledger, d disktest.Damage) {
		if err := d.Apply(l.members[0].Disk()); err != nil {
			l.t.Fatal(err)
		}
		l.restartAll()
		l.write(1)
		l.audit()
	})
}

// The damaged node leads, and is where a node that was wiped has to get its data.
func TestDamageUnderARunningLeaderIsNotPassedOn(t *testing.T) {
	everyDamage(t, 3, func(l *ledger, d disktest.Damage) {
		if err := l.admin(wire.Admin{Op: wire.OpTransferLeader, Node: 1}); err != nil {
			l.t.Fatal(err)
		}
		disktest.Supervise(l.world, l.members[0].Process, func() bool { return true })
		if err := d.Apply(l.members[0].Disk()); err != nil {
			l.t.Fatal(err)
		}
		wiped := l.members[2]
		wiped.Kill()
		wiped.Disk().Wipe()
		wiped.Start()
		l.audit()
		l.write(12)
		l.audit()
	})
}

// carriesOn reports whether the cluster takes another input, which must then
// follow all that was acknowledged.
func (l *ledger) carriesOn() bool {
	var receipts []wire.Receipt
	payload := []byte("one more")
	l.user.Do(func(env.Env) {
		if err := l.client.Submit(new(inputs(payload)), 0, func(r []wire.Receipt, _ error) { receipts = r }); err != nil {
			l.t.Error(err)
		}
	})
	if _ = l.world.RunUntil(func() bool { return receipts != nil }, 10*time.Second); l.world.Err() != nil {
		l.t.Fatal(l.world.Err(), l.world.Failure().Stack)
	}
	if receipts == nil {
		return false
	}
	if l.acked = append(l.acked, payload); receipts[0].Seq != uint64(len(l.acked)) {
		l.t.Fatalf("an input got seq %d, after %d were acknowledged", receipts[0].Seq, len(l.acked)-1)
	}
	return true
}

func TestDamageToAMajorityNeverInventsHistory(t *testing.T) {
	stopped := 0
	everyDamage(t, 3, func(l *ledger, d disktest.Damage) {
		for _, m := range l.members[:2] {
			_ = d.Apply(m.Disk()) // the second may not have that file
		}
		if l.restartAll(); l.carriesOn() {
			l.audit()
			return
		}
		stopped++
		if !slices.ContainsFunc(l.members, func(m *member) bool { return strings.Contains(m.status().Problem, "restore") }) {
			l.t.Errorf("no node says what to do: %+v", l.members[0].status())
		}
	})
	if stopped == 0 {
		t.Error("no damage stopped the cluster")
	}
}

func TestASoleNodeCarriesOnOrNamesTheCure(t *testing.T) {
	everyDamage(t, 1, func(l *ledger, d disktest.Damage) {
		m := l.members[0]
		if err := d.Apply(m.Disk()); err != nil {
			l.t.Fatal(err)
		}
		l.restartAll()
		carriesOn := l.carriesOn()
		l.run(20 * time.Second) // for the scrub
		switch {
		case !carriesOn && (!errors.Is(m.stopped, node.ErrBeyondRepair) || !strings.Contains(m.stopped.Error(), "seqctl restore")):
			l.t.Errorf("it stopped with %v", m.stopped)
		case carriesOn && !strings.Contains(m.status().Problem, "is damaged"):
			l.audit()
		}
	})
}
