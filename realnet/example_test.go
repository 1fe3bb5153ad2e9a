package realnet_test

import (
	"context"
	"fmt"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/realnet"
)

// The function that runs here would run unchanged in the simulator.
func ExampleRun() {
	main := func(e env.Env) {
		e.Listen("echo", func(c env.Conn) env.Handler {
			return env.Callbacks{OnMessage: func(msg []byte) { _ = c.Send(msg) }}
		})
		c := e.Dial(e.Addr(), "echo", env.Callbacks{OnClosed: e.Stop, OnMessage: func(msg []byte) {
			fmt.Println(string(msg))
			e.Stop(nil)
		}})
		if err := c.Send([]byte("hello")); err != nil {
			e.Stop(err)
		}
	}
	err := realnet.Run(context.Background(), realnet.HostConfig{Listen: "127.0.0.1:0"}, realnet.ProcessConfig{}, main)
	fmt.Println(err)
	// Output:
	// hello
	// <nil>
}
