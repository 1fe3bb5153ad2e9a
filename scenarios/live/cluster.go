package live

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/realnet/harness"
	"github.com/sequencer/sequencer/scenarios/live/internal/proxy"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/transport/wire"
)

// The groups of processes that faults aim at. The clients share one end of
// their links, and are never killed.
const (
	groupNode    = "node"
	groupSpare   = "spare" // a node that is not a member
	groupGateway = "gateway"
	clientsName  = "clients"
)

// A cluster is real processes behind proxies, as a nemesis.Cluster. But for
// the polling of statuses, it is used from the goroutine that calls run.
type cluster struct {
	*harness.Cluster
	network       *proxy.Network
	servers       []*harness.Server
	input, output *harness.Server
	killed        map[string]bool
	due           chan func()
	broken        error // the harness has failed
	alive         context.Context
	end           context.CancelFunc
	pollers       sync.WaitGroup

	mu        sync.Mutex
	statuses  map[string]wire.Status
	installed map[int]uint64 // snapshots, by process id
	founding  uint64         // how many of those it took to found the cluster
}

func startCluster(ctx context.Context, config Config, dir string) (_ *cluster, err error) {
	c := &cluster{
		network: proxy.New(), killed: map[string]bool{}, due: make(chan func()),
		statuses: map[string]wire.Status{}, installed: map[int]uint64{},
	}
	c.alive, c.end = context.WithCancel(context.Background())
	defer func() {
		if err = errors.Join(err, c.broken); err != nil {
			c.close()
		}
	}()
	c.Cluster, err = harness.StartCluster(ctx, harness.ClusterConfig{
		Program: config.Program, Dir: dir, App: config.Workload.App.Name, Nodes: config.Nodes, Spares: config.Workload.Spares,
		NodeArgs: func(h *harness.Cluster, n *harness.Server) []string {
			// With these sizes a short run takes snapshots, rolls segments, and
			// leaves a node that was away too far behind for the log.
			return append(routeFlags(c.route(h, nodeName(n), h.Nodes)),
				"--snapshot-bytes", "1KiB", "--wal-segment-bytes", "1MiB", "--journal-segment-bytes", "1MiB")
		},
	})
	if err != nil {
		return nil, err
	}
	c.servers = slices.Clone(c.Nodes)
	if c.input, err = c.addGateway(ctx, "input"); err != nil {
		return nil, err
	}
	if config.Workload.Subscribes {
		if c.output, err = c.addGateway(ctx, "output"); err != nil {
			return nil, err
		}
	}
	for _, n := range c.Nodes[:config.Nodes] {
		if err := harness.Poll(ctx, func() error { _, err := c.ask(ctx, n); return err }); err != nil {
			return nil, err
		}
	}
	c.founding = c.snapshotsInstalled()
	for _, n := range c.Nodes {
		c.pollers.Go(func() { c.poll(n) })
	}
	return c, nil
}

// nodeName is what the harness will call a node that it has yet to start.
func nodeName(s *harness.Server) string { return filepath.Base(s.DataDir) }

func (c *cluster) addGateway(ctx context.Context, kind string) (*harness.Server, error) {
	s, err := c.AddGateway(kind, kind, routeFlags(c.route(c.Cluster, kind, c.Nodes))...)
	if err != nil {
		return nil, err
	}
	c.servers = append(c.servers, s)
	return s, s.WaitReady(ctx)
}

// route puts a proxy on each link from a process to some servers.
func (c *cluster) route(h *harness.Cluster, from string, servers []*harness.Server) map[env.Addr]env.Addr {
	routes := map[env.Addr]env.Addr{}
	for _, to := range servers {
		if nodeName(to) == from {
			continue
		}
		addr, err := h.FreeAddr()
		if err == nil {
			err = c.network.Add(fault.Link{From: from, To: nodeName(to)}, addr, to.Addr)
		}
		c.fail(err)
		routes[env.Addr(to.Addr)] = env.Addr(addr)
	}
	return routes
}

