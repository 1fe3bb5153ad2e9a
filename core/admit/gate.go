package admit

import (
	"fmt"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport/wire"
)

// A Gate applies the rules to one connection's requests. It verifies signatures
// off the loop, and still gives its verdicts in the order of the calls.
type Gate struct {
	rules   Rules
	caller  Caller
	scratch wire.Request
	queue   verifyQueue
}

// NewGate returns a Gate for the requests of c.
func NewGate(e env.Env, r Rules, c Caller) *Gate {
	g := &Gate{rules: r, caller: c}
	g.queue = verifyQueue{env: e, keys: r.Keys, cluster: r.Cluster, client: c.Client}
	return g
}

// Admit checks a batch, and calls done with it and the number of its requests.
// If all is well that is the same buffer. Otherwise it is a copy in which each
// bad request has given way to a placeholder that carries its refusal.
//
// Calls of done keep the order of the calls of Admit, and happen at once when
// nothing is being verified. An error is a *wire.Refusal of the whole batch:
// either it cannot be parsed, or too much awaits verification. The latter is
// retryable, and comes at once.
func (g *Gate) Admit(reqs wire.Requests, done func(reqs wire.Requests, count int, err error)) {
	if g.queue.full() {
		done(nil, 0, overloaded())
		return
	}
	j := job{bytes: len(reqs)}
	count, err := g.screenBatch(reqs, &j)
	if err != nil {
		j = job{}
	}
	if len(j.signed) == 0 && g.queue.idle() {
		finishBatch(reqs, count, j.refused, err, done)
		return
	}
	g.queue.push(j, func(refused refusals) { finishBatch(reqs, count, refused, err, done) })
}

// AdmitOne is Admit for one request that has not been encoded. It calls done
// with nil or the refusal. The payloads must not change until then.
func (g *Gate) AdmitOne(q *wire.Request, done func(*wire.Refusal)) {
	if g.queue.full() {
		done(overloaded())
		return
	}
	j := job{bytes: q.PayloadBytes()}
	g.screen(q, 0, &j)
	if len(j.signed) == 0 && g.queue.idle() {
		done(j.refused[0])
		return
	}
	g.queue.push(j, func(refused refusals) { done(refused[0]) })
}

// Close drops what awaits verification, without calling its done.
func (g *Gate) Close() { g.queue.drop() }

func overloaded() *wire.Refusal {
	return wire.Refuse(wire.CodeOverloaded, "too many of this connection's signatures await verification")
}

func (g *Gate) screenBatch(reqs wire.Requests, j *job) (count int, err error) {
	for ; len(reqs) > 0; count++ {
		if count == wire.MaxUnanswered {
			return 0, fmt.Errorf("a batch is limited to %d requests", wire.MaxUnanswered)
		}
		if reqs, err = reqs.Next(&g.scratch); err != nil {
			return 0, fmt.Errorf("request %d of the batch is malformed: %w", count+1, err)
		}
		g.screen(&g.scratch, count, j)
	}
	return count, nil
}

func (g *Gate) screen(q *wire.Request, index int, j *job) {
	if q.Refused != nil {
		if len(q.Refused.Reason) > maxReason {
			j.refuse(index, q.Refused)
		}
		return
	}
	if refusal := g.rules.screen(q, g.caller); refusal != nil {
		j.refuse(index, refusal)
		return
	}
	if g.rules.Keys != nil && !g.caller.Gateway {
		for i, in := range q.Inputs {
			j.signed = append(j.signed, signedInput{Input: in, request: index, index: i, of: len(q.Inputs)})
		}
	}
}

func finishBatch(reqs wire.Requests, count int, refused refusals, err error, done func(wire.Requests, int, error)) {
	switch {
	case err != nil:
		done(nil, 0, &wire.Refusal{Code: wire.CodeInvalid, Reason: err.Error()})
	case len(refused) > 0:
		done(withPlaceholders(reqs, refused), count, nil)
	default:
		done(reqs, count, nil)
	}
}
