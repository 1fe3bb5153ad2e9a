package workload

import (
	"strings"
	"time"

	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/examples/kv"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/transport/wire"
)

// requests is the chores that try each kind of request, on keys of their own.
// It keeps no history: what they must do shows in the journal, to the Witness.
//
//	keyed KEY BODY    submit with an idempotency key, and again while the outcome is unknown
//	batch N COUNT     submit an atomic batch
//	expect N          submit on condition that no seq has been taken since the client last heard
//	large N BYTES     submit a large input that changes nothing
//	store N BYTES     store a large value, so that snapshots grow
//	lease N MS        store a key that a timer deletes
//	resend            send a signed request again that was acknowledged
//	invalid N         submit an input that the application refuses
//	forged N          submit an input with a bad signature
type requests struct{}

func (requests) draw(g *Generator, _ Intent) plan.Op {
	kinds := [...]string{"keyed", "keyed", "keyed", "keyed", "batch", "expect", "large", "large", "store", "lease", "resend", "invalid", "forged"}
	i := g.rand.IntN(len(kinds) + 2)
	if i >= len(kinds) || !g.on(i) {
		return plan.Op{}
	}
	switch verb, n := kinds[i], g.n; verb {
	case "keyed":
		// A key comes back after any gap, and now and then with another body.
		key := g.rand.IntN(1 << g.rand.IntN(4))
		return newOp(verb, key, g.rand.IntN(8)/7)
	case "batch":
		return newOp(verb, n, 2+g.rand.IntN(6))
	case "large", "store":
		return newOp(verb, n, g.rand.IntN(g.shape.LargeBytes+1))
	case "lease":
		return newOp(verb, n, 1<<g.rand.IntN(14))
	case "resend":
		return newOp(verb)
	default:
		return newOp(verb, n)
	}
}

// choreKey sorts after every key of the other parts.
func choreKey(name string) string { return "~" + name }

// mark is an input that leaves little behind, and is unlike any other.
func mark(text string) []byte { return kv.Do(kv.Put(choreKey("mark"), text)).Encode() }

func (requests) parse(verb string, args *arguments) func(*Client) {
	plain := func(input []byte) func(*Client) {
		return func(c *Client) { c.submit(c.request(input), nil) }
	}
	const slots = 3 // of large values and of leases, which replace one another
	switch verb {
	case "keyed":
		key, body := args.key("key"), args.key(" body")
		return func(c *Client) { c.submitKeyed(key, mark(key+body)) }
	case "batch":
		n, inputs := args.key(verb), make([][]byte, max(1, args.upTo(wire.MaxInputs)))
		for i := range inputs {
			inputs[i] = mark(n + "." + itoa(i))
		}
		return func(c *Client) { c.submit(c.request(inputs...), nil) }
	case "expect":
		input := mark(args.key(verb))
		return func(c *Client) {
			q := c.request(input)
			q.ExpectSeq = c.lastSeq + 1
			c.submit(q, nil)
		}
	case "large":
		text := args.key(verb) + strings.Repeat(".", args.upTo(kv.MaxValueBytes/2))
		return plain(kv.Txn{If: []kv.Condition{kv.Equals(choreKey("mark"), text)}}.Encode())
	case "store":
		n := args.value()
		return plain(kv.Do(kv.Put(choreKey("store"+itoa(n%slots)), itoa(n)+strings.Repeat(".", args.upTo(kv.MaxValueBytes/2)))).Encode())
	case "lease":
		n := args.value()
		return plain(kv.Do(kv.PutFor(choreKey("lease"+itoa(n%slots)), itoa(n), time.Duration(args.value())*time.Millisecond)).Encode())
	case "resend":
		return (*Client).resend
	case "invalid":
		return plain([]byte(args.key(verb)))
	case "forged":
		input := wire.Input{Payload: mark(args.key(verb)), Number: 1 << 40, Signature: make([]byte, record.SignatureSize)}
		return func(c *Client) { c.submit(&wire.Request{Inputs: []wire.Input{input}}, nil) }
	}
	return nil
}

// submitKeyed does what a careful caller of the public API does. With signed
// inputs, the same key and body are also the same request.
func (c *Client) submitKeyed(key string, input []byte) {
	id := c.name + " " + string(input)
	q := c.run.keyed[id]
	if q == nil {
		q = c.request(input)
		q.Key, c.run.keyed[id] = key, q
	}
	var attempt func(left int)
	attempt = func(left int) {
		c.submit(q, func(_ []wire.Receipt, err error) {
			if err != nil && !isRefusal(err) && left > 0 {
				attempt(left - 1)
			}
		})
	}
	attempt(2)
}

func (c *Client) resend() {
	if q := c.run.resendable[c.name]; q != nil {
		c.submit(q, nil)
	}
}
