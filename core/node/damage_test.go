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

// rot flips a bit in the first file of a directory that is long enough.
func (m *member) rot(t *testing.T, dir string, offset int64) {
	t.Helper()
	files := m.Disk().Files()
	first := slices.IndexFunc(files, func(name string) bool {
		data, _ := m.Disk().ReadFile(name)
		return strings.HasPrefix(name, dir+"/") && int64(len(data)) > offset
	})
	if err := m.Disk().FlipBit(files[first], 8*offset); err != nil {
		t.Fatal(err)
	}
}

// No member changes here, so nothing else calls for a new snapshot.
func TestALaggingNodeGetsPastTheLeadersRottenSnapshot(t *testing.T) {
	c := newCluster(t, 1, 3)
	c.converge(c.count(1))
	lagging := c.follower()
	lagging.Kill()
	seq := c.count(200)
	c.run(time.Second)
	c.leader().rot(t, node.SnapshotDir, 100)
	lagging.Start()
	c.converge(seq)
}

func TestARepeatWhoseOnlyRecordIsRottenDoesNotHoldUpItsClient(t *testing.T) {
	c := newCluster(t, 1, 1, withScript)
	q := inputs(make([]byte, 500))
	q.Key = "once"
	if _, err := c.submit(q); err != nil {
		t.Fatal(err)
	}
	c.count(100)
	c.members[0].rot(t, node.JournalDir, 300)
	if again, err := c.submit(q); err != nil || again[0].Seq != 1 || !again[0].Incomplete {
		t.Fatalf("the repeat got %v, %v", again, err)
	}
	if seq := c.count(1); seq != 102 {
		t.Fatalf("the next input took seq %d", seq)
	}
}
