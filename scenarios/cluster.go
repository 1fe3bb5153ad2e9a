package scenarios

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/sequencer/sequencer/core/admit"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/gateways/input"
	"github.com/sequencer/sequencer/scenarios/invariant"
	"github.com/sequencer/sequencer/scenarios/workload"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/sim/trial"
)

const clusterID = "simulated"

// The groups of processes, by which faults aim. A process is named for its group
// and its number there, from 1.
const (
	groupNode    = "node"
	groupInput   = "input"
	groupClient  = "client"
	groupAuditor = "auditor"
)

func processName(group string, number int) string { return group + strconv.Itoa(number) }

// A cluster is one run's processes, and the checkers that watch them.
type cluster struct {
	*trial.Run
	settings
	workload workload.Workload
	limits   node.Limits
	keys     admit.Verifier
	rand     *rand.Rand

	setup   workload.Setup
	history *workload.Run
	nodes   []*member
	clients []*client
	// gateways has a list for each kind of process that is neither node nor client.
	gateways  [][]*sim.Process
	auditor   *client
	shutdowns map[*sim.Process]func()
	doomed    bool // more has been damaged than the cluster claims to survive

	journal *invariant.Journal
	ledger  *invariant.Ledger
	replay  *invariant.Replay
	roles   *invariant.Roles
	taps
	streams
}

// client is a process that runs a workload.Client.
type client struct {
	*sim.Process
	*workload.Client // of its latest start
}

func newCluster(r *trial.Run, w workload.Workload, s settings, judge invariant.Judge) *cluster {
	c := &cluster{Run: r, settings: s, workload: w, limits: s.nodeLimits(), rand: r.Rand("cluster"), shutdowns: map[*sim.Process]func(){}}
	s.hardware(&r.Config)
	if s.on("signed") {
		c.keys, c.setup.Sign = checksumKeys{}, checksumKeys{}.sign
	}
	c.journal, c.roles = invariant.NewJournal(r.Fail), invariant.NewRoles(r.Fail)
	c.ledger = invariant.NewLedger(r.Fail, c.journal, invariant.Terms{
		Rules:  admit.Rules{Cluster: clusterID, Check: w.App.Check, Keys: c.keys, MaxRequestBytes: c.limits.MaxRequestBytes},
		KeyTTL: c.limits.KeyTTL, ReplyBytes: r.Config.MaxMessage / 4, OnDisconnect: w.App.OnDisconnect,
		BeyondRepair: func() bool { return c.doomed && len(c.roles.Members().Members) == 1 },
	})
	c.replay = invariant.NewReplay(r.Fail, c.ledger, w.App, judge)
	c.setup.Now, c.setup.Witness, c.setup.Permit = r.Now, c.ledger, c.permit

	c.spaceZones()
	for number := 1; number <= s.number("nodes")+w.Spares; number++ {
		c.addNode(number)
	}
	c.setup.InputGateways = c.addGateways(groupInput, s.number("input-gateways"), c.startInputGateway)
	c.addStreams()
	c.history = w.Start(c.setup)
	for number := 1; number <= s.number("clients"); number++ {
		c.clients = append(c.clients, c.addClient(processName(groupClient, number), number, workload.ClientConfig{
			Route: workload.Route((s.number("first-route") + number - 1) % int(workload.Stream+1)), Timeout: s.millis("client-timeout-ms"), Limits: s.clientLimits(),
		}))
	}
	c.auditor = c.addClient(groupAuditor, 0, workload.ClientConfig{})
	c.startTaps()
	return c
}

// zone deals the processes of a group out over the zones.
func (c *cluster) zone(number int) sim.Option {
	return sim.InZone(zoneName((number - 1 + c.number("zones")) % c.number("zones")))
}

func zoneName(i int) string { return string(rune('a' + i)) }

func (c *cluster) spaceZones() {
	for a := range c.number("zones") {
		for b := range a {
			c.SetLatency(zoneName(a), zoneName(b), c.latency()+upTo(c.rand, 3*time.Millisecond))
		}
	}
}

// addGateways adds the processes of one group, and returns their addresses.
func (c *cluster) addGateways(group string, count int, start func(env.Env)) (addrs []env.Addr) {
	var procs []*sim.Process
	for number := 1; number <= count; number++ {
		p := c.Add(processName(group, number), start, c.zone(number))
		procs, addrs = append(procs, p), append(addrs, p.Addr())
	}
	if count > 0 {
		c.gateways = append(c.gateways, procs)
	}
	return addrs
}

func (c *cluster) startInputGateway(e env.Env) {
	g := input.Start(e, input.Config{Cluster: clusterID, App: c.workload.App, Nodes: c.setup.Nodes, Keys: c.keys, Limits: c.gatewayLimits()})
	c.shutdowns[c.Current()] = g.Shutdown
}

func (c *cluster) addClient(name string, number int, config workload.ClientConfig) *client {
	added := new(client)
	config.Number = number
	added.Process = c.Add(name, func(e env.Env) { added.Client = c.history.NewClient(e, config) }, c.zone(number))
	return added
}

// perform hands an operation to a client, unless that is down.
func (c *cluster) perform(cl *client, op plan.Op) {
	cl.Process.Do(func(env.Env) {
		if err := cl.Client.Do(op); err != nil {
			c.Reject("%v", err)
		}
	})
}

func (c *cluster) dispatch(op plan.Op) {
	// A process that is missing has been shrunk away.
	p := c.Process(strings.ToLower(op.Client))
	for _, cl := range c.clients {
		if cl.Process == p {
			c.perform(cl, op)
			return
		}
	}
	switch group := strings.TrimRight(strings.ToLower(op.Client), "0123456789"); {
	case group == groupClient:
	case group != groupNode && group != groupInput:
		c.Reject("%q is not a client, a node or an input gateway", op.Client)
	case !strings.EqualFold(op.Name, opTerminate):
		c.Reject("the only operation of %s is %s, not %q", op.Client, opTerminate, op.Name)
	case p != nil:
		p.Do(func(env.Env) {
			c.terminated[p] = true
			c.shutdowns[p]()
		})
	}
}

func (c *cluster) play() {
	c.Play(c.dispatch)
	phases := []func(){c.demandProgress, c.demandConvergence, c.audit, c.finishStreams, c.replay.Finish, c.checkHistory}
	if c.doomed {
		phases = []func(){c.allowHalt, c.replay.Finish}
	}
	for _, phase := range phases {
		if !c.Failed() {
			phase()
		}
	}
	for range c.history.Acked() {
		c.Acked()
	}
}

func (c *cluster) checkHistory() { c.Check(c.workload.Name, c.history.Check()) }
