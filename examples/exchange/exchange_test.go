package exchange_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/examples/exchange"
	"github.com/sequencer/sequencer/transport/wire"
)

type market struct {
	*testing.T
	*machine.Runner
}

func open(t *testing.T) market { return market{t, machine.NewRunner(exchange.App().New())} }

// apply returns a line for each message, and then the reply.
func (m market) apply(rec record.Record) (lines []string) {
	m.Helper()
	if err := m.Apply(&rec); err != nil || rec.Overflow {
		m.Fatalf("error %v, overflow %v", err, rec.Overflow)
	}
	exchange.App().Output.Route(&rec, func(msg machine.Message) {
		lines = append(lines, fmt.Sprintf("%s/%s %s", msg.Topic, msg.Client, msg.Body))
	})
	for _, reply := range rec.Replies() {
		lines = append(lines, string(reply))
	}
	return lines
}

func (m market) submit(client, format string, args ...any) []string {
	m.Helper()
	return m.apply(record.Record{
		Kind: record.KindInput, Client: client, Input: fmt.Appendf(nil, format, args...), Number: 1, Signature: make([]byte, record.SignatureSize),
	})
}

func (m market) expect(got []string, want ...string) {
	m.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		m.Errorf("(-want +got)\n%s", diff)
	}
}

func (m market) view(client string) []string {
	m.Helper()
	answer, err := m.Query(client, nil)
	if err != nil {
		m.Fatal(err)
	}
	return []string{string(answer)}
}

func TestPriceThenTimeWithPrivateFills(t *testing.T) {
	m := open(t)
	m.submit("ann", `{"op":"sell","id":"dear","price":101,"quantity":5}`)
	m.submit("bob", `{"op":"sell","id":"early","price":100,"quantity":2}`)
	m.submit("ann", `{"op":"sell","id":"late","price":100,"quantity":5}`)
	m.expect(m.submit("cy", `{"op":"buy","id":"b","price":101,"quantity":3}`),
		`orders/bob {"type":"filled","to":"bob","id":"early","order":2,"side":"sell","price":100,"quantity":2}`,
		`orders/cy {"type":"filled","to":"cy","id":"b","order":4,"side":"buy","price":100,"quantity":2,"left":1}`,
		`market/ {"type":"traded","order":2,"side":"sell","price":100,"quantity":2}`,
		`orders/ann {"type":"filled","to":"ann","id":"late","order":3,"side":"sell","price":100,"quantity":1,"left":4}`,
		`orders/cy {"type":"filled","to":"cy","id":"b","order":4,"side":"buy","price":100,"quantity":1}`,
		`market/ {"type":"traded","order":3,"side":"sell","price":100,"quantity":1}`,
		`{"type":"accepted","order":4}`)
	m.expect(m.view("bob"),
		`{"seq":4,"bids":[],"asks":[{"order":3,"side":"sell","price":100,"quantity":4},{"order":1,"side":"sell","price":101,"quantity":5}],"mine":[]}`)
}

func TestExpiryOutlivesASnapshot(t *testing.T) {
	before, m := open(t), open(t)
	before.submit("ann", `{"op":"buy","id":"a","price":9,"quantity":1,"ttl_ms":1500}`)
	write := before.Snapshot()
	before.submit("ann", `{"op":"cancel","id":"a"}`)
	if _, set := before.NextTimer(); set {
		t.Error("a cancelled order keeps its timer")
	}
	var image bytes.Buffer
	if err := write(&image); err != nil {
		t.Fatal(err)
	}
	if open(t).Restore(bytes.NewReader(image.Bytes()[:image.Len()-5])) == nil {
		t.Error("a snapshot that is cut short was restored")
	}
	if err := m.Restore(&image); err != nil {
		t.Fatal(err)
	}
	due, _ := m.NextTimer()
	if time.Duration(due) != 1500*time.Millisecond {
		t.Errorf("the order expires after %v", time.Duration(due))
	}
	m.expect(m.apply(record.Record{Kind: record.KindTimer, Time: due}),
		`orders/ann {"type":"cancelled","to":"ann","id":"a","order":1,"side":"buy","price":9,"quantity":1,"reason":"expired"}`,
		`market/ {"type":"removed","order":1,"side":"buy","price":9,"quantity":1}`)
}

