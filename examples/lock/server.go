// Package lock is a lock service. One server lends one lock, for a lease at a time.
// It imports only core/env.
package lock

import (
	"strings"
	"time"

	"github.com/sequencer/sequencer/core/env"
)

const (
	// Lease is how long a client holds the lock, counted from when it asked.
	Lease = 500 * time.Millisecond
	// The server waits longer, in case its clock runs at double speed and the
	// client's at half.
	reserved = 4 * Lease
)

// Serve answers "acquire N" with "grant N", unless another client has the lock.
func Serve(e env.Env) {
	var holder env.Addr
	freeAt := e.Now() + reserved // a lease from before a restart may still run
	e.ListenDatagrams(func(from env.Addr, datagram []byte) {
		request, ok := strings.CutPrefix(string(datagram), "acquire ")
		if ok && (from == holder || e.Now() >= freeAt) {
			holder, freeAt = from, e.Now()+reserved
			_ = e.SendDatagram(from, []byte("grant "+request)) // if it is lost, the client asks again
		}
	})
}
