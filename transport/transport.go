// Package transport is the client's side of the native protocol, written
// against env so that the simulator runs all of it. A Link finds a server that
// will do the work and notices when it stops doing so. A Client submits inputs
// exactly once over a Link, and makes the other calls. A Follower reads the
// journal with no gap or repeat. Over the public API, a Subscription does the
// same for a topic, and an Invoker makes single calls.
//
// Everything here belongs to one process's loop, and no callback runs before
// the call that registered it has returned. The package imports core/env,
// core/record, transport/api and transport/wire.
package transport

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/sequencer/sequencer/core/env"
)

// A request or an Admin call fails in one of two ways. A *wire.Refusal says that
// it did not take effect and never will. Any other error is ErrOutcomeUnknown.
// Test for them with errors.As and errors.Is.
var (
	// ErrOutcomeUnknown says that something was sent and not answered. It may
	// have taken effect, or may yet, once at most.
	ErrOutcomeUnknown = errors.New("outcome unknown")
	// ErrSessionExpired is the ErrOutcomeUnknown of requests whose session the
	// cluster has forgotten. Later requests get a new session.
	ErrSessionExpired = fmt.Errorf("%w: the session expired", ErrOutcomeUnknown)
)

// Config says where to connect and as whom. Only Seeds is required.
type Config struct {
	// Seeds are the addresses to try, in this order.
	Seeds []env.Addr
	// SeedsOnly ignores the alternatives that servers name in their Welcome.
	// Redirects are still followed.
	SeedsOnly bool
	// Cluster, App, Client and Gateway go into the wire.Hello. An empty Cluster
	// is pinned to the first that answers.
	Cluster, App, Client string
	Gateway              bool

	Limits
}

// Limits are timeouts and sizes. A zero field takes the default in brackets.
type Limits struct {
	// MinBackoff [2 ms] and MaxBackoff [500 ms] bound the pause between attempts,
	// which is about a quarter of how long the trouble has lasted.
	MinBackoff, MaxBackoff time.Duration
	// PingAfter [250 ms] is how long a server may be silent, while it owes an
	// answer, before it is pinged.
	PingAfter time.Duration
	// DeadAfter [750 ms] is how long it then has to say anything, and how long it
	// has for its Welcome. It doubles, up to 32 times over, while it proves too short.
	DeadAfter time.Duration
	// StallAfter [4 s] is how long a server that answers pings may sit on the
	// oldest call. It doubles with DeadAfter.
	StallAfter time.Duration
	// PollWait [2 s] is how long a server may hold a poll that has no news.
	PollWait time.Duration

	// BatchBytes [256 KiB] bounds a batch, unless one request is larger.
	BatchBytes int
	// Flights [2] is how many batches may be unanswered before only full ones are sent.
	Flights int
	// WindowBytes [16 MiB] bounds the requests that are sent and unanswered.
	WindowBytes int
	// QueueRequests [131,072] and QueueBytes [128 MiB] bound the unanswered
	// requests, sent or not.
	QueueRequests, QueueBytes int
	// QueueCalls [16,384] bounds the other unanswered calls.
	QueueCalls int
	// PageBytes [1 MiB] is how much a Follower asks for at a time.
	PageBytes int
}

// WithDefaults fills in the zero fields.
func (l Limits) WithDefaults() Limits {
	return Limits{
		MinBackoff:    cmp.Or(l.MinBackoff, 2*time.Millisecond),
		MaxBackoff:    cmp.Or(l.MaxBackoff, 500*time.Millisecond),
		PingAfter:     cmp.Or(l.PingAfter, 250*time.Millisecond),
		DeadAfter:     cmp.Or(l.DeadAfter, 750*time.Millisecond),
		StallAfter:    cmp.Or(l.StallAfter, 4*time.Second),
		PollWait:      cmp.Or(l.PollWait, 2*time.Second),
		BatchBytes:    cmp.Or(l.BatchBytes, 256<<10),
		Flights:       cmp.Or(l.Flights, 2),
		WindowBytes:   cmp.Or(l.WindowBytes, 16<<20),
		QueueRequests: cmp.Or(l.QueueRequests, 1<<17),
		QueueBytes:    cmp.Or(l.QueueBytes, 128<<20),
		QueueCalls:    cmp.Or(l.QueueCalls, 1<<14),
		PageBytes:     cmp.Or(l.PageBytes, 1<<20),
	}
}

// never is a time after any other.
const never = time.Duration(math.MaxInt64)

const (
	probeRedirected     env.Sometimes = "transport.redirect-followed"
	probeSilent         env.Sometimes = "transport.left-silent-server"
	probeResent         env.Sometimes = "transport.request-resent"
	probeOverloaded     env.Sometimes = "transport.slowed-for-overload"
	probeSessionExpired env.Sometimes = "transport.session-expired"
	probeStaleSource    env.Sometimes = "transport.left-stale-source"
	probeSlowSource     env.Sometimes = "transport.left-slow-source"
	probeStaleGateway   env.Sometimes = "transport.left-stale-gateway"
	probeSilentGateway  env.Sometimes = "transport.left-silent-gateway"
	buggifyShortBatch   env.Buggify   = "transport.cut-batch-short"
	buggifyResend       env.Buggify   = "transport.resend-unanswered"
)

// Probes lists the package's probes.
func Probes() []env.Probe {
	return []env.Probe{probeRedirected, probeSilent, probeResent, probeOverloaded, probeSessionExpired,
		probeStaleSource, probeSlowSource, probeStaleGateway, probeSilentGateway, buggifyShortBatch, buggifyResend}
}
