// Package live runs the simulator's workloads, fault schedules and checkers
// against real seqnode processes on loopback. Signals kill and pause them, and a
// proxy on each link partitions them, so it needs no privileges.
//
// It imports scenarios/workload, sim's nemesis, checkers and reports, and realnet.
package live

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/sequencer/sequencer/realnet/harness"
	"github.com/sequencer/sequencer/scenarios/workload"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/check"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/nemesis"
	"github.com/sequencer/sequencer/sim/report"
	"github.com/sequencer/sequencer/transport/wire"
)

// Config describes a run.
type Config struct {
	// Program is a node binary that has the workload's application.
	Program  string
	Workload workload.Workload
	Faults   []fault.Kind // among Kinds
	Nodes    int
	// Seed draws the operations and the faults. Real timing does the rest, so a
	// run does not repeat exactly.
	Seed            uint64
	TimeLimit       time.Duration
	Rate            float64 // operations per second
	NemesisInterval time.Duration
	// Store is the directory in which each run gets one of its own.
	Store string
	// Command is shown on the run's page.
	Command string
	// Progress is told of each phase and fault.
	Progress func(line string)
}

// Kinds returns the faults that have an effect on a real cluster of some size.
func Kinds(nodes int) []fault.Kind {
	return slices.DeleteFunc(nemesis.Portable(), func(k fault.Kind) bool {
		return k == fault.CutZone || k == fault.Ring && nodes < 4 || k == fault.Bridge && nodes < 3 || k == fault.CutLink && nodes < 2
	})
}

// Result is what came of a run. It is also the run's results.json.
type Result struct {
	OK       bool               `json:"ok"`
	Workload string             `json:"workload"`
	Seed     uint64             `json:"seed"`
	OpsAcked int                `json:"ops_acked"`
	Faults   map[fault.Kind]int `json:"faults"` // those that struck
	// SnapshotsInstalled counts the times that a node caught up by a snapshot, once
	// the cluster was founded.
	SnapshotsInstalled uint64 `json:"snapshots_installed"`
	check.Result
	Dir string `json:"dir"`
}

// patience is how long a cluster may take to start, and to settle at the end.
const patience = time.Minute

// Run runs a workload under faults, heals them, checks the history, and writes
// it all to the store. If ctx ends early, what there is gets checked, but it is
// no pass. No process outlives the call.
func Run(ctx context.Context, config Config) (*Result, error) {
	dir, err := newRunDir(config)
	if err != nil {
		return nil, err
	}
	config.Progress(fmt.Sprintf("%s: starting %d nodes in %s", config.Workload.Name, config.Nodes, dir))
	starting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	c, err := startCluster(starting, config, dir)
	if err != nil {
		return nil, fmt.Errorf("start the cluster: %w", err)
	}
	defer c.close()

	s := &session{Config: config, cluster: c, start: time.Now()}
	if s.clients, err = startClients(c, config, s.now); err != nil {
		return nil, err
	}
	s.result = Result{Workload: config.Workload.Name, Seed: config.Seed, Faults: map[fault.Kind]int{}, Dir: dir}
	s.play(ctx)
	unsettled := s.settle(ctx)
	crashed := c.crashed()
	if err := errors.Join(s.clients.stop(), c.broken); err != nil {
		return nil, err
	}
	c.close()
	s.judge(ctx.Err() != nil, crashed, unsettled)
	if s.result.OK {
		for _, server := range c.servers {
			err = errors.Join(err, os.RemoveAll(server.DataDir))
		}
	}
	return &s.result, errors.Join(err, s.save())
}

// A session is a run in progress.
type session struct {
	Config
	cluster *cluster
	clients *clients
	start   time.Time
	bands   []report.Band
	result  Result
}

func (s *session) now() time.Duration { return time.Since(s.start) }

func (s *session) say(format string, args ...any) {
	s.Progress(fmt.Sprintf("%6.1fs ", s.now().Seconds()) + fmt.Sprintf(format, args...))
}

// play has the nemesis at work for the time limit, and then heals everything.
func (s *session) play(ctx context.Context) {
	n := nemesis.New(s.cluster, s.Seed)
	bands := map[*nemesis.Strike]int{}
	n.Began = func(strike *nemesis.Strike) {
		s.result.Faults[strike.Kind]++
		bands[strike], s.bands = len(s.bands), append(s.bands, report.Band{From: s.now(), Name: string(strike.Kind)})
		s.say("%s", strike.What())
	}
	n.Ended = func(strike *nemesis.Strike) {
		band := &s.bands[bands[strike]]
		band.To, band.Text = s.now(), fmt.Sprintf("%s, on %v", strike.What(), strike.Victims)
		s.say("healed %v", strike.Victims)
	}
	schedule := fault.Generator{Kinds: s.Faults, Rand: sim.NewRand(s.Seed, "faults"), Aim: fault.Aim{
		Groups: append(slices.Repeat([]string{groupNode}, 5), groupGateway),
		Roles:  []string{wire.RoleLeader.String()},
	}}
	for _, f := range schedule.Regular(s.NemesisInterval, s.TimeLimit) {
		n.Add(f, f.At)
	}
	ctx, cancel := context.WithTimeout(ctx, s.TimeLimit)
	defer cancel()
	s.cluster.run(ctx)
	n.HealAll()
}

// settle waits for the healed cluster to answer the final reads and converge.
func (s *session) settle(ctx context.Context) error {
	if ctx.Err() != nil || s.cluster.crashed() != nil {
		return nil
	}
	s.say("waiting for the cluster to settle")
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := s.clients.finish(ctx); err != nil {
		return err
	}
	return harness.Poll(ctx, func() error { return s.cluster.converged(ctx) })
}

// judge adds what the harness saw to the checker's verdict.
func (s *session) judge(interrupted bool, crashed *harness.Server, unsettled error) {
	r := &s.result
	r.Result, r.OpsAcked, r.SnapshotsInstalled = s.clients.run.Check(), s.clients.run.Acked(), s.cluster.snapshotsInstalled()
	object := func(verdict check.Verdict, name, format string, args ...any) {
		anomaly, at := check.Anomaly{Name: name, Sentence: fmt.Sprintf(format, args...)}, len(r.Anomalies)
		if r.Verdict != check.Invalid {
			r.Verdict, at = verdict, 0
		}
		r.Anomalies = slices.Insert(r.Anomalies, at, anomaly)
	}
	switch {
	case interrupted:
		object(check.Undecided, "interrupted", "The run was interrupted before its end.")
	case crashed != nil:
		object(check.Invalid, "crashed", "%s ended by itself; its log is %s.", crashed.Name, crashed.LogPath)
	case unsettled != nil:
		object(check.Invalid, "stuck", "The cluster had not settled %v after the last fault healed: %v.", patience, unsettled)
	case r.OpsAcked == 0:
		object(check.Undecided, "no-progress", "No operation succeeded, so there is nothing to check.")
	}
	r.OK = r.Verdict == check.Valid
}
