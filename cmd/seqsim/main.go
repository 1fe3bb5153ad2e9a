// Seqsim runs the sequencer in the simulator.
package main

import (
	"github.com/sequencer/sequencer/scenarios"
	"github.com/sequencer/sequencer/sim/simcmd"
)

func main() { simcmd.Main("seqsim", scenarios.System()) }
