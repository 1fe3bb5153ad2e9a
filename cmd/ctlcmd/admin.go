package ctlcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/cmd/internal/show"
	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/transport/wire"
)

type memberJSON struct {
	ID    wire.NodeID `json:"id"`
	Addr  string      `json:"addr"`
	Voter bool        `json:"voter"`
}

func (s *settings) memberCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "member", Short: "List, watch, add and remove nodes",
		Example: "  seqctl member list\n  seqctl member add 4 127.0.0.1:7004\n  seqctl member remove 2"}
	cmd.AddCommand(&cobra.Command{
		Use: "list", Short: "List the voters and learners", Example: "  seqctl member list --json", Args: cobra.NoArgs,
		RunE: s.withClient(listMembers),
	}, &cobra.Command{
		Use: "watch", Short: "List the members after each change, until interrupted", Example: "  seqctl member watch --json", Args: cobra.NoArgs,
		RunE: s.withClient(watchMembers),
	}, &cobra.Command{
		Use: "add ID HOST:PORT", Short: "Add a node, or give a member a new address", Args: cobra.ExactArgs(2),
		Long: `Add a node as a learner. The leader makes it a voter once it has caught up.
With the ID of a member, this changes its address, which replaces a machine.`,
		Example: "  seqctl member add 4 127.0.0.1:7004",
		RunE: s.withClient(func(ctx context.Context, c *client.Client, out *printer, args []string) error {
			id, err := parseNodeID(args[0])
			if err != nil {
				return err
			}
			if err := c.AddMember(ctx, id, args[1]); errors.Is(err, client.ErrBadAddress) {
				return cli.Usagef("%w", err)
			} else if err != nil {
				return err
			}
			return listMembers(ctx, c, out, nil)
		}),
	}, &cobra.Command{
		Use: "remove ID", Short: "Remove a node", Example: "  seqctl member remove 2", Args: cobra.ExactArgs(1),
		RunE: s.withClient(func(ctx context.Context, c *client.Client, out *printer, args []string) error {
			id, err := parseNodeID(args[0])
			if err == nil {
				err = removeMember(ctx, c, id)
			}
			if err != nil {
				return err
			}
			return listMembers(ctx, c, out, nil)
		}),
	})
	return cmd
}

// removeMember catches a mistyped id. The cluster cannot: to it, that looks like
// a removal that is sent again.
func removeMember(ctx context.Context, c *client.Client, id wire.NodeID) error {
	m, err := c.Members(ctx)
	if err != nil {
		return err
	}
	if _, ok := m.Find(id); !ok {
		return wire.Refuse(wire.CodeNotFound, "node %d is not a member", id)
	}
	return c.RemoveMember(ctx, id)
}

func parseNodeID(text string) (wire.NodeID, error) {
	id, err := strconv.ParseUint(text, 10, 32)
	if err != nil || id == 0 || id > wire.MaxNodeID {
		return 0, cli.Usagef("a node's ID is a number from 1 to %d, not %q", wire.MaxNodeID, text)
	}
	return wire.NodeID(id), nil
}

func listMembers(ctx context.Context, c *client.Client, out *printer, _ []string) error {
	m, err := c.Members(ctx)
	if err != nil {
		return err
	}
	return printMembers(out, m)
}

func watchMembers(ctx context.Context, c *client.Client, out *printer, _ []string) error {
	for m, err := range c.WatchMembers(ctx) {
		if ctx.Err() != nil {
			break
		}
		if err == nil {
			err = cmp.Or(printMembers(out, m), out.Flush())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func printMembers(out *printer, m wire.Membership) error {
	value := struct {
		Index   uint64       `json:"index"`
		Members []memberJSON `json:"members"`
	}{Index: m.Index}
	rows := []string{"ID\tADDRESS\tPART"}
	for _, member := range m.Members {
		part := "learner"
		if member.Voter {
			part = "voter"
		}
		value.Members = append(value.Members, memberJSON{member.ID, string(member.Addr), member.Voter})
		rows = append(rows, fmt.Sprintf("%d\t%s\t%s", member.ID, show.Text(member.Addr), part))
	}
	return out.table(value, rows)
}

func (s *settings) leaderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "leader", Short: "Show the leader, or hand the lead to another node", Args: cobra.NoArgs,
		Example: "  seqctl leader\n  seqctl leader transfer 2",
		RunE:    s.withClient(showLeader),
	}
	cmd.AddCommand(&cobra.Command{
		Use: "transfer [ID]", Short: "Hand the lead to a voter, or to any other", Args: cobra.MaximumNArgs(1),
		Example: "  seqctl leader transfer\n  seqctl leader transfer 2",
		RunE: s.withClient(func(ctx context.Context, c *client.Client, out *printer, args []string) (err error) {
			var id wire.NodeID
			if len(args) > 0 {
				if id, err = parseNodeID(args[0]); err != nil {
					return err
				}
			}
			if err := c.TransferLeader(ctx, id); err != nil {
				return err
			}
			return showLeader(ctx, c, out, nil)
		}),
	})
	return cmd
}

func askLeader(ctx context.Context, c *client.Client) (wire.Membership, *wire.Status, error) {
	// Only the leader answers this, so the status that follows is the leader's.
	m, err := c.Members(ctx)
	if err != nil {
		return m, nil, err
	}
	status, err := c.Status(ctx)
	return m, status, err
}

func showLeader(ctx context.Context, c *client.Client, out *printer, _ []string) error {
	m, status, err := askLeader(ctx, c)
	if err != nil {
		return err
	}
	leader, ok := m.Find(status.Leader)
	if !ok {
		return fmt.Errorf("node %d has just lost the lead; try again", status.Node)
	}
	return out.result(memberJSON{leader.ID, string(leader.Addr), leader.Voter}, "%d\t%s", leader.ID, show.Text(leader.Addr))
}

func (s *settings) trimCommand() *cobra.Command {
	var before uint64
	cmd := &cobra.Command{
		Use:   "trim --before SEQ",
		Short: "Delete old journal segments on every node",
		Long: `Let every node delete, for good, the journal segments that end before a seq. Whole
segments go, so some earlier records may stay. Take a backup first if they may be needed.`,
		Example: "  seqctl trim --before 1000000",
		Args:    cobra.NoArgs,
		RunE: s.withClient(func(ctx context.Context, c *client.Client, out *printer, _ []string) error {
			_, status, err := askLeader(ctx, c)
			if err != nil {
				return err
			}
			if last := status.Journal.Seq; before > last+1 { // a digit too many would delete it all
				return wire.Refuse(wire.CodeNotFound, "the journal ends at seq %d, before seq %d: nothing is trimmed", last, before)
			}
			if err := c.Trim(ctx, before); err != nil {
				return err
			}
			return out.result(struct {
				Before uint64 `json:"before"`
			}{before}, "the nodes will delete the segments that end before seq %d", before)
		}),
	}
	cmd.Flags().Uint64Var(&before, "before", 0, "the oldest `seq` that must stay")
	_ = cmd.MarkFlagRequired("before") // the flag exists
	return cmd
}
