package scenarios

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/scenarios/workload"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/sim/trial"
)

// usualOps leaves over 200 acknowledged in the average run.
const usualOps = 300

// opTerminate is an operation of a node or an input gateway, not of a client: it
// shuts down cleanly, as on SIGTERM, and is started again.
const opTerminate = "terminate"

func drawPlan(g *trial.Generator, w workload.Workload, s settings) {
	count := g.Count(int(usualOps * g.Plan.Duration / (30 * time.Second)))
	if count > 2*usualOps {
		delete(g.Plan.Knobs, "max-message") // a read of the whole set must fit one
	}
	aim := fault.Aim{
		Groups:     append(slices.Repeat([]string{groupNode}, 8), groupClient),
		DiskGroups: slices.Repeat([]string{groupNode}, 6),
		Roles:      []string{"leader", "leader", "leader", "follower", "learner", "candidate"},
		Zones:      s.number("zones") > 1,
		Paths:      []string{node.WALDir, node.WALDir, node.JournalDir, node.JournalDir, node.SnapshotDir, node.SnapshotDir, node.IdentityFile + "*"},
		Midway:     midway(),
	}
	if s.on("input-gateways") {
		aim.Groups = append(aim.Groups, groupInput, groupInput)
	}
	planStreams(g, w, s, &aim)
	g.AddFaults(aim)

	r := g.Rand
	ops := w.Generator(r, workload.Shape{
		Founders: s.number("nodes"), Chores: pick(r, 0, 0.1, 0.2, 0.4), LargeBytes: min(s.nodeLimits().MaxRequestBytes*9/8, 5000),
	})
	g.Plan.Ops = slices.Grow(g.Plan.Ops, count+4)
	for _, m := range drawMoments(g, count, s) {
		op := ops.Next(m.intent)
		op.At, op.Client = m.at, processName(groupClient, m.client)
		g.Plan.Ops = append(g.Plan.Ops, op)
	}
	if r.IntN(8) == 0 || s.publishes(w) && r.IntN(2) == 0 {
		addTrims(g, s)
	}
	for range pick(r, 0, 0, 0, 1, 3) {
		name := processName(groupNode, 1+r.IntN(s.number("nodes")))
		if gateways := s.number("input-gateways"); gateways > 0 && r.IntN(2) == 0 {
			name = processName(groupInput, 1+r.IntN(gateways))
		}
		// Just after some other operation, so that there is work in flight.
		at := pick(r, g.Plan.Ops...).At + (s.latency() * 2).Truncate(time.Microsecond)
		g.Plan.Ops = append(g.Plan.Ops, plan.Op{At: at, Client: name, Name: opTerminate})
	}
}

// midway lists the probes that faults lie in wait for.
func midway() []string {
	return []string{
		probeProposed, probeProposed, "consensus.read-round-begun", "consensus.read-round-begun",
		"consensus.members-proposed", "consensus.hand-over", "node.snapshot-fetched", "node.snapshot-taken",
		probeVoted.Name(), probeBecameLeader.Name(),
	}
}

// addTrims lets go of the journal late in faults, under whoever they hold back.
func addTrims(g *trial.Generator, s settings) {
	for _, f := range g.Plan.Faults {
		if r := g.Rand; f.For > time.Second/2 && r.IntN(2) == 0 {
			at := (f.At + f.For - upTo(r, f.For/2)).Truncate(time.Millisecond)
			g.Op(at, processName(groupClient, 1+r.IntN(s.number("clients"))), "trim", pick(r, 50, 90, 100))
		}
	}
}

// A moment is a place for one operation.
type moment struct {
	at     time.Duration
	client int
	intent workload.Intent
}

// drawMoments puts operations where bugs are: in bursts, so that they overlap and
// batch; astride the start and end of faults; and nowhere for a stretch, since
// steady traffic hides what only timers would set right.
func drawMoments(g *trial.Generator, count int, s settings) []moment {
	r, end, latency, clients := g.Rand, g.Plan.Duration, s.latency(), s.number("clients")
	idleFrom, idleFor := g.Time(), pick(r, 0, 0, end/10, end/3)
	largest := pick(r, 8, 16, 16, 32)
	moments := make([]moment, 0, count+largest)
	add := func(at time.Duration, client int, intent workload.Intent) {
		if at >= 0 && at < end && (at < idleFrom || at >= idleFrom+idleFor) {
			moments = append(moments, moment{at.Truncate(time.Microsecond), client, intent})
		}
	}
	for _, f := range g.Plan.Faults {
		if r.IntN(2) == 0 && len(moments) < count/8 {
			// A read or a write that the fault catches between leader and followers.
			add(f.At-latency-upTo(r, 2*latency), 1+r.IntN(clients), pick(r, workload.Read, workload.Write))
		}
	}
	for len(moments) < count {
		at := upTo(r, end)
		if len(g.Plan.Faults) > 0 && r.IntN(2) == 0 {
			f := pick(r, g.Plan.Faults...)
			edge, offset := f.At+pick(r, 0, 0, f.For), upTo(r, latency<<r.IntN(12))
			at = edge + pick(r, -offset, -offset, offset)
		}
		gap, client := pick(r, 0, 0, latency/4, latency), 1+r.IntN(clients)
		for range 1 + r.IntN(largest) {
			if r.IntN(4) == 0 {
				client = 1 + r.IntN(clients)
			}
			add(at, client, workload.Any)
			at += upTo(r, gap)
		}
	}
	moments = moments[:count]
	slices.SortStableFunc(moments, func(a, b moment) int { return cmp.Compare(a.at, b.at) })
	return moments
}

func pick[T any](r *rand.Rand, choices ...T) (choice T) {
	if len(choices) > 0 {
		choice = choices[r.IntN(len(choices))]
	}
	return choice
}

func upTo(r *rand.Rand, d time.Duration) time.Duration { return time.Duration(r.Int64N(int64(d) + 1)) }
