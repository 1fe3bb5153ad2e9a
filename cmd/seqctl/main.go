// Command seqctl is the operator's and client's command line, with the codecs of
// the example applications. It may import anything but the simulator.
package main

import (
	"github.com/sequencer/sequencer/cmd/ctlcmd"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/examples/kv"
	"github.com/sequencer/sequencer/examples/log"
)

func main() { ctlcmd.Main(counter.App(), log.App(), kv.App()) }
