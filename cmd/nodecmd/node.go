package nodecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/cmd/nodecmd/internal/monitor"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/realnet"
	"github.com/sequencer/sequencer/transport/wire"
)

// pollInterval is how often a start looks whether its processes have got ready.
const pollInterval = 10 * time.Millisecond

// runningNode is a node as other goroutines see it.
type runningNode struct {
	process *realnet.Process
	node    *node.Node
}

func (s *server) startNode(host *realnet.Host, dir string, config node.Config, stop func(*node.Node)) (n runningNode, err error) {
	n.process, err = s.start(host, realnet.ProcessConfig{Name: fmt.Sprint("node", config.ID), Dir: dir}, func(e env.Env) part {
		started := node.Start(e, config)
		n.node = started
		return part{
			ready:    func(done func(error)) { done(nodeReadiness(started.Status())) },
			measure:  func(m *monitor.Meter) { measureNode(m, started.Status()) },
			shutdown: func() { stop(started) },
		}
	})
	return n, err
}

func (n runningNode) status(ctx context.Context) (wire.Status, error) {
	status := make(chan wire.Status, 1)
	if err := n.process.Call(ctx, func() { status <- n.node.Status() }); err != nil {
		return wire.Status{}, cmp.Or(n.process.Err(), err)
	}
	return <-status, nil
}

func nodeReadiness(s wire.Status) error {
	switch {
	case s.Ready:
		return nil
	case s.Problem != "":
		return errors.New(s.Problem)
	case s.Role == wire.RoleStarting:
		return errors.New("reading its disk")
	case s.Role == wire.RoleJoining:
		return errors.New("not a member of the cluster")
	case s.Leader == 0:
		return errors.New("no leader is known")
	}
	return errors.New("catching up")
}

func measureNode(m *monitor.Meter, s wire.Status) {
	m.Flag("node_is_leader", "Whether this node leads.", s.Role == wire.RoleLeader)
	m.Flag("node_has_leader", "Whether this node knows of a leader.", s.Leader != 0)
	m.Flag("node_problem", "Whether something needs attention; seqctl status says what.", s.Problem != "")
	m.Gauge("node_term", "The current term.", s.Term)
	m.Gauge("node_members", "Voters and learners.", uint64(len(s.Membership.Members)))
	m.Gauge("node_commit_index", "The last log entry known to be committed.", s.Commit)
	m.Gauge("node_applied_index", "The last log entry applied.", s.Applied)
	m.Gauge("node_snapshot_index", "The last log entry in the snapshot.", s.Snapshot)
	m.Gauge("node_first_seq", "The oldest record kept.", s.FirstSeq)
	m.Gauge("node_sessions", "Open client sessions.", s.Sessions)
	m.Counter("node_records", "Records journaled, which is also the last seq.", s.Journal.Seq)
	m.Counter("node_elections", "Elections that this node stood in.", s.Elections)
	m.Counter("node_snapshots_installed", "Snapshots taken over from the leader.", s.SnapshotsInstalled)
	m.Counter("node_repairs", "Damage repaired from peers.", s.Repairs)
	m.Counter("node_overloads", "Calls refused at a limit.", s.Overloads)
	for i, lag := range s.Lag {
		m.With("member", fmt.Sprint(s.Membership.Members[i].ID)).Gauge("node_member_lag_entries", "On the leader, how many log entries a member is behind.", lag)
	}
}

// join asks the cluster to add this node, unless it has been a member: one that
// was removed must not come back by being restarted.
func (s *server) join(n runningNode, members []env.Addr) error {
	status, err := n.status(s.ended)
	for ; err == nil && status.Role == wire.RoleStarting; status, err = n.status(s.ended) {
		time.Sleep(pollInterval)
	}
	if err != nil || status.Membership.Index != 0 {
		return err
	}
	c, err := s.connect(members...)
	if err != nil {
		return err
	}
	for s.ended.Err() == nil {
		// Adding a member that exists would move its address here, away from a node
		// that may be running. Its leader takes a wiped one back unasked.
		current, err := c.Members(s.ended)
		if member, exists := current.Find(status.Node); exists && member.Addr != s.host.Addr() {
			return fmt.Errorf(`node %d is a member at %s; choose another --id, or move it with "seqctl member add"`, member.ID, member.Addr)
		}
		if err == nil {
			err = c.AddMember(s.ended, status.Node, string(s.host.Addr()))
		}
		if refusal, refused := errors.AsType[*client.Refusal](err); err == nil || refused && !refusal.Code.Retryable() {
			return err
		}
		s.log.Warn("not added to the cluster yet", "error", err)
		time.Sleep(pollInterval)
	}
	return nil
}