func TestOnlyTheOwnerCancels(t *testing.T) {
	m := open(t)
	m.submit("ann", `{"op":"buy","id":"a","price":9,"quantity":1}`)
	m.submit("anna", `{"op":"buy","id":"a","price":8,"quantity":1}`)
	m.expect(m.submit("bob", `{"op":"cancel","id":"a"}`), `{"type":"rejected","reason":"you have no open order \"a\""}`)
	m.expect(m.apply(record.Record{Kind: record.KindInput, Client: "ann", Input: []byte(`{"op":"cancel-all"}`)}),
		`{"type":"rejected","reason":"requests must be signed: start the cluster with --client-keys"}`)
	m.expect(m.apply(record.Record{Kind: record.KindDisconnect, Client: "ann", Input: exchange.App().OnDisconnect("ann")}),
		`orders/ann {"type":"cancelled","to":"ann","id":"a","order":1,"side":"buy","price":9,"quantity":1,"reason":"disconnected"}`,
		`market/ {"type":"removed","order":1,"side":"buy","price":9,"quantity":1}`,
		`{"type":"accepted"}`)
	m.expect(m.view("anna"),
		`{"seq":5,"bids":[{"order":2,"side":"buy","price":8,"quantity":1}],"asks":[],"mine":[{"id":"a","order":2,"side":"buy","price":8,"quantity":1}]}`)
}

// The names are those that JSON makes longest, and no record may overflow.
func TestLimits(t *testing.T) {
	m, seller, buyer := open(t), strings.Repeat("<", wire.MaxNameBytes), strings.Repeat(">", wire.MaxNameBytes)
	long := strings.Repeat("<", 60)
	fill := func(from, to int) {
		for i := from; i < to; i++ {
			m.submit(seller, `{"op":"sell","id":"%s%d","price":9007199254740991,"quantity":1}`, long, i)
		}
	}
	fill(0, exchange.MaxClientOrders)
	m.expect(m.submit(seller, `{"op":"sell","id":"more","price":1,"quantity":1}`), `{"type":"rejected","reason":"you have 2000 open orders, which is the limit"}`)

	lines := m.submit(buyer, `{"op":"buy","id":"%s","price":9007199254740991,"quantity":5000}`, long)
	if len(lines) != 3*exchange.MaxFills+2 || !strings.HasSuffix(lines[len(lines)-2], `"quantity":4000,"reason":"too-many-fills"}`) {
		t.Errorf("a sweep gave %d lines, ending in %s", len(lines), lines[len(lines)-2:])
	}
	fill(0, exchange.MaxFills)
	if lines := m.submit(seller, `{"op":"cancel-all"}`); len(lines) != 2*exchange.MaxClientOrders+1 {
		t.Errorf("cancel-all gave %d lines", len(lines))
	}
}

func TestBadRequests(t *testing.T) {
	m := open(t)
	for input, says := range map[string]string{
		``:                                   "empty",
		`buy 5`:                              "not JSON",
		`{"op":"hold"}`:                      "must be buy, sell",
		`{"op":"cancel"}`:                    "1 to 64 bytes",
		`{"op":"cancel-all","id":"a"}`:       "no other field",
		`{"op":"cancel","id":"a","price":1}`: "takes only",
		`{"op":"buy","id":"a","price":1}`:    "must be from 1",
		`{"op":"buy","id":"a","price":1.5,"quantity":1}`:           "whole number",
		`{"op":"buy","id":"a","price":1,"qty":1}`:                  "unknown field",
		`{"op":"buy","id":"a","price":1,"quantity":1,"ttl_ms":-1}`: "0 to a year",
	} {
		if err := exchange.App().Check([]byte(input)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: want an error that says %q, got %v", input, says, err)
		}
		if lines := m.submit("ann", "%s", input); len(lines) != 1 || !strings.Contains(lines[0], says) {
			t.Errorf("%s was applied as %q", input, lines)
		}
	}
	if _, err := m.Query("ann", []byte(`{"depth":0}`)); err == nil {
		t.Error("a query of depth 0 was answered")
	}
	m.expect(m.submit("\xff", "%s", exchange.App().Example), `{"type":"rejected","reason":"a client needs a name in UTF-8"}`)
}
