package load

import (
	"syscall"
	"time"
)

// pause sleeps. An idle Go runtime rounds time.Sleep up to a millisecond, which
// an open loop would count as the system's latency.
func pause(d time.Duration) {
	length := syscall.NsecToTimespec(d.Nanoseconds())
	_ = syscall.Nanosleep(&length, nil) // waking early is harmless
}
