// Command exchange-sim is seqsim with the exchange inside.
package main

import (
	"github.com/sequencer/sequencer/examples/exchange/simulation"
	"github.com/sequencer/sequencer/scenarios"
	"github.com/sequencer/sequencer/sim/simcmd"
)

func main() { simcmd.Main("exchange-sim", scenarios.For(simulation.Application())) }
