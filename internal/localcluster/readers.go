package localcluster

import (
	"crypto/rand"
	"path/filepath"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/gateways/output"
	"github.com/sequencer/sequencer/gateways/signer"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/realnet"
	"github.com/sequencer/sequencer/transport"
)

// StartReaders starts an output gateway and a signer at the first node's address,
// and returns the signer's key.
func (c *Cluster) StartReaders(app machine.App) *evidence.PrivateKey {
	key := must.Get(evidence.ParsePrivateKey([]byte(must.Get(evidence.GenerateKey(rand.Reader, "signer")))))
	host := c.Hosts[0]
	source := transport.Config{Seeds: []env.Addr{host.Addr()}}
	must.Get(host.Start(realnet.ProcessConfig{Dir: filepath.Join(c.dir, "readers")}, func(e env.Env) {
		output.Start(e, output.Config{Source: source, Codec: app.Output})
		signer.Start(e, signer.Config{Source: source, Codec: app.Output, Key: key})
	}))
	return key
}

// Dir is the data directory of the first node.
func (c *Cluster) Dir() string { return filepath.Join(c.dir, "1") }
