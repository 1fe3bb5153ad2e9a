package client

import (
	"context"
	"iter"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

// Info is what the cluster says of itself and of this client.
type Info struct {
	Cluster string
	App     string
	// Name is what this client's records are journaled under.
	Name string
	// MaxRequestBytes limits the payloads of one request together.
	MaxRequestBytes int
}

// Info connects, unless the Client has done so before.
func (c *Client) Info(ctx context.Context) (Info, error) {
	if info := c.info.Load(); info != nil {
		return *info, nil
	}
	w, err := await(ctx, c, c.transport.Welcome)
	if err != nil {
		return Info{}, err
	}
	info := Info{Cluster: w.Cluster, App: w.App, Name: w.Client, MaxRequestBytes: int(w.MaxRequestBytes)}
	c.info.Store(&info)
	return info, nil
}

// Answer is the state machine's answer to a query.
type Answer struct {
	// Seq is the last record that the state reflects.
	Seq  uint64
	Body []byte
}

// Query asks the state machine. The answer reflects every input that was
// acknowledged, to any client, before the call.
func (c *Client) Query(ctx context.Context, query []byte) (Answer, error) {
	q := wire.Query{Body: append([]byte(nil), query...)} // the call may outlive ctx
	a, err := await(ctx, c, func(timeout time.Duration, done func(*wire.Answer, error)) { c.transport.Query(q, timeout, done) })
	if err != nil {
		return Answer{}, err
	}
	return Answer{Seq: a.Seq, Body: a.Body}, nil
}

// Status is the view of whichever node the Client reaches, leader or not.
func (c *Client) Status(ctx context.Context) (*wire.Status, error) {
	return await(ctx, c, c.transport.Status)
}

// StatusOf is the view of the node at addr.
func (c *Client) StatusOf(ctx context.Context, addr string) (*wire.Status, error) {
	if err := checkAddr(addr); err != nil {
		return nil, err
	}
	config := c.config
	config.Seeds, config.SeedsOnly = []env.Addr{env.Addr(addr)}, true
	return await(ctx, c, func(timeout time.Duration, done func(*wire.Status, error)) {
		direct := transport.NewClient(c.env, config)
		direct.Status(timeout, func(s *wire.Status, err error) {
			direct.Close(nil)
			done(s, err)
		})
	})
}

// Members is the membership, as the leader has it.
func (c *Client) Members(ctx context.Context) (wire.Membership, error) {
	return await(ctx, c, c.transport.Members)
}

// WatchMembers yields the membership, and then later ones, by rising index. A
// slow consumer skips to the latest. It ends with an error.
func (c *Client) WatchMembers(ctx context.Context) iter.Seq2[wire.Membership, error] {
	return func(yield func(wire.Membership, error) bool) {
		m, err := c.Members(ctx)
		for yield(m, err) && err == nil {
			for seen := m.Index; err == nil && m.Index <= seen; {
				m, err = awaitWithoutTimeout(ctx, c, func(done func(wire.Membership, error)) { c.transport.MembersAfter(seen, 0, done) })
			}
		}
	}
}

// AddMember adds a node as a learner. The leader makes it a voter once it has
// caught up. For a node that is a member, it changes the address.
func (c *Client) AddMember(ctx context.Context, node wire.NodeID, addr string) error {
	if err := checkAddr(addr); err != nil {
		return err
	}
	return c.admin(ctx, wire.Admin{Op: wire.OpAddMember, Node: node, Addr: env.Addr(addr)})
}

// RemoveMember removes a node.
func (c *Client) RemoveMember(ctx context.Context, node wire.NodeID) error {
	return c.admin(ctx, wire.Admin{Op: wire.OpRemoveMember, Node: node})
}

// TransferLeader hands the lead to a voter, or with zero to any other.
func (c *Client) TransferLeader(ctx context.Context, node wire.NodeID) error {
	return c.admin(ctx, wire.Admin{Op: wire.OpTransferLeader, Node: node})
}

// Trim lets every node delete, for good, the journal segments that end before seq.
func (c *Client) Trim(ctx context.Context, before uint64) error {
	return c.admin(ctx, wire.Admin{Op: wire.OpTrim, Seq: before})
}

func (c *Client) admin(ctx context.Context, a wire.Admin) error {
	_, err := wait(ctx, c, true, func(timeout time.Duration, done func(struct{}, error)) error {
		return c.run(func() { c.transport.Admin(a, timeout, func(err error) { done(struct{}{}, err) }) })
	})
	return err
}
