// Package bad has one of everything. Each "want" is a finding on its line.
package bad

import (
	"context"
	secure "crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"sync/atomic"
	clock "time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim/vet/testdata/helper"
)

func calls(e env.Env, c chan int, encoder *gob.Encoder, err error) {
	_ = clock.Now()                        // want time.Now reads the real clock; use Env.Now
	wait := clock.Sleep                    // want waits in real time
	_ = clock.Unix(0, 0).Format("15")      // want time zone
	_, _ = context.WithTimeout(nil, 1)     // want waits in real time
	_ = rand.IntN(2)                       // want use Env.Rand
	_ = secure.Reader                      // want other bytes in every run
	_ = maphash.MakeSeed()                 // want differently in every process
	_, _ = os.ReadFile("x")                // want use Env.Disk
	_ = os.Getenv("x")                     // want as configuration
	_, _ = net.Dial("tcp", "")             // want real network
	_ = sync.Pool{}                        // want garbage collector
	_ = sync.Mutex{}                       // want plain values
	_ = atomic.Int64{}                     // want plain values
	_ = fmt.Sprintf("%p", c)               // want prints an address
	_ = encoder.Encode(&struct{ M set }{}) // want map in random order
	go wait(1)                             // want Env.Offload
	c <- 1                                 // want a channel blocks
	select {                               // want select picks at random
	case <-c:
	}

	_ = clock.Unix(0, 0).UTC().Format("15")
	_ = rand.New(rand.NewPCG(1, 2)).IntN(2) + e.Rand().IntN(2)
	_ = errors.Is(err, os.ErrNotExist)
	_, _, _ = net.SplitHostPort(fmt.Sprintf("100%%p"))
	_ = encoder.Encode([]int{helper.Pid()})
}

func waived() {
	_ = clock.Now() //sim:allow only shown in a progress bar
	//sim:allow both are only logged
	_ = fmt.Sprint(clock.Now(),
		clock.Now())
	_ = clock.Now() // want real clock
	_ = 1           /* want waives nothing */    //sim:allow nothing is wrong here
	_ = 1           /* want needs a reason */    //sim:allow
	_ = 1           /* want unknown directive */ //sim:ignore it
}

//sim:allow the whole function is only for debugging
func dump() { _, _ = os.Stderr.WriteString(clock.Now().String()) }
