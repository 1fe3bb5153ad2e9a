package ctlcmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/cmd/internal/show"
	"github.com/sequencer/sequencer/transport/wire"
)

// nodeTimeout is how long each member has to give its status.
const nodeTimeout = time.Second

type clusterStatus struct {
	Cluster string       `json:"cluster"`
	App     string       `json:"app"`
	Leader  wire.NodeID  `json:"leader"` // zero if there is none
	Nodes   []nodeStatus `json:"nodes"`
}

type nodeStatus struct {
	ID      wire.NodeID `json:"id"`
	Addr    string      `json:"addr"`
	Role    string      `json:"role"`
	Problem string      `json:"problem,omitempty"`
	*nodeDetails
}

// nodeDetails are known of a node that answers.
type nodeDetails struct {
	Ready              bool   `json:"ready"`
	Term               uint64 `json:"term"`
	Commit             uint64 `json:"commit"`
	Applied            uint64 `json:"applied"`
	Snapshot           uint64 `json:"snapshot"`
	FirstSeq           uint64 `json:"first_seq"`
	LastSeq            uint64 `json:"last_seq"`
	JournalHash        string `json:"journal_hash"`
	Sessions           uint64 `json:"sessions"`
	Elections          uint64 `json:"elections"`
	SnapshotsInstalled uint64 `json:"snapshots_installed"`
	Repairs            uint64 `json:"repairs"`
	Overloads          uint64 `json:"overloads"`
}

func (s *settings) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show each node's view of the cluster",
		Long:  "Ask every member for its status. It works without a quorum, and exits with 1 if no node leads.",
		Example: `  seqctl status
  seqctl status --json`,
		Args: cobra.NoArgs,
		RunE: s.withClient(func(ctx context.Context, c *client.Client, out *printer, _ []string) error {
			status, err := surveyCluster(ctx, c)
			if err != nil {
				return err
			}
			if err := out.table(status, status.rows()); err != nil || status.Leader != 0 {
				return err
			}
			return errors.New("no node is leading")
		}),
	}
}

func surveyCluster(ctx context.Context, c *client.Client) (clusterStatus, error) {
	info, err := c.Info(ctx)
	if err != nil {
		return clusterStatus{}, fmt.Errorf("cannot connect: %w", err)
	}
	first, err := c.Status(ctx)
	if err != nil {
		return clusterStatus{}, err
	}
	members := slices.Clone(first.Membership.Members)
	if _, listed := first.Membership.Find(first.Node); !listed {
		members = append(members, wire.Member{ID: first.Node})
	}
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	status := clusterStatus{Cluster: info.Cluster, App: info.App, Nodes: make([]nodeStatus, len(members))}
	var asking sync.WaitGroup
	for i, m := range members {
		if m.ID == first.Node {
			status.Nodes[i] = describeNode(m, first, nil)
			continue
		}
		asking.Go(func() {
			own, err := c.StatusOf(ctx, string(m.Addr))
			status.Nodes[i] = describeNode(m, own, err)
		})
	}
	asking.Wait()
	// Behind a gateway, the leader may be out of reach and yet be known.
	term := first.Term
	if first.Ready {
		status.Leader = first.Leader
	}
	for _, n := range status.Nodes {
		if n.Role == wire.RoleLeader.String() && n.Term >= term {
			status.Leader, term = n.ID, n.Term
		}
	}
	return status, nil
}

func describeNode(m wire.Member, s *wire.Status, err error) nodeStatus {
	if err != nil {
		return nodeStatus{ID: m.ID, Addr: string(m.Addr), Role: "unreachable", Problem: err.Error()}
	}
	return nodeStatus{ID: m.ID, Addr: string(m.Addr), Role: s.Role.String(), Problem: s.Problem, nodeDetails: &nodeDetails{
		Ready: s.Ready, Term: s.Term, Commit: s.Commit, Applied: s.Applied, Snapshot: s.Snapshot,
		FirstSeq: s.FirstSeq, LastSeq: s.Journal.Seq, JournalHash: fmt.Sprintf("%016x", s.Journal.Hash), Sessions: s.Sessions,
		Elections: s.Elections, SnapshotsInstalled: s.SnapshotsInstalled, Repairs: s.Repairs, Overloads: s.Overloads}}
}

func (s clusterStatus) rows() []string {
	rows := []string{fmt.Sprintf("cluster %s, application %s", show.Text(s.Cluster), show.Text(s.App)),
		"ID\tADDRESS\tROLE\tREADY\tTERM\tFIRST SEQ\tLAST SEQ\tJOURNAL HASH"}
	var problems []string
	for _, n := range s.Nodes {
		details := "-\t-\t-\t-\t-"
		if n.nodeDetails != nil {
			details = fmt.Sprintf("%t\t%d\t%d\t%d\t%s", n.Ready, n.Term, n.FirstSeq, n.LastSeq, n.JournalHash)
		}
		rows = append(rows, fmt.Sprintf("%d\t%s\t%s\t%s", n.ID, show.Text(n.Addr), n.Role, details))
		if n.Problem != "" {
			problems = append(problems, fmt.Sprintf("node %d: %s", n.ID, show.Text(n.Problem)))
		}
	}
	return append(rows, problems...)
}