func routeFlags(routes map[env.Addr]env.Addr) (flags []string) {
	for to, via := range routes {
		flags = append(flags, "--route", fmt.Sprintf("%s=%s", to, via))
	}
	return flags
}

func (c *cluster) fail(err error) { c.broken = errors.Join(c.broken, err) }

func (c *cluster) close() {
	c.end()
	if c.Cluster != nil {
		c.Close()
	}
	c.pollers.Wait()
	c.network.Close()
}

const pollInterval = 250 * time.Millisecond

// poll keeps a node's status fresh, going around the proxies.
func (c *cluster) poll(n *harness.Server) {
	for {
		_, _ = c.ask(c.alive, n) // a node that is down or paused keeps its last status
		select {
		case <-c.alive.Done():
			return
		case <-time.After(pollInterval):
		}
	}
}

func (c *cluster) ask(ctx context.Context, n *harness.Server) (*wire.Status, error) {
	pid := n.Pid()
	status, err := n.Status(ctx)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.statuses[n.Name], c.installed[pid] = *status, max(c.installed[pid], status.SnapshotsInstalled)
	}
	return status, err
}

func (c *cluster) snapshotsInstalled() (total uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.installed {
		total += n
	}
	return total - c.founding
}

// converged returns nil if every member is ready, with the leader's journal.
func (c *cluster) converged(ctx context.Context) error {
	leader, err := c.Leader(ctx)
	if err != nil {
		return err
	}
	want, err := c.ask(ctx, leader)
	if err != nil {
		return err
	}
	for _, member := range want.Membership.Members {
		n := c.Nodes[member.ID-1]
		switch got, err := c.ask(ctx, n); {
		case err != nil:
			return err
		case got.Journal != want.Journal:
			return fmt.Errorf("the journal of %s ends at %+v, and the leader's at %+v", n.Name, got.Journal, want.Journal)
		case !got.Ready || !member.Voter:
			return fmt.Errorf("%s is not a ready voter", n.Name)
		}
	}
	return nil
}

// crashed returns a process that has ended although no fault killed it.
func (c *cluster) crashed() *harness.Server {
	for _, s := range c.servers {
		if !s.Running() && !c.killed[s.Name] {
			return s
		}
	}
	return nil
}

// run carries out the faults that fall due, until ctx ends or a process crashes.
func (c *cluster) run(ctx context.Context) {
	for c.crashed() == nil && c.broken == nil {
		select {
		case <-ctx.Done():
			return
		case fn := <-c.due:
			fn()
		case <-time.After(pollInterval):
		}
	}
}

func (c *cluster) After(d time.Duration, fn func()) {
	time.AfterFunc(d, func() {
		select {
		case c.due <- fn:
		case <-c.alive.Done():
		}
	})
}

func (c *cluster) Members() []fault.Member {
	c.mu.Lock()
	defer c.mu.Unlock()
	members := []fault.Member{{Name: clientsName, Group: clientsName, Up: true}}
	for _, s := range c.servers {
		m := fault.Member{Name: s.Name, Group: groupGateway, Up: s.Running()}
		if status := c.statuses[s.Name]; s.ID != 0 && status.Role == wire.RoleJoining {
			m.Group = groupSpare
		} else if s.ID != 0 {
			m.Group, m.Role, m.Term = groupNode, status.Role.String(), status.Term
		}
		members = append(members, m)
	}
	return members
}

func (c *cluster) server(name string) *harness.Server {
	return c.servers[slices.IndexFunc(c.servers, func(s *harness.Server) bool { return s.Name == name })]
}

func (c *cluster) Kill(name string) (restart func()) {
	s, admit := c.server(name), c.network.Refuse(name)
	c.killed[name] = true
	s.Kill()
	return func() {
		c.killed[name] = false
		c.fail(errors.Join(admit(), s.Start()))
	}
}

func (c *cluster) Pause(name string) (resume func()) {
	s := c.server(name)
	c.fail(s.Pause())
	return func() { c.fail(s.Resume()) }
}

func (c *cluster) Cut(link fault.Link) (heal func()) { return c.network.Cut(link) }
