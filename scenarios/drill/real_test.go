package drill_test

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/realnet"
	"github.com/sequencer/sequencer/realnet/harness"
	"github.com/sequencer/sequencer/scenarios/drill"
)

func TestRealProcesses(t *testing.T) {
	program, err := harness.Build(t.Context(), t.TempDir(), "./testdata/drillnode")
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range drill.All() {
		t.Run(d.Name, func(t *testing.T) {
			t.Parallel()
			d.Run(t, func(t *testing.T, spec drill.Spec) drill.Cluster { return startReal(t, program, spec) })
		})
	}
}

// realCluster is drill.Cluster over separate processes.
type realCluster struct {
	t       *testing.T
	program string
	addrs   map[drill.Kind][]env.Addr
	servers map[env.Addr]*harness.Server
	rand    *rand.Rand
	client  *realnet.Process
	env     env.Env

	verifier evidence.Verifier
}

func startReal(t *testing.T, program string, spec drill.Spec) *realCluster {
	seed := rand.Uint64()
	t.Logf("the drill's choices come from seed %d", seed)
	c := &realCluster{t: t, program: program, rand: rand.New(rand.NewPCG(seed, 0)),
		addrs: map[drill.Kind][]env.Addr{}, servers: map[env.Addr]*harness.Server{}}
	cluster, err := harness.StartCluster(c.soon(), harness.ClusterConfig{Program: program, Dir: t.TempDir(), App: spec.App.Name, Nodes: len(spec.Zones)})
	c.check(err)
	cluster.CloseAfter(t)
	for _, n := range cluster.Nodes {
		c.add(drill.Node, n)
	}

	gateways := func(kind drill.Kind, count int, args ...string) {
		for i := range count {
			s, err := cluster.AddGateway(string(kind), fmt.Sprint(kind, i+1), args...)
			c.check(err)
			c.check(s.WaitReady(c.soon()))
			c.add(kind, s)
		}
	}
	key, err := evidence.GenerateKey(cryptorand.Reader, "signer")
	keyFile := filepath.Join(cluster.Dir(), "signer.key")
	c.check(errors.Join(err, os.WriteFile(keyFile, []byte(key), 0o600)))
	private, err := evidence.ParsePrivateKey([]byte(key))
	c.check(err)
	c.verifier = evidence.Verifier{Cluster: cluster.ID, Keys: []evidence.PublicKey{private.Public()}}
	gateways(drill.Input, spec.Inputs)
	gateways(drill.Output, spec.Outputs)
	gateways(drill.Signer, spec.Signers, "--signing-key", keyFile)

	host, err := realnet.NewHost(realnet.HostConfig{})
	c.check(err)
	t.Cleanup(host.Close)
	c.client, err = host.Start(realnet.ProcessConfig{}, func(e env.Env) { c.env = e })
	c.check(err)
	return c
}

func (c *realCluster) add(kind drill.Kind, s *harness.Server) {
	c.addrs[kind], c.servers[env.Addr(s.Addr)] = append(c.addrs[kind], env.Addr(s.Addr)), s
}

func (c *realCluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *realCluster) soon() context.Context {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	c.t.Cleanup(cancel)
	return ctx
}

func (c *realCluster) Addrs(kind drill.Kind) []env.Addr { return c.addrs[kind] }
func (c *realCluster) Verifier() evidence.Verifier      { return c.verifier }
func (c *realCluster) Rand() *rand.Rand                 { return c.rand }
func (c *realCluster) Sleep(d time.Duration)            { time.Sleep(d) }
func (c *realCluster) Kill(addr env.Addr)               { c.servers[addr].Kill() }
func (c *realCluster) Start(addr env.Addr)              { c.check(c.servers[addr].Start()) }
func (c *realCluster) Pause(addr env.Addr)              { c.check(c.servers[addr].Pause()) }
func (c *realCluster) Resume(addr env.Addr)             { c.check(c.servers[addr].Resume()) }

func (c *realCluster) Do(fn func(env.Env)) {
	c.check(c.client.Call(c.t.Context(), func() { fn(c.env) }))
}

func (c *realCluster) Await(what string, done func() bool) {
	c.t.Helper()
	c.check(harness.Poll(c.soon(), func() error {
		var met bool
		if c.Do(func(env.Env) { met = done() }); !met {
			return fmt.Errorf("waiting for %s", what)
		}
		return nil
	}))
}

func (c *realCluster) Journal(node env.Addr) record.Frames {
	frames, err := c.servers[node].Journal()
	c.check(err)
	return frames
}

func (c *realCluster) Replay(node env.Addr) error {
	if output, err := exec.CommandContext(c.soon(), c.program, "replay", "--dir", c.servers[node].DataDir).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}
