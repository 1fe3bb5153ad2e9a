package node

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sequencer/sequencer/core/admit"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/transport/wire"
)

// Config sets up a node.
type Config struct {
	Cluster string
	ID      wire.NodeID
	// Founders lists, by ID and Addr, the nodes that start the cluster, this one
	// among them. They found it once every one of them is up with an empty disk;
	// after that the list is not used. Without it, an empty node waits to be added.
	Founders []wire.Member
	App      machine.App
	// Keys, if set, demands a signature on every input.
	Keys     admit.Verifier
	Limits   Limits
	Observer Observer // may be nil
}

// Observer watches a node from its loop, and changes nothing.
type Observer interface {
	// Applied shows new records, and those applied again after a restart.
	Applied(frames record.Frames)
	// Changed shows a new role, term, leader or membership.
	Changed(wire.Status)
}

// Limits are a node's timeouts and sizes. None of them weakens a guarantee.
type Limits struct {
	Heartbeat       time.Duration
	ElectionTimeout time.Duration

	// SessionTTL is how long an unused client session lasts, and KeyTTL how long
	// an idempotency key does. These four are taken from whichever node leads.
	SessionTTL  time.Duration
	KeyTTL      time.Duration
	MaxSessions int
	MaxKeys     int

	MaxRequestBytes int // the payloads of one request
	MaxConnections  int
	// MaxPendingBytes bounds the requests that the leader has taken and not yet
	// answered. Past it they are refused, to be sent again.
	MaxPendingBytes int

	// BatchBytes is the size at which a log entry, or a message of entries,
	// records or snapshot data, is cut.
	BatchBytes int
	// WindowBytes bounds what is on its way to one follower, or to the journal.
	WindowBytes int
	// SnapshotBytes is how much log leads to a snapshot. A state that is larger
	// than this waits for its own size in log.
	SnapshotBytes int

	WALSegmentBytes     int
	JournalSegmentBytes int
	JournalCacheBytes   int
	ScrubInterval       time.Duration // between the reads that check old records
}

// DefaultLimits suit production.
func DefaultLimits() Limits {
	return Limits{
		Heartbeat:       100 * time.Millisecond,
		ElectionTimeout: time.Second,

		SessionTTL:  10 * time.Minute,
		KeyTTL:      15 * time.Minute,
		MaxSessions: 100_000,
		MaxKeys:     2_000_000,

		MaxRequestBytes: wire.MaxRequestBytes,
		MaxConnections:  10_000,
		MaxPendingBytes: 32 << 20,

		BatchBytes:    1 << 20,
		WindowBytes:   8 << 20,
		SnapshotBytes: 32 << 20,

		WALSegmentBytes:     16 << 20,
		JournalSegmentBytes: 64 << 20,
		JournalCacheBytes:   8 << 20,
		ScrubInterval:       time.Second,
	}
}

// Validate names the first setting that is impossible.
func (c Config) Validate() error {
	switch {
	case c.Cluster == "" || len(c.Cluster) > wire.MaxNameBytes:
		return fmt.Errorf("the cluster id must have from 1 to %d bytes", wire.MaxNameBytes)
	case c.ID == 0 || c.ID > wire.MaxNodeID:
		return fmt.Errorf("the node id must be from 1 to %d", wire.MaxNodeID)
	case c.App.Name == "" || c.App.New == nil:
		return errors.New("the application needs a Name and a New function")
	case len(c.Founders) > wire.MaxMembers:
		return fmt.Errorf("a cluster is limited to %d members", wire.MaxMembers)
	case len(c.Founders) > 0 && !slices.ContainsFunc(c.Founders, func(m wire.Member) bool { return m.ID == c.ID }):
		return fmt.Errorf("the founders do not include this node, %d", c.ID)
	}
	for i, m := range c.Founders {
		if m.ID == 0 || m.ID > wire.MaxNodeID || m.Addr == "" {
			return fmt.Errorf("each founder needs an id from 1 to %d and an address", wire.MaxNodeID)
		}
		if slices.ContainsFunc(c.Founders[:i], func(o wire.Member) bool { return o.ID == m.ID || o.Addr == m.Addr }) {
			return fmt.Errorf("founder %d at %q repeats an id or an address", m.ID, m.Addr)
		}
	}
	return c.Limits.validate()
}

func (l Limits) validate() error {
	for _, limit := range []struct {
		name     string
		positive bool
	}{
		{"Heartbeat", l.Heartbeat > 0}, {"SessionTTL", l.SessionTTL > 0}, {"KeyTTL", l.KeyTTL > 0},
		{"MaxSessions", l.MaxSessions > 0}, {"MaxKeys", l.MaxKeys > 0}, {"MaxRequestBytes", l.MaxRequestBytes > 0},
		{"MaxConnections", l.MaxConnections > 0}, {"MaxPendingBytes", l.MaxPendingBytes > 0},
		{"BatchBytes", l.BatchBytes > 0}, {"WindowBytes", l.WindowBytes > 0}, {"SnapshotBytes", l.SnapshotBytes > 0},
		{"WALSegmentBytes", l.WALSegmentBytes > 0}, {"JournalSegmentBytes", l.JournalSegmentBytes > 0},
	} {
		if !limit.positive {
			return fmt.Errorf("the limit %s must be above zero", limit.name)
		}
	}
	const century = 100 * 365 * 24 * time.Hour // added to a time of day, much more would overflow
	switch {
	case max(l.MaxSessions, l.MaxKeys) > math.MaxInt32:
		return fmt.Errorf("the limits MaxSessions and MaxKeys cannot be above %d", math.MaxInt32)
	case max(l.SessionTTL, l.KeyTTL) > century:
		return fmt.Errorf("the limits SessionTTL and KeyTTL cannot be above %v", century)
	case l.ElectionTimeout < 3*l.Heartbeat:
		return fmt.Errorf("the election timeout, %v, must be at least three heartbeats of %v", l.ElectionTimeout, l.Heartbeat)
	case l.MaxRequestBytes > wire.MaxRequestBytes:
		return fmt.Errorf("the limit MaxRequestBytes cannot be above %d", wire.MaxRequestBytes)
	}
	return nil
}
