// Command seqsim runs the sequencer in the simulator, and against real processes.
// It may import anything but sim/kit and sim/simtest, which are for tests.
package main

import (
	"github.com/sequencer/sequencer/scenarios"
	"github.com/sequencer/sequencer/scenarios/live"
	"github.com/sequencer/sequencer/scenarios/workload"
	"github.com/sequencer/sequencer/sim/simcmd"
)

func main() { simcmd.Main("seqsim", scenarios.System(), live.Command(workload.All()...)) }
