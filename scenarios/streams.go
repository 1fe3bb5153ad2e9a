package scenarios

import (
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/gateways/output"
	"github.com/sequencer/sequencer/scenarios/workload"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/trial"
	"github.com/sequencer/sequencer/transport"
)

const groupOutput = "output"

// streams is the processes that read the journal.
type streams struct{}

func streamKnobs() []trial.Knob {
	return []trial.Knob{{Name: "output-gateways", Default: 1, Choices: []int{1, 2}, Shrink: true}}
}

func streamProbes() []env.Probe { return output.Probes() }

// planStreams adds to what faults may hit.
func planStreams(_ *trial.Generator, w workload.Workload, _ settings, aim *fault.Aim) {
	if w.Subscribes {
		aim.Groups = append(aim.Groups, groupOutput, groupOutput, groupOutput)
		aim.DiskGroups = append(aim.DiskGroups, groupOutput)
	}
}

// addStreams runs after the nodes have been added, and before the clients.
func (c *cluster) addStreams() {
	if !c.workload.Subscribes {
		return
	}
	config := output.Config{Source: transport.Config{Seeds: c.setup.Nodes, Cluster: clusterID, Limits: c.clientLimits()}, Codec: c.workload.App.Output}
	if c.on("tight-gateways") {
		config.Limits = output.Limits{CacheBytes: 1024, ResponseBytes: 128, MaxLag: 16}
	}
	c.setup.OutputGateways = c.addGateways(groupOutput, c.number("output-gateways"), func(e env.Env) { output.Start(e, config) })
}

// finishStreams runs once the cluster has converged.
func (c *cluster) finishStreams() {}
