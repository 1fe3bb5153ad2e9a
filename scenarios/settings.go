package scenarios

import (
	"slices"
	"time"

	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/gateways/input"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/sim/trial"
	"github.com/sequencer/sequencer/transport"
)

// knobs are what each run draws. Tiny limits put a few hundred operations through
// the paths that production reaches once an hour. A default is the calm choice, so
// a shrunk plan sets only what its failure needs.
func knobs() []trial.Knob {
	knob := func(name string, calm int, choices ...int) trial.Knob {
		return trial.Knob{Name: name, Default: calm, Choices: choices}
	}
	count := func(name string, calm int, choices ...int) trial.Knob {
		return trial.Knob{Name: name, Default: calm, Choices: choices, Shrink: true}
	}
	return []trial.Knob{
		count("nodes", 3, slices.Concat([]int{1, 1, 1, 5, 5, 5, 7}, slices.Repeat([]int{3}, 17))...),
		count("clients", 3, 1, 2, 3, 3, 4),
		count("input-gateways", 0, 0, 0, 0, 0, 1, 2),
		knob("zones", 1, 1, 1, 2, 3, 3),
		knob("latency-us", 250, 50, 250, 250, 1000, 5000, 15000),
		knob("sync-us", 1000, 100, 1000, 1000, 5000, 20000),
		knob("send-buffer", 1<<20, 256, 4096, 1<<20, 1<<20),

		knob("heartbeat-ms", 100, 100, 200, 200, 300, 300, 400),
		knob("election-beats", 10, 3, 3, 4, 5, 10),
		knob("session-ttl-ms", 600_000, 2000, 5000, 600_000, 600_000),
		knob("key-ttl-ms", 900_000, 500, 2000, 8000, 900_000),
		knob("small-tables", 0, 0, 0, 1), // of sessions and keys, if those expire soon
		knob("batch-bytes", 1<<20, 200, 1024, 4096, 1<<20, 1<<20),
		knob("window-bytes", 8<<20, 256, 2048, 8<<20, 8<<20),
		knob("pending-bytes", 32<<20, 512, 4096, 32<<20, 32<<20, 32<<20),
		knob("snapshot-bytes", 32<<20, 1024, 4096, 4096, 8192, 8192, 32<<20),
		knob("wal-segment", 16<<10, 2<<10, 8<<10, 8<<10, 16<<10),
		knob("journal-segment", 1<<20, 512, 4096, 4096, 16384, 16384, 1<<20),
		knob("journal-cache", 8<<20, 1, 1024, 8<<20),
		knob("scrub-ms", 10_000, 1000, 10_000, 10_000, 10_000, 10_000),

		knob("signed", 0, 0, 0, 0, 0, 1),
		knob("first-route", 0, 0, 1, 2, 3), // of client 1; the others take the next
		knob("client-timeout-ms", 0, 0, 0, 0, 0, 500, 4000),
		knob("tight-clients", 0, 0, 0, 1),
		knob("tight-gateways", 0, 0, 0, 1),

		knob("read-disk-every", 1, 16, 64, 64, 256), // promises and receipts
		knob("leave-rest", int(asTheyAre), 0, 0, 0, 0, 1, 2, 3, 4, 5),
		knob("final-blackout", 0, 0, 0, 1),
		knob("damage-majority", 0, append(make([]int, 11), 1)...),
	}
}

// sizeKnobs suit only workloads whose records are known to be small.
func sizeKnobs() []trial.Knob {
	return []trial.Knob{{Name: "max-message", Default: defaultMaxMessage, Choices: []int{4096, 4096, 16384, defaultMaxMessage}}}
}

// defaultMaxMessage holds the largest record.
const defaultMaxMessage = 16 << 20

// settings reads a plan's knobs.
type settings struct {
	system *trial.System
	plan   *plan.Plan
}

func newSettings(s *trial.System, p *plan.Plan) settings { return settings{s, p} }

func (s settings) number(name string) int { return s.system.Knob(s.plan, name) }
func (s settings) on(name string) bool    { return s.number(name) != 0 }

func (s settings) millis(name string) time.Duration {
	return time.Duration(s.number(name)) * time.Millisecond
}

func (s settings) latency() time.Duration {
	return time.Duration(s.number("latency-us")) * time.Microsecond
}

func (s settings) maxMessage() int {
	if size, set := s.plan.Knobs["max-message"]; set {
		return size
	}
	return defaultMaxMessage
}

func (s settings) hardware(c *sim.Config) {
	c.Latency, c.SyncLatency = s.latency(), time.Duration(s.number("sync-us"))*time.Microsecond
	c.MaxMessage, c.SendBuffer = s.maxMessage(), s.number("send-buffer")
}

func (s settings) nodeLimits() node.Limits {
	l := node.DefaultLimits()
	l.Heartbeat = s.millis("heartbeat-ms")
	l.ElectionTimeout = l.Heartbeat * time.Duration(s.number("election-beats"))
	l.SessionTTL, l.KeyTTL = s.millis("session-ttl-ms"), s.millis("key-ttl-ms")
	// A full table refuses until something expires, which must be within the run.
	const soon = 5 * time.Second
	if s.on("small-tables") && l.SessionTTL <= soon {
		l.MaxSessions = s.number("clients") + s.number("input-gateways") + 2
	}
	if s.on("small-tables") && l.KeyTTL <= soon {
		l.MaxKeys = 4
	}
	// As in production, a message holds a request and outputs of twice its size.
	l.MaxRequestBytes = min(l.MaxRequestBytes, s.maxMessage()/4)
	l.BatchBytes, l.WindowBytes, l.MaxPendingBytes = s.number("batch-bytes"), s.number("window-bytes"), s.number("pending-bytes")
	l.SnapshotBytes, l.WALSegmentBytes = s.number("snapshot-bytes"), s.number("wal-segment")
	l.JournalSegmentBytes, l.JournalCacheBytes = s.number("journal-segment"), s.number("journal-cache")
	l.ScrubInterval = s.millis("scrub-ms")
	return l
}

func (s settings) clientLimits() transport.Limits {
	if s.on("tight-clients") {
		return transport.Limits{BatchBytes: 64, Flights: 2, WindowBytes: 512, QueueRequests: 48, PageBytes: 512, MinBackoff: 20 * time.Millisecond}
	}
	return transport.Limits{MinBackoff: 10 * time.Millisecond}
}

func (s settings) gatewayLimits() input.Limits {
	l := input.Limits{MaxRequestBytes: s.nodeLimits().MaxRequestBytes, Transport: s.clientLimits()}
	if s.on("tight-gateways") {
		l.MaxInFlight, l.MaxConnections, l.MaxBacklogBytes = 6, 16, 4096
		l.RequestTimeout, l.IdleTimeout = time.Second, 3*time.Second
	}
	return l
}
