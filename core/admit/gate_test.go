package admit

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/transport/wire"
)

// pool is an Env whose offloads finish when the test says, newest first.
type pool struct {
	env.Env
	waiting []func()
}

func (p *pool) Offload(work, done func()) { p.waiting = append(p.waiting, func() { work(); done() }) }

func (p *pool) drain() {
	for n := len(p.waiting); n > 0; n = len(p.waiting) {
		next := p.waiting[n-1]
		p.waiting = p.waiting[:n-1]
		next()
	}
}

// onesKey accepts alice's signatures that consist of ones.
type onesKey struct{}

func (onesKey) Verify(cluster, client string, _ uint64, _, signature []byte) error {
	if cluster != "c" || client != "alice" || signature[0] != 1 {
		return errors.New("bad signature")
	}
	return nil
}

func signed(number uint64, fill byte) wire.Input {
	return wire.Input{Payload: []byte("x"), Number: number, Signature: bytes.Repeat([]byte{fill}, record.SignatureSize)}
}

func plain(payload string) []wire.Input { return []wire.Input{{Payload: []byte(payload)}} }

func check(input []byte) error {
	if string(input) == "panic" {
		panic("oops")
	}
	if bytes.HasPrefix(input, []byte("bad")) {
		return errors.New(strings.Repeat("é", 500))
	}
	return nil
}

func decode(t *testing.T, reqs wire.Requests) (all []wire.Request) {
	t.Helper()
	for len(reqs) > 0 {
		var q wire.Request
		var err error
		if reqs, err = reqs.Next(&q); err != nil {
			t.Fatal(err)
		}
		all = append(all, q)
	}
	return all
}

func TestVerdicts(t *testing.T) {
	long := strings.Repeat("n", wire.MaxNameBytes+1)
	for _, c := range []struct {
		name          string
		request       wire.Request
		keys, gateway bool
		want          wire.Code
	}{
		{name: "plain", request: wire.Request{Inputs: plain("x"), Key: "k"}},
		{name: "no input", want: wire.CodeInvalid},
		{name: "no input from a gateway", gateway: true, want: wire.CodeInvalid},
		{name: "large", request: wire.Request{Inputs: plain("123456789")}, gateway: true, want: wire.CodeTooLarge},
		{name: "long key", request: wire.Request{Inputs: plain("x"), Key: long}, want: wire.CodeTooLarge},
		{name: "long name", request: wire.Request{Inputs: plain("x"), Client: long}, gateway: true, want: wire.CodeTooLarge},
		{name: "as another", request: wire.Request{Inputs: plain("x"), Client: "bob"}, want: wire.CodeDenied},
		{name: "disconnect", request: wire.Request{Inputs: plain("x"), Disconnect: true}, want: wire.CodeDenied},
		{name: "gateway", request: wire.Request{Inputs: plain("bad"), Client: "bob", Disconnect: true}, keys: true, gateway: true},
		{name: "unsigned through a gateway", request: wire.Request{Inputs: plain("x")}, keys: true, gateway: true, want: wire.CodeDenied},
		{name: "checked", request: wire.Request{Inputs: plain("bad")}, want: wire.CodeInvalid},
		{name: "check panics", request: wire.Request{Inputs: plain("panic")}, want: wire.CodeInvalid},
		{name: "unsigned", request: wire.Request{Inputs: plain("x")}, keys: true, want: wire.CodeDenied},
		{name: "unverifiable", request: wire.Request{Inputs: []wire.Input{signed(1, 1)}}, want: wire.CodeDenied},
		{name: "signed", request: wire.Request{Inputs: []wire.Input{signed(1, 1), signed(5, 1)}}, keys: true},
		{name: "forged", request: wire.Request{Inputs: []wire.Input{signed(1, 1), signed(2, 2)}}, keys: true, want: wire.CodeDenied},
		{name: "repeated number", request: wire.Request{Inputs: []wire.Input{signed(1, 1), signed(1, 1)}}, keys: true, want: wire.CodeInvalid},
		{name: "number zero", request: wire.Request{Inputs: []wire.Input{signed(0, 1)}}, keys: true, want: wire.CodeInvalid},
	} {
		t.Run(c.name, func(t *testing.T) {
			rules := Rules{Cluster: "c", Check: check, MaxRequestBytes: 8}
			if c.keys {
				rules.Keys = onesKey{}
			}
			p := new(pool)
			g := NewGate(p, rules, Caller{Client: "alice", Gateway: c.gateway})
			var got []wire.Code
			note := func(r *wire.Refusal) {
				if r == nil {
					r = new(wire.Refusal)
				}
				got = append(got, r.Code)
			}
			g.AdmitOne(&c.request, note)
			g.Admit(wire.Requests(nil).Append(&c.request), func(reqs wire.Requests, count int, err error) {
				if count != 1 || err != nil {
					t.Fatalf("count %d, error %v", count, err)
				}
				note(decode(t, reqs)[0].Refused)
			})
			p.drain()
			if !slices.Equal(got, []wire.Code{c.want, c.want}) {
				t.Errorf("alone and in a batch: %v, want %v", got, c.want)
			}
		})
	}
}

