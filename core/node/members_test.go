package node_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/transport/wire"
)

func TestJoinTransferAndRemove(t *testing.T) {
	c := newCluster(t, 1, 3)
	seq := c.count(50)
	newcomer := c.add(nil)
	for _, a := range []wire.Admin{
		{Op: wire.OpAddMember, Node: 4, Addr: newcomer.Addr()},
		{Op: wire.OpTransferLeader, Node: 4},
	} {
		if err := c.admin(a); err != nil {
			t.Fatal(err)
		}
		c.converge(seq)
	}
	if c.leader() != newcomer {
		t.Fatalf("%s leads", c.leader().Name())
	}
	if err := c.admin(wire.Admin{Op: wire.OpRemoveMember, Node: 4}); err != nil {
		t.Fatal(err)
	}
	c.converge(c.count(1), c.members[:3]...)
	if members := c.leader().status().Membership.Members; len(members) != 3 {
		t.Fatalf("members: %v", members)
	}
}

func TestRemovalsThatWouldStopTheClusterAreRefused(t *testing.T) {
	if err := newCluster(t, 1, 1).admin(wire.Admin{Op: wire.OpRemoveMember, Node: 1}); codeOf(err) != wire.CodeInvalid {
		t.Errorf("removing the only voter: %v", err)
	}
	c := newCluster(t, 1, 3)
	c.converge(c.count(1))
	leader, down := c.leader(), c.follower()
	down.Kill()
	c.run(3 * time.Second)
	third := 6 - leader.config.ID - down.config.ID
	if err := c.admin(wire.Admin{Op: wire.OpRemoveMember, Node: third}); err == nil {
		t.Error("removed one of the two voters that are up")
	}
	c.count(1)
}

// flipAll damages each file under a directory.
func flipAll(t *testing.T, m *member, dir string) {
	t.Helper()
	for _, name := range m.Disk().Files() {
		if strings.HasPrefix(name, dir) {
			data, _ := m.Disk().ReadFile(name)
			for i := 100; i < len(data); i += 100 {
				data[i] ^= 1
			}
			if err := m.Disk().WriteFile(name, data); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestADamagedNodeComesBackAsANewIncarnation(t *testing.T) {
	for _, dir := range []string{"everything", node.WALDir, node.SnapshotDir} {
		for id := range 3 {
			c := newCluster(t, 1, 3)
			c.converge(c.count(80))
			m := c.members[id]
			before := m.status().Incarnation
			m.Kill()
			if flipAll(t, m, dir); dir == "everything" {
				m.Disk().Wipe()
			}
			m.Start()
			c.converge(c.count(5))
			if m.status().Incarnation == before {
				t.Errorf("node %d lost %s, and kept its incarnation", id+1, dir)
			}
		}
	}
}

func TestRottenRecordsAreFetchedAgain(t *testing.T) {
	c := newCluster(t, 1, 3)
	seq := c.count(200)
	c.converge(seq)
	m := c.follower()
	name := m.Disk().Files()[slices.IndexFunc(m.Disk().Files(), func(f string) bool { return strings.HasSuffix(f, ".seg") })]
	intact, _ := m.Disk().ReadFile(name)
	if err := m.Disk().FlipBit(name, int64(4*len(intact))); err != nil {
		t.Fatal(err)
	}
	c.await("the repair", func() bool { now, _ := m.Disk().ReadFile(name); return slices.Equal(now, intact) })
	c.converge(seq)
}

func TestDamageToMostNodesStopsTheCluster(t *testing.T) {
	c := newCluster(t, 1, 3)
	c.converge(c.count(10))
	for _, m := range c.members[:2] {
		m.Kill()
		m.Disk().Wipe()
		m.Start()
	}
	c.run(time.Minute)
	for _, m := range c.members {
		if s := m.status(); s.Role == wire.RoleLeader {
			t.Errorf("%+v", s)
		}
	}
}

func TestADamagedSoleNodeStopsAndKeepsItsFiles(t *testing.T) {
	c := newCluster(t, 1, 1)
	c.count(10)
	m := c.members[0]
	m.Kill()
	flipAll(t, m, node.WALDir)
	walFiles := func() []string {
		return slices.DeleteFunc(m.Disk().Files(), func(f string) bool { return !strings.HasSuffix(f, ".wal") })
	}
	files := walFiles()
	m.Start()
	c.run(time.Minute)
	if !errors.Is(m.stopped, node.ErrBeyondRepair) || !slices.Equal(files, walFiles()) {
		t.Fatalf("stopped with %v; had %v, has %v", m.stopped, files, walFiles())
	}
}

func TestANewNodeJoinsAfterATrim(t *testing.T) {
	c := newCluster(t, 1, 3)
	seq := c.count(200)
	if err := c.admin(wire.Admin{Op: wire.OpTrim, Seq: 150}); err != nil {
		t.Fatal(err)
	}
	c.run(time.Second)
	newcomer := c.add(nil)
	if err := c.admin(wire.Admin{Op: wire.OpAddMember, Node: 4, Addr: newcomer.Addr()}); err != nil {
		t.Fatal(err)
	}
	c.converge(seq)
	for _, m := range c.members {
		if first := m.status().FirstSeq; first <= 1 || first > 150 {
			t.Errorf("%s keeps records from seq %d", m.Name(), first)
		}
	}
}

// In an idle cluster, a dead voter's log is as long as any other.
func TestALeaderDoesNotHandOverToADeadVoter(t *testing.T) {
	c := newCluster(t, 1, 5)
	c.converge(c.count(1))
	leader, dead := c.leader(), c.follower()
	dead.Kill()
	c.run(5 * time.Second)
	if err := c.admin(wire.Admin{Op: wire.OpRemoveMember, Node: leader.config.ID}); err != nil {
		t.Error(err)
	}
	c.count(1)
}
