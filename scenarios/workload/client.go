package workload

import (
	"errors"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/examples/kv"
	"github.com/sequencer/sequencer/sim/check"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

// ClientConfig describes one client.
type ClientConfig struct {
	// Number is its place in histories, and makes its name.
	Number int
	Route  Route
	// Timeout is how long it waits for each operation. Zero means for as long as
	// its route allows.
	Timeout time.Duration
	Limits  transport.Limits
}

// A Client carries out operations, without waiting for earlier ones.
type Client struct {
	env    env.Env
	run    *Run
	config ClientConfig
	name   string

	route    route
	operator *transport.Client // straight to the nodes, once it is needed
	pinned   map[env.Addr]*pinned

	pending   int
	lastSeq   uint64 // the highest that it has heard of
	lastWrite uint64
	lastError error
}

// NewClient starts a client on e. After a crash, start it again with the same
// Number.
func (r *Run) NewClient(e env.Env, config ClientConfig) *Client {
	c := &Client{env: e, run: r, config: config, name: "client" + itoa(config.Number)}
	c.route = c.newRoute()
	for _, p := range r.parts {
		if s, ok := p.(starter); ok {
			s.start(c)
		}
	}
	return c
}

// Do begins an operation. Its error says that the workload has no such one.
func (c *Client) Do(op plan.Op) error {
	do, err := c.run.parse(op)
	if err == nil {
		do(c)
	}
	return err
}

// Pending counts the requests and queries that have not ended.
func (c *Client) Pending() int { return c.pending }

// LastWrite is the seq in the client's latest receipt.
func (c *Client) LastWrite() uint64 { return c.lastWrite }

// LastError is the error of the request that ended last, or nil.
func (c *Client) LastError() error { return c.lastError }

// Finish makes the reads that the checkers need at the end, trying until they
// succeed, and then calls done. Call it on one client, once the faults are healed
// and no client has anything pending.
func (c *Client) Finish(done func()) {
	var next func(i int)
	next = func(i int) {
		for ; i < len(c.run.parts); i++ {
			if f, ok := c.run.parts[i].(finisher); ok {
				f.finish(c, func() { next(i + 1) })
				return
			}
		}
		done()
	}
	next(0)
}

// retryPause spaces out the attempts that a workload makes by itself.
const retryPause = 200 * time.Millisecond

// persist repeats an attempt until it reports success.
func (c *Client) persist(attempt func(report func(ok bool)), done func()) {
	attempt(func(ok bool) {
		if ok {
			done()
			return
		}
		env.After(c.env, retryPause, func() { c.persist(attempt, done) })
	})
}

func (c *Client) now() time.Duration { return c.run.setup.Now() }

// transport dials the given servers, starting at one of its own.
func (c *Client) transport(servers []env.Addr) transport.Config {
	first := c.config.Number % len(servers)
	seeds := append(append([]env.Addr{}, servers[first:]...), servers[:first]...)
	return transport.Config{Seeds: seeds, Client: c.name, Limits: c.config.Limits}
}

// request wraps inputs, and signs them if the cluster wants that.
func (c *Client) request(payloads ...[]byte) *wire.Request {
	q := &wire.Request{Inputs: make([]wire.Input, len(payloads))}
	for i, payload := range payloads {
		q.Inputs[i].Payload = payload
		if sign := c.run.setup.Sign; sign != nil {
			c.run.numbers[c.name]++
			number := c.run.numbers[c.name]
			q.Inputs[i].Number, q.Inputs[i].Signature = number, sign(c.name, number, payload)
		}
	}
	return q
}

// submit sends a request. Done may be nil.
func (c *Client) submit(q *wire.Request, done transport.Completion) {
	var tell transport.Completion
	if w := c.run.setup.Witness; w != nil {
		tell = w.Submitted(c.name, c.route.pipeline(), q)
	}
	c.pending++
	c.route.submit(q, func(receipts []wire.Receipt, err error) {
		c.pending, c.lastError = c.pending-1, err
		if tell != nil {
			tell(receipts, err)
		}
		if err == nil {
			c.run.acked++
			c.lastWrite = receipts[len(receipts)-1].Seq
			c.lastSeq = max(c.lastSeq, c.lastWrite)
			if c.run.setup.Sign != nil && c.env.Rand().IntN(4) == 0 {
				c.run.resendable[c.name] = q
			}
		}
		if done != nil {
			done(receipts, err)
		}
	})
}

// An answered is called once with the end of a query.
type answered func(seq uint64, answer []byte, err error)

// witnessed wraps the callback of a query that is about to be sent.
func (c *Client) witnessed(query []byte, done answered) answered {
	var tell func(uint64, []byte)
	if w := c.run.setup.Witness; w != nil {
		tell = w.Asked(c.name, query)
	}
	return func(seq uint64, answer []byte, err error) {
		if err == nil {
			c.lastSeq = max(c.lastSeq, seq)
			if tell != nil {
				tell(seq, answer)
			}
		}
		done(seq, answer, err)
	}
}

func (c *Client) query(query []byte, done answered) {
	c.pending++
	c.route.query(query, c.witnessed(query, func(seq uint64, answer []byte, err error) {
		if c.pending--; err == nil {
			c.run.acked++
		}
		done(seq, answer, err)
	}))
}

// A kvDone gets the end of a kv transaction. The rest is set if it is check.OK.
type kvDone func(outcome check.Outcome, seq uint64, result kv.Result)

func (c *Client) write(txn kv.Txn, done kvDone) {
	c.submit(c.request(txn.Encode()), func(receipts []wire.Receipt, err error) {
		switch {
		case isRefusal(err):
			done(check.Failed, 0, kv.Result{})
		case err != nil || len(receipts[0].Replies) == 0:
			done(check.Unknown, 0, kv.Result{})
		default:
			decodeResult(receipts[0].Seq, receipts[0].Replies[0], done)
		}
	})
}

func (c *Client) read(txn kv.Txn, done kvDone) {
	c.query(txn.Encode(), func(seq uint64, answer []byte, err error) {
		if err != nil {
			done(check.Failed, 0, kv.Result{})
			return
		}
		decodeResult(seq, answer, done)
	})
}

func decodeResult(seq uint64, reply []byte, done kvDone) {
	switch result, err := kv.DecodeResult(reply); {
	case err != nil:
		panic("the cluster's reply is garbled: " + err.Error())
	case result.Error != "":
		done(check.Failed, 0, kv.Result{})
	default:
		done(check.OK, seq, result)
	}
}

// itemOf returns what the i-th read found, or the zero Item.
func itemOf(result kv.Result, i int) kv.Item {
	if i >= len(result.Reads) || len(result.Reads[i].Items) == 0 {
		return kv.Item{}
	}
	return result.Reads[i].Items[0]
}

func isRefusal(err error) bool {
	_, is := errors.AsType[*wire.Refusal](err)
	return is
}
