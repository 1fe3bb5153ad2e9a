// Command drillnode is seqnode with the applications of the drills.
package main

import (
	"github.com/sequencer/sequencer/cmd/nodecmd"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/scenarios/drill"
)

func main() { nodecmd.Main(counter.App(), drill.Wayward()) }