func TestPlainBatchPassesWithoutAllocation(t *testing.T) {
	var batch wire.Requests
	for range 100 {
		batch = batch.Append(&wire.Request{Inputs: plain("x")})
	}
	g := NewGate(new(pool), Rules{Check: check}, Caller{})
	same := false
	done := func(reqs wire.Requests, count int, _ error) { same = count == 100 && &reqs[0] == &batch[0] }
	if allocs := testing.AllocsPerRun(10, func() { g.Admit(batch, done) }); allocs != 0 || !same {
		t.Errorf("%v allocations, same buffer: %v", allocs, same)
	}
}

func TestPlaceholdersAreShortAndKeepTheRest(t *testing.T) {
	var batch wire.Requests
	for range 2000 {
		batch = batch.Append(&wire.Request{Inputs: plain("bad")}).Append(&wire.Request{Inputs: plain("good")})
	}
	var out wire.Requests
	NewGate(new(pool), Rules{Check: check}, Caller{}).Admit(batch, func(reqs wire.Requests, _ int, _ error) { out = reqs })
	all := decode(t, out)
	if len(all) != 4000 || len(out) > len(batch)+2*maxBatchReasons {
		t.Fatalf("%d requests in %d bytes", len(all), len(out))
	}
	for i := 0; i < len(all); i += 2 {
		if r := all[i].Refused; r == nil || len(r.Reason) > maxReason || string(all[i+1].Inputs[0].Payload) != "good" {
			t.Fatalf("requests %d and %d: %+v", i, i+1, all[i:i+2])
		}
	}
}

func TestVerificationIsSpreadOrderedAndBounded(t *testing.T) {
	p := new(pool)
	g := NewGate(p, Rules{Cluster: "c", Keys: onesKey{}}, Caller{Client: "alice"})
	var batch wire.Requests
	for n := range maxWaitingSignatures / 2 {
		batch = batch.Append(&wire.Request{Inputs: []wire.Input{signed(uint64(n+1), 1)}})
	}
	var got []string
	admit := func(name string, reqs wire.Requests) {
		g.Admit(reqs, func(_ wire.Requests, _ int, err error) {
			if r, ok := errors.AsType[*wire.Refusal](err); ok {
				name += " " + r.Code.String()
			}
			got = append(got, name)
		})
	}
	admit("first", batch)
	admit("cut", batch[:5])
	admit("third", batch)
	admit("fourth", batch)
	if len(p.waiting) != maxSlices {
		t.Errorf("%d offloads at once, want %d", len(p.waiting), maxSlices)
	}
	p.drain()
	admit("dropped", batch)
	g.Close()
	p.drain()
	if want := []string{"fourth overloaded", "first", "cut invalid", "third"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
