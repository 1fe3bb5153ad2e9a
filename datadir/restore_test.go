package datadir_test

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/journal"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/datadir"
	"github.com/sequencer/sequencer/internal/disktest"
	"github.com/sequencer/sequencer/sim"
)

func TestABackupThroughFailuresSeedsANewCluster(t *testing.T) {
	for seed := range uint64(40) {
		c := busy(t, seed, 3, seed%2 == 1)
		random := c.World.Rand("test")
		lagging := c.nodes[random.IntN(3)]
		lagging.Pause()
		c.count(3)
		lagging.Resume()
		_, wait := begin(c.Machine, nil, backup(c))
		victim := c.nodes[random.IntN(3)]
		c.World.After(time.Duration(random.IntN(30_000))*time.Microsecond, victim.PowerOff)
		c.count(2)
		taken := wait()
		if taken.err != nil || taken.Last < 33 || taken.Cluster != "old" {
			t.Fatalf("seed %d: the backup is %+v", seed, taken)
		}
		taken.disk.PowerOff()
		restored := run(c.Machine, taken.disk, restore("new", 0))
		c.Must(restored.err)
		restored.disk.PowerOff()
		fresh := newCluster(c.Machine, "new", 3, restored.disk)
		fresh.wantNext(taken.Last + 1)
		fresh.Wait(5 * time.Second)
		want := scan(c.Machine, taken.disk, 0, 0)
		for _, p := range fresh.nodes {
			if !bytes.HasPrefix(scan(c.Machine, p.Disk(), 0, 0), want) {
				t.Fatalf("seed %d: %s lacks the old records", seed, p.Name())
			}
		}
	}
}

func TestBackupAvoidsDamagedNodes(t *testing.T) {
	c := busy(t, 1, 3, false)
	c.Must(c.nodes[0].Disk().FlipBit("snapshot/current", 700))
	if o := run(c.Machine, nil, backup(c)); o.err != nil || o.Last != 30 {
		t.Errorf("got %+v", o)
	}
}

func TestBackupGivesUp(t *testing.T) {
	c := busy(t, 1, 3, false)
	p, wait := begin(c.Machine, nil, backup(c))
	p.Disk().Inject(func(op sim.DiskOp) sim.Mishap {
		if op.Kind == sim.OpWrite {
			return sim.NoSpace
		}
		return sim.NoMishap
	})
	wait().wantError(t, env.ErrDiskFull.Error())

	p, wait = begin(c.Machine, nil, backup(c))
	p.Disk().CopyFrom(c.nodes[0].Disk())
	wait().wantError(t, "is not empty")

	p, wait = begin(c.Machine, nil, backup(c))
	p.Disk().OnOp(func(op sim.DiskOp) {
		for _, n := range c.nodes {
			if op.Kind == sim.OpWrite {
				n.Kill()
			}
		}
	})
	wait().wantError(t, "no more of the journal has come for 30s")
}

func TestARestoredClusterHasANewID(t *testing.T) {
	c := busy(t, 1, 1, false)
	run(c.Machine, c.nodes[0].Disk(), restore("old", 0)).wantError(t, "needs another id")
	restored := run(c.Machine, c.nodes[0].Disk(), restore("new", 0))
	impostor := newCluster(disktest.New(t, 1), "old", 1, restored.disk)
	if impostor.Wait(time.Second); !errors.Is(impostor.nodes[0].LastExit().Err, node.ErrNotOurs) {
		t.Errorf("under the old id, the node ended with %v", impostor.nodes[0].LastExit())
	}
}

func TestRestoreThroughASeq(t *testing.T) {
	c := busy(t, 1, 1, false)
	restored := run(c.Machine, c.nodes[0].Disk(), restore("new", 3))
	c.Must(restored.err)
	newCluster(c.Machine, "new", 1, restored.disk).wantNext(4)
	run(c.Machine, c.nodes[0].Disk(), restore("newer", 31)).wantError(t, "goes from 1 to 30")

	c = busy(t, 1, 1, true)
	run(c.Machine, c.nodes[0].Disk(), restore("new", 16)).wantError(t, "no state is known to start from")
}

