package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/sequencer/sequencer/bench/peer"
	"github.com/sequencer/sequencer/internal/load"
	"github.com/sequencer/sequencer/realnet/harness"
)

// killAfter is how long a writer runs before its leader is killed.
const killAfter = 500 * time.Millisecond

type peerCluster struct {
	system
	path   string
	group  *harness.Group // holds the ports
	config peer.Config
	all    []*peerProcess // the nodes first
	leader int
	writer *peerProcess
}

// peerProcess is a program that speaks package peer's protocol.
type peerProcess struct {
	cmd     *exec.Cmd
	in      *json.Encoder
	out     *json.Decoder
	logPath string
}

func (b *bench) startPeer(ctx context.Context, s system) (*peerCluster, error) {
	dir, err := b.dataDir()
	if err != nil {
		return nil, err
	}
	c := &peerCluster{system: s, path: b.programs[s.program], config: peer.Config{Variant: s.variant}}
	if c.group, err = harness.NewGroup(dir); err != nil {
		return nil, err
	}
	if err := c.found(ctx); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *peerCluster) found(ctx context.Context) (err error) {
	for i := range peer.Nodes {
		for _, addr := range []*string{&c.config.PeerAddrs[i], &c.config.ClientAddrs[i]} {
			if *addr, err = c.group.FreeAddr(); err != nil {
				return err
			}
		}
	}
	for i := range peer.Nodes {
		if _, err := c.start(ctx, i, false); err != nil {
			return err
		}
	}
	for _, node := range c.all {
		if _, err := node.reply(); err != nil {
			return err
		}
	}
	limited, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	err = harness.Poll(limited, func() error {
		for i, node := range c.all {
			if reply, err := node.ask(peer.Command{Op: peer.OpLeading}); err != nil || reply.Leading {
				c.leader = i
				return err
			}
		}
		return errors.New("no node leads")
	})
	if c.writer = c.all[c.leader]; err == nil && !c.embedded {
		c.writer, err = c.connect(ctx, c.leader)
	}
	return err
}

func (c *peerCluster) start(ctx context.Context, node int, client bool) (*peerProcess, error) {
	config := c.config
	config.Node, config.Client, config.Dir = node, client, filepath.Join(c.group.Dir(), fmt.Sprint(len(c.all)))
	if err := os.Mkdir(config.Dir, 0o700); err != nil {
		return nil, err
	}
	p := &peerProcess{cmd: exec.CommandContext(ctx, c.path), logPath: config.Dir + ".log"}
	log, err := os.Create(p.logPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p.cmd.Stderr = log
	stdin, inErr := p.cmd.StdinPipe()
	stdout, outErr := p.cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr); err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	p.in, p.out, c.all = json.NewEncoder(stdin), json.NewDecoder(stdout), append(c.all, p)
	return p, p.in.Encode(config)
}

func (c *peerCluster) connect(ctx context.Context, node int) (*peerProcess, error) {
	p, err := c.start(ctx, node, true)
	if err == nil {
		_, err = p.reply()
	}
	return p, err
}

func (p *peerProcess) ask(c peer.Command) (peer.Reply, error) {
	_ = p.in.Encode(c) // if the process has ended, reply says why
	return p.reply()
}

func (p *peerProcess) reply() (reply peer.Reply, err error) {
	defer time.AfterFunc(startLimit, p.kill).Stop()
	if err := p.out.Decode(&reply); err != nil {
		log, _ := os.ReadFile(p.logPath) // without it there is still err
		return reply, fmt.Errorf("%w; the process's log ends:\n%s", err, tail(log))
	}
	return reply, nil
}

func (p *peerProcess) kill() { _ = p.cmd.Process.Kill() } // it may have ended already

func (c *peerCluster) load(_ context.Context, p load.Plan) (load.Result, error) {
	reply, err := c.writer.ask(peer.Command{Op: peer.OpLoad, Plan: p})
	return reply.Result, err
}

// outage writes through a node that survives, which spares the client a search.
func (c *peerCluster) outage(ctx context.Context) (float64, error) {
	writer, err := c.connect(ctx, (c.leader+1)%peer.Nodes)
	if err != nil {
		return 0, err
	}
	time.AfterFunc(killAfter, c.all[c.leader].kill)
	reply, err := writer.ask(peer.Command{Op: peer.OpRetry, Plan: load.Plan{Inflight: 1, Size: inputSize, Duration: 2 * killAfter}})
	if reply.Result.Errors > 0 {
		err = errors.New(reply.Result.FirstError)
	}
	return reply.Result.MaxGap, err
}

func (c *peerCluster) catchUp(context.Context) (float64, error) {
	reply, err := c.writer.ask(peer.Command{Op: peer.OpCatchUp})
	return reply.RecordsPerSecond, err
}

func (c *peerCluster) finish(context.Context) error { return nil }

func (c *peerCluster) close() {
	for _, p := range c.all {
		p.kill()
		_ = p.cmd.Wait() // its error is the kill
	}
	closeGroup(c.group)
}
