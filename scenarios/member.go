package scenarios

import (
	"math"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/journal"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/core/snapshot"
	"github.com/sequencer/sequencer/core/wal"
	"github.com/sequencer/sequencer/scenarios/invariant"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/transport/wire"
)

// A member is a node's process, and what has been seen of it through all its starts.
type member struct {
	*sim.Process
	cluster  *cluster
	id       wire.NodeID
	promises *invariant.Promises
	harm

	said        wire.Status // at its last change
	depositions int         // how often it has lost the lead while running
	life
}

// life is the part of a member that begins anew with each start.
type life struct {
	env       env.Env
	node      *node.Node
	recovered bool
	leading   bool
	applied   uint64
	askedAt   time.Duration
}

func (c *cluster) addNode(number int) {
	m := &member{cluster: c, id: wire.NodeID(number)}
	m.Process = c.Add(processName(groupNode, number), m.start, c.zone(number))
	m.promises = invariant.NewPromises(c.Fail, m.Name(), m.durableLog)
	m.Disk().OnOp(m.diskOp)
	c.nodes, c.setup.Nodes = append(c.nodes, m), append(c.setup.Nodes, m.Addr())
}

func (m *member) start(e env.Env) {
	c := m.cluster
	m.life = life{env: e}
	m.node = node.Start(e, node.Config{
		Cluster: clusterID, ID: m.id, Founders: m.founders(), App: c.workload.App, Keys: c.keys, Limits: c.limits, Observer: m,
	})
	c.shutdowns[m.Process] = m.node.Shutdown
	m.Describe(func() sim.State {
		s := m.node.Status()
		return sim.State{Role: s.Role.String(), Term: s.Term, Detail: "seq=" + strconv.FormatUint(s.Journal.Seq, 10)}
	})
}

// founders is the node's list of peers. A sole founder's operator drops it once
// the cluster has grown, or an empty disk would found a second cluster.
func (m *member) founders() (founders []wire.Member) {
	count := m.cluster.number("nodes")
	if int(m.id) > count || count == 1 && len(m.cluster.roles.PreviousMembers().Members) > 0 {
		return nil
	}
	for _, founder := range m.cluster.nodes[:count] {
		founders = append(founders, wire.Member{ID: founder.id, Addr: founder.Addr()})
	}
	return founders
}

// Applied implements node.Observer.
func (m *member) Applied(frames record.Frames) {
	before := m.cluster.journal.Last()
	m.applied = m.cluster.journal.Applied(m.Name(), m.applied, frames)
	if m.cluster.journal.Last() > before {
		m.cluster.askDeposed(m)
	}
}

// Changed implements node.Observer.
func (m *member) Changed(s wire.Status) {
	c := m.cluster
	if !m.Up() {
		return // it was crashed earlier in this step
	}
	m.noteRecovery()
	newMembers := s.Membership.Index > c.roles.Members().Index
	c.roles.Changed(&s, m.Boots())
	c.journal.Keeps(m.Name(), s.FirstSeq)
	wasLeading := m.leading
	m.said, m.leading = s, s.Role == wire.RoleLeader
	if newMembers {
		probeMembersChanged.Hit(m.env)
	}
	switch {
	case m.leading && !wasLeading:
		c.ask(m)
		probeBecameLeader.Hit(m.env)
	case wasLeading && !m.leading:
		m.depositions++
	}
}

// noteRecovery runs before a node's first act after a start.
func (m *member) noteRecovery() {
	if m.recovered {
		return
	}
	m.recovered = true
	incarnation := m.node.Status().Incarnation
	if incarnation != m.incarnation {
		m.incarnation, m.bornAtBoot = incarnation, m.Boots()
	}
	m.promises.Recovered(incarnation, m.damaged)
	if m.logSpoilt() {
		return
	}
	if m.damaged || m.LastExit().Cause == sim.Stopped || m.cluster.restarts.due() {
		m.promises.Kept()
	}
}

// durableFiles lists what a power loss would leave of a directory.
func (m *member) durableFiles(dir string) (names []string) {
	for _, file := range m.Disk().DurableFiles() {
		if name, inside := strings.CutPrefix(file, dir+"/"); inside {
			names = append(names, name)
		}
	}
	return names
}

func (m *member) durableBytes(dir, name string) []byte {
	data, _ := m.Disk().ReadDurable(path.Join(dir, name), 0, math.MaxInt32) // it has just been listed
	return data
}

func (m *member) durableLog() (wal.Recovered, error) {
	return wal.Inspect(m.durableFiles(node.WALDir), func(name string) []byte { return m.durableBytes(node.WALDir, name) })
}

// diskOp checks that a snapshot never gets ahead of the journal: once the log is
// compacted, nothing could derive the records in between.
func (m *member) diskOp(op sim.DiskOp) {
	if op.Kind != sim.OpRename || op.Err != nil || m.damaged || !op.Matches(node.SnapshotDir) || !m.cluster.snapshots.due() && !m.cluster.provoked[m.Process] {
		return
	}
	file, _ := m.Disk().ReadFile(op.To) // what is wrong with it shows in Decode
	contents, err := snapshot.Decode(snapshot.Image{file})
	if err != nil {
		m.cluster.Fail(invariantSnapshotBacked, "%s put a snapshot in place that cannot be read: %v", m.Name(), err)
		return
	}
	need := contents.Meta.Journal.Seq
	if have := m.durableSeq(); have < need && !m.cluster.journal.MayLack(need) {
		m.cluster.Fail(invariantSnapshotBacked, "%s put a snapshot at seq %d in place while a power loss would end its journal at seq %d", m.Name(), need, have)
	}
}

// auditFiles compares the journal's files with the true journal. They may lack its
// newest records, and still have some that were trimmed.
func (m *member) auditFiles() {
	var frames record.Frames
	for _, name := range m.Disk().Files() {
		if strings.HasPrefix(name, node.JournalDir+"/") {
			file, _ := m.Disk().ReadFile(name) // it has just been listed
			frames = append(frames, journal.SegmentFrames(file)...)
		}
	}
	first := m.node.Status().FirstSeq
	_, kept, _ := frames.Cut(first - 1)
	if len(kept) > 0 && record.Frame(kept).Seq() != first {
		m.cluster.Fail(invariant.JournalsDense, "the journal of %s starts at seq %d, and its files at seq %d", m.Name(), first, record.Frame(kept).Seq())
	}
	m.cluster.journal.Served("the disk of "+m.Name(), kept)
}

func (m *member) durableSeq() (last uint64) {
	names := m.durableFiles(node.JournalDir)
	for i := len(names) - 1; i >= 0 && last == 0; i-- {
		for f := range journal.SegmentFrames(m.durableBytes(node.JournalDir, names[i])).All() {
			last = f.Seq()
		}
	}
	return last
}