func TestRestoreKeepsWhatOnlyTheLogHas(t *testing.T) {
	salvaged := uint64(0)
	for seed := range uint64(20) {
		c := busy(t, seed, 1, seed%2 == 1)
		c.submit("once")
		c.submit("once") // in the log twice, and in the journal once
		c.count(int(seed % 5))
		c.nodes[0].PowerOff()
		last := 31 + seed%5
		restored := run(c.Machine, c.nodes[0].Disk(), restore("new", 0))
		if restored.err != nil || restored.Last != last {
			t.Fatalf("seed %d: %d inputs were acknowledged, and the restore is %+v", seed, last, restored)
		}
		salvaged += restored.Salvaged
		newCluster(c.Machine, "new", 1, restored.disk).wantNext(last + 1)
		if o := run(c.Machine, c.nodes[0].Disk(), restore("new", last-1)); o.err != nil || o.Last != last-1 {
			t.Fatalf("seed %d: through %d, the restore is %+v", seed, last-1, o)
		}
	}
	if salvaged == 0 {
		t.Error("no journal lost a record")
	}
}

func TestRestoreAfterASeq(t *testing.T) {
	c := busy(t, 1, 1, false)
	disk := c.nodes[0].Disk()
	c.Must(disk.Remove("journal/00000000000000000001.seg"))
	for _, after := range []uint64{15, run(c.Machine, disk, restore("new", 0)).Snapshot} {
		m := disktest.New(t, 1)
		restored := run(m, disk, func(e env.Env, done func(datadir.Summary, error)) {
			datadir.Restore(e, datadir.RestoreConfig{Source: "source", Apps: apps(), Cluster: "new", After: after}, done)
		})
		if restored.err != nil || restored.First != after+1 {
			t.Fatalf("got %+v", restored)
		}
		newCluster(m, "new", 3, restored.disk).wantNext(31)
	}
}

func TestACrashLeavesNothingThatPassesForWhole(t *testing.T) {
	c := busy(t, 1, 1, true)
	whole := run(c.Machine, nil, backup(c))
	for n := 1; n <= whole.disk.Mutations(); n++ {
		p, wait := begin(c.Machine, nil, backup(c))
		p.Disk().PowerOffAfter(n)
		if o := run(c.Machine, wait().disk, restore("new", 0)); o.err == nil && o.Last != 30 {
			t.Fatalf("a backup that crashed at mutation %d restores to %+v", n, o)
		}
	}
	for n := 1; n <= run(c.Machine, whole.disk, restore("new", 0)).disk.Mutations(); n++ {
		m := disktest.New(t, uint64(n))
		p, wait := begin(m, whole.disk, restore("new", 0))
		p.Disk().PowerOffAfter(n)
		disk := wait().disk
		_, err := disk.ReadFile("identity")
		if _, copyErr := disk.ReadFile("identity.copy"); err != nil && copyErr != nil {
			continue // it left an empty directory
		}
		fresh := newCluster(m, "new", 1, disk)
		if fresh.Wait(time.Second); !errors.Is(fresh.nodes[0].LastExit().Err, node.ErrNotOurs) {
			fresh.wantNext(31)
		}
	}
}

func TestRestoreIsWholeOrSaysHowFarItCanGo(t *testing.T) {
	c := busy(t, 1, 1, false)
	taken := run(c.Machine, nil, backup(c)).disk
	for _, source := range []*sim.Disk{taken, c.nodes[0].Disk()} {
		m := disktest.New(t, 1)
		m.Disk().CopyFrom(source)
		m.EveryDamage(211, func(m *disktest.Machine, d disktest.Damage) {
			last, o := uint64(30), run(m, m.Disk(), restore("new", 0))
			if damage, ok := errors.AsType[*journal.DamageError](o.err); ok {
				if last = damage.Seq - 1; last == 0 {
					return
				}
				o = run(m, m.Disk(), restore("new", last))
			}
			if o.err != nil || o.Last != last {
				m.Fatalf("got %+v", o)
			}
			newCluster(m, "new", 1, o.disk).wantNext(last + 1)
		})
	}
}
