// Package localcluster runs real nodes inside one process, on loopback, for the
// tests and examples of their clients. It imports core/node, the gateways and
// realnet.
package localcluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/realnet"
	"github.com/sequencer/sequencer/realnet/trust"
	"github.com/sequencer/sequencer/transport/wire"
)

// Name is the cluster's id.
const Name = "local"

// A Cluster is some founders, with their data in a temporary directory.
type Cluster struct {
	// Hosts has node i at index i-1. Closing one is like killing the node.
	Hosts []*realnet.Host
	dir   string
}

// Start starts the nodes, with config's App, Keys and any Limits. Credentials may be
// nil. It panics if the machine has no port or directory to give.
func Start(nodes int, config node.Config, credentials *trust.Credentials) *Cluster {
	c := &Cluster{dir: must.Get(os.MkdirTemp("", "cluster"))}
	if config.Cluster = Name; config.Limits == (node.Limits{}) {
		config.Limits = node.DefaultLimits()
		config.Limits.WALSegmentBytes, config.Limits.JournalSegmentBytes = 256<<10, 64<<10
	}
	for i := range nodes {
		host := must.Get(realnet.NewHost(realnet.HostConfig{Listen: "127.0.0.1:0", Credentials: credentials}))
		c.Hosts = append(c.Hosts, host)
		config.Founders = append(config.Founders, wire.Member{ID: wire.NodeID(i + 1), Addr: host.Addr()})
	}
	for i, host := range c.Hosts {
		config.ID = wire.NodeID(i + 1)
		dir := filepath.Join(c.dir, fmt.Sprint(config.ID))
		must.Get(host.Start(realnet.ProcessConfig{Dir: dir}, func(e env.Env) { node.Start(e, config) }))
		host.Serve()
	}
	return c
}

// Addrs lists the nodes, as client.New takes them.
func (c *Cluster) Addrs() string {
	var addrs []string
	for _, host := range c.Hosts {
		addrs = append(addrs, string(host.Addr()))
	}
	return strings.Join(addrs, ",")
}

// Close stops the nodes and deletes their data.
func (c *Cluster) Close() {
	for _, host := range c.Hosts {
		host.Close()
	}
	_ = os.RemoveAll(c.dir) // what is left is only litter
}
