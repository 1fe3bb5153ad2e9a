package relay

import (
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/gateways/internal/feed"
)

const (
	probeFromDisk env.Sometimes = "relay.history-read-from-disk"
	probeStale    env.Sometimes = "relay.reported-stale"
	buggifyOne    env.Buggify   = "relay.send-one-record"
)

// Probes lists the package's probes.
func Probes() []env.Probe { return append(feed.Probes(), probeFromDisk, probeStale, buggifyOne) }
