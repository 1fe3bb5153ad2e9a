// Command lock runs the lock's server or, given one, waits until it holds the lock.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/examples/lock"
	"github.com/sequencer/sequencer/realnet"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:0", "this process's `address`")
	server := flag.String("server", "", "be a client of the server at this `address`")
	flag.Parse()
	err := realnet.Run(context.Background(), realnet.HostConfig{Listen: *listen}, realnet.ProcessConfig{}, func(e env.Env) {
		if *server != "" {
			await(e, lock.NewClient(e, env.Addr(*server)))
			return
		}
		lock.Serve(e)
		fmt.Println("serving on", e.Addr())
	})
	if err != nil {
		log.Fatal(err)
	}
}

func await(e env.Env, c *lock.Client) {
	if c.Held() {
		fmt.Println(e.Addr(), "holds the lock")
		e.Stop(nil)
		return
	}
	c.Acquire()
	env.After(e, lock.Lease/5, func() { await(e, c) })
}
