// Command exchange-node is seqnode with the exchange inside.
package main

import (
	"github.com/sequencer/sequencer/cmd/nodecmd"
	"github.com/sequencer/sequencer/examples/exchange"
)

func main() { nodecmd.Main(exchange.App()) }
