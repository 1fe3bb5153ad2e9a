package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequencer/sequencer/transport/wire"
)

// ClusterConfig describes a cluster. Only Program and Dir are required.
type ClusterConfig struct {
	// Program is seqnode, or a user's binary made with package nodecmd.
	Program string
	// Dir takes each process's log and data directory.
	Dir string
	// Cluster is the cluster's id, by default "local".
	Cluster string
	// App is the application, if the program has several.
	App string
	// Nodes is the number of founders, by default three.
	Nodes int
	// Spares is how many more nodes start, and wait to be made members.
	Spares int
	// NodeArgs returns more flags for a node. The addresses of the founders and
	// the spares are known by then.
	NodeArgs func(c *Cluster, n *Server) []string
}

// A Cluster is nodes and gateways, each a process. One goroutine adds to it.
type Cluster struct {
	*Group
	ID     string
	Nodes  []*Server // node i is at index i-1
	config ClusterConfig
}

// StartCluster starts the founders, and waits until all are ready.
func StartCluster(ctx context.Context, config ClusterConfig) (*Cluster, error) {
	group, err := NewGroup(config.Dir)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Group: group, ID: cmp.Or(config.Cluster, "local"), config: config}
	if err := c.found(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) found(ctx context.Context) error {
	var founders []string
	for range cmp.Or(c.config.Nodes, 3) {
		n, err := c.newNode()
		if err != nil {
			return err
		}
		founders = append(founders, fmt.Sprintf("%d=%s", n.ID, n.Addr))
	}
	for range c.config.Spares {
		if _, err := c.newNode(); err != nil {
			return err
		}
	}
	for i, n := range c.Nodes {
		var args []string
		if i < len(founders) {
			args = []string{"--peers", strings.Join(founders, ",")}
		}
		if err := c.startNode(n, args...); err != nil {
			return err
		}
	}
	for _, n := range c.Nodes[:len(founders)] {
		if err := n.WaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) newServer(name string) (*Server, error) {
	addr, err := c.FreeAddr()
	return &Server{Addr: addr, DataDir: filepath.Join(c.dir, name)}, err
}

func (c *Cluster) newNode() (*Server, error) {
	id := wire.NodeID(len(c.Nodes) + 1)
	n, err := c.newServer(fmt.Sprint("node", id))
	if err != nil {
		return nil, err
	}
	n.ID, c.Nodes = id, append(c.Nodes, n)
	return n, nil
}

func (c *Cluster) start(s *Server, command, args []string) (err error) {
	command = append(command, "--cluster", c.ID, "--listen", s.Addr)
	if c.config.App != "" {
		command = append(command, "--app", c.config.App)
	}
	s.Process, err = c.Start(filepath.Base(s.DataDir), c.config.Program, append(command, args...)...)
	return err
}

func (c *Cluster) startNode(n *Server, args ...string) error {
	if c.config.NodeArgs != nil {
		args = slices.Concat(args, c.config.NodeArgs(c, n))
	}
	return c.start(n, []string{"run", "--id", fmt.Sprint(n.ID), "--dir", n.DataDir}, args)
}

// AddNode starts a node with the next id. It waits to be made a member, unless
// args has --join.
func (c *Cluster) AddNode(args ...string) (*Server, error) {
	n, err := c.newNode()
	if err != nil {
		return nil, err
	}
	return n, c.startNode(n, args...)
}

// AddGateway starts a gateway of a kind (input, output, relay or signer) under a
// name of its own. Unless args has --nodes, it uses all the nodes.
func (c *Cluster) AddGateway(kind, name string, args ...string) (*Server, error) {
	s, err := c.newServer(name)
	if err != nil {
		return nil, err
	}
	command := []string{"gateway", kind}
	if !slices.Contains(args, "--nodes") {
		command = append(command, "--nodes", c.Addrs())
	}
	if kind == "output" || kind == "signer" {
		command = append(command, "--dir", s.DataDir)
	}
	return s, c.start(s, command, args)
}

// Addrs lists the nodes' addresses, as client.New takes them.
func (c *Cluster) Addrs() string {
	addrs := make([]string, len(c.Nodes))
	for i, n := range c.Nodes {
		addrs[i] = n.Addr
	}
	return strings.Join(addrs, ",")
}

// Leader waits for a node that says it leads, in the highest term that any knows.
func (c *Cluster) Leader(ctx context.Context) (leader *Server, err error) {
	err = Poll(ctx, func() error {
		var term uint64
		leader = nil
		for _, n := range c.Nodes {
			status, err := n.Status(ctx)
			switch {
			case err != nil:
			case status.Role == wire.RoleLeader && status.Term >= term:
				leader, term = n, status.Term
			case status.Term > term:
				leader, term = nil, status.Term
			}
		}
		if leader == nil {
			return errors.New("no node leads")
		}
		return nil
	})
	return leader, err
}
