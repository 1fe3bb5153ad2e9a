package input

import "github.com/sequencer/sequencer/core/env"

const (
	probeOverloaded   env.Sometimes = "input.overloaded"
	probeUnknown      env.Sometimes = "input.outcome-unknown"
	probeUpstreamLost env.Sometimes = "input.node-lost"
	buggifyRefuse     env.Buggify   = "input.refuse-to-forward"
)

// Probes lists the package's probes.
func Probes() []env.Probe {
	return []env.Probe{probeOverloaded, probeUnknown, probeUpstreamLost, buggifyRefuse}
}
