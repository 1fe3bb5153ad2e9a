package datadir_test

import (
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/datadir"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/internal/disktest"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

// cluster is nodes with tiny files, beside an operator's machine. Each input adds
// one to a counter, so its total is its last seq.
type cluster struct {
	*disktest.Machine
	nodes  []*sim.Process
	config transport.Config
	client *transport.Client
}

// newCluster starts nodes. The first has a copy of seed, if that is given.
func newCluster(m *disktest.Machine, id string, size int, seed *sim.Disk) *cluster {
	c := &cluster{Machine: m}
	limits := node.DefaultLimits()
	limits.SnapshotBytes, limits.BatchBytes, limits.WALSegmentBytes, limits.JournalSegmentBytes = 1000, 200, 4096, 600
	founders := make([]wire.Member, size)
	for i := range founders {
		config := node.Config{Cluster: id, ID: wire.NodeID(i + 1), Founders: founders, App: counter.App(), Limits: limits}
		p := m.World.Add(fmt.Sprint(id, "-", config.ID), func(e env.Env) { node.Start(e, config) }, sim.Unsupervised())
		founders[i] = wire.Member{ID: config.ID, Addr: p.Addr()}
		c.nodes, c.config.Seeds = append(c.nodes, p), append(c.config.Seeds, p.Addr())
	}
	if seed != nil {
		c.nodes[0].Disk().CopyFrom(seed)
	}
	m.Await(func(e env.Env, done func()) { c.client = transport.NewClient(e, c.config); done() })
	return c
}

// busy returns a cluster that has 30 records and, if asked, has trimmed some.
func busy(t testing.TB, seed uint64, size int, trimmed bool) *cluster {
	c := newCluster(disktest.New(t, seed), "old", size, nil)
	c.count(20)
	if trimmed {
		c.Await(func(_ env.Env, done func()) {
			c.client.Admin(wire.Admin{Op: wire.OpTrim, Seq: 15}, 0, func(err error) { c.Must(err); done() })
		})
	}
	c.count(10)
	c.Wait(time.Second)
	return c
}

func (c *cluster) submit(key string) (answer string) {
	c.Await(func(_ env.Env, done func()) {
		c.Must(c.client.Submit(&wire.Request{Key: key, Inputs: []wire.Input{{Payload: counter.Input(1)}}}, time.Minute, func(r []wire.Receipt, err error) {
			c.Must(err)
			answer = string(r[0].Replies[0])
			done()
		}))
	})
	return answer
}

func (c *cluster) count(n int) {
	for range n {
		c.submit("")
	}
}

func (c *cluster) wantNext(seq uint64) {
	c.Helper()
	if got, want := c.submit(""), fmt.Sprintf(`{"seq":%d,"total":%d}`, seq, seq); got != want {
		c.Fatalf("the next input got %s, want %s", got, want)
	}
}

// outcome is how a job ended, and the disk that it wrote.
type outcome struct {
	datadir.Summary
	err  error
	disk *sim.Disk
}

type job func(e env.Env, done func(datadir.Summary, error))

// begin starts a job on a new machine, which has the files of source under "source".
func begin(m *disktest.Machine, source *sim.Disk, run job) (p *sim.Process, wait func() outcome) {
	o, began := outcome{err: fmt.Errorf("crashed")}, false
	p = m.World.Add(fmt.Sprint("job", len(m.World.Processes())), func(e env.Env) {
		began = true
		run(e, func(s datadir.Summary, err error) { o.Summary, o.err = s, err; e.Stop(nil) })
	}, sim.Unsupervised())
	if o.disk = p.Disk(); source != nil {
		for _, name := range source.Files() {
			if data, err := source.ReadFile(name); err == nil && !strings.HasPrefix(name, "source/") {
				m.Must(o.disk.WriteFile(path.Join("source", name), data))
			}
		}
	}
	return p, func() outcome {
		m.Until(func() bool { return began && !p.Up() })
		return o
	}
}

func run(m *disktest.Machine, source *sim.Disk, j job) outcome {
	_, wait := begin(m, source, j)
	return wait()
}

func apps() []machine.App { return []machine.App{counter.App()} }

func backup(c *cluster) job {
	return func(e env.Env, done func(datadir.Summary, error)) {
		datadir.Backup(e, datadir.BackupConfig{Cluster: c.config}, done)
	}
}

func restore(id string, through uint64) job {
	return func(e env.Env, done func(datadir.Summary, error)) {
		datadir.Restore(e, datadir.RestoreConfig{Source: "source", Apps: apps(), Cluster: id, Through: through}, done)
	}
}

func replay(apps []machine.App) job {
	return func(e env.Env, done func(datadir.Summary, error)) {
		datadir.Replay(e, datadir.ReplayConfig{Source: "source", Apps: apps, Write: true}, done)
	}
}

func scan(m *disktest.Machine, source *sim.Disk, from, limit uint64) (all record.Frames) {
	m.Helper()
	each := func(frames record.Frames) error { all = append(all, frames...); return nil }
	m.Must(run(m, source, func(e env.Env, done func(datadir.Summary, error)) { datadir.Scan(e, "source", from, limit, each, done) }).err)
	return all
}

func (o outcome) wantError(t *testing.T, text string) {
	t.Helper()
	if o.err == nil || !strings.Contains(o.err.Error(), text) {
		t.Errorf("want an error with %q, got %v", text, o.err)
	}
}
