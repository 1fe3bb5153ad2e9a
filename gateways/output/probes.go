package output

import (
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/gateways/internal/feed"
)

const (
	probeResumed      env.Sometimes = "output.resumed-from-disk"
	probeCaughtUp     env.Sometimes = "output.served-from-journal"
	probeMidRecord    env.Sometimes = "output.resumed-within-record"
	probeBlocked      env.Sometimes = "output.subscriber-buffer-full"
	probeTrimmed      env.Sometimes = "output.reported-trimmed"
	probeStale        env.Sometimes = "output.reported-stale"
	buggifyOneMessage env.Buggify   = "output.send-one-message"
)

// Probes lists the package's probes.
func Probes() []env.Probe {
	return append(feed.Probes(), probeResumed, probeCaughtUp, probeMidRecord, probeBlocked, probeTrimmed, probeStale, buggifyOneMessage)
}
