// Command seqnode runs the sequencer's nodes and gateways, with the example
// applications. For an application of your own, copy this file. It may import
// anything but the simulator.
package main

import (
	"github.com/sequencer/sequencer/cmd/nodecmd"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/examples/kv"
	"github.com/sequencer/sequencer/examples/log"
)

func main() { nodecmd.Main(counter.App(), log.App(), kv.App()) }
