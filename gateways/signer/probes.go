package signer

import (
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/gateways/internal/feed"
)

const (
	alwaysCommitted env.Always    = "signer.signs-only-committed"
	probeResumed    env.Sometimes = "signer.resumed-from-disk"
	probeBlock      env.Sometimes = "signer.block-signed"
	probeHead       env.Sometimes = "signer.head-signed"
	probeRepaired   env.Sometimes = "signer.tile-rebuilt"
)

// Probes lists the package's probes.
func Probes() []env.Probe {
	return append(feed.Probes(), alwaysCommitted, probeResumed, probeBlock, probeHead, probeRepaired)
}
