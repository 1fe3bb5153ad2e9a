package kv

import (
	"bytes"
	"strconv"
	"strings"
	"testing"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/must"
)

func submit(r *machine.Runner, input []byte) *record.Record {
	rec := &record.Record{Kind: record.KindInput, Input: input}
	return must.Get(rec, r.Apply(rec))
}

var conversation = [][2]string{
	{App().Example, `{"seq":1,"ok":true}`},
	{`{"op":"cas","key":"greeting","expect":"hi","value":"x"}`,
		`{"seq":2,"ok":false,"reads":[{"items":[{"key":"greeting","value":"hello","version":1}]}]}`},
	{`{"op":"CAS","key":"greeting","expect":"hello","value":""}`, `{"seq":3,"ok":true}`},
	{`{"op":"append","key":"list","value":"x"}`, `{"seq":4,"ok":true}`},
	{`{"if":[{"key":"n","version":0},{"key":"n","at_least":0}],"then":[{"op":"add","key":"n","delta":-5}]}`,
		`{"seq":5,"ok":true,"reads":[{"items":[{"key":"n","value":"-5","version":5}]}]}`},
	{`{"then":[{"op":"delete","key":"list"},{"op":"append","key":"n","value":"x"}]}`,
		`{"seq":6,"ok":false,"error":"append \"n\": the key holds a value, not a list"}`},
	{`{"op":"range","from":"h","limit":1}`,
		`{"seq":7,"ok":true,"reads":[{"items":[{"key":"list","value":"","list":["x"],"version":4}],"more":true}]}`},
	{`{"op":"get","key":"nothing"}`, `{"seq":8,"ok":true,"reads":[{"items":[]}]}`},
	{`{"op":"put","key":"lease","value":"me","ttl":"30s"}`, `{"seq":9,"ok":true}`},
}

func TestJSON(t *testing.T) {
	r := machine.NewRunner(newStore())
	for _, step := range conversation {
		rec := submit(r, must.Get(codec{}.DecodeInput([]byte(step[0]))))
		if got := must.Get(codec{}.EncodeReply(rec.Seq, rec.Replies())); string(got) != step[1] {
			t.Errorf("%s\n got %s\nwant %s", step[0], got, step[1])
		}
	}
}

func TestBadBodiesNameTheCause(t *testing.T) {
	for _, c := range [][2]string{
		{`{}`, `"op" must be`},
		{`{"op":"put","key":"a"}`, `put needs "value"`},
		{`{"op":"put","key":"a","value":1}`, `"value" must be a string`},
		{`{"op":"put","key":"a","value":"1","expect":"0"}`, `no "expect"`},
		{`{"op":"put","key":"a","value":"1","ttl":"0s"}`, "positive duration"},
		{`{"op":"get","key":""}`, "key is missing or empty"},
		{`{"op":"get","key":"` + strings.Repeat("k", MaxKeyBytes+1) + `"}`, "a key is limited"},
		{`{"op":"range","limit":-1}`, "negative"},
		{`{"op":"get","key":"a","then":[]}`, "either"},
		{`{"if":[{"key":"a"}]}`, "if[0]: a condition has exactly one"},
		{`{"if":[{"key":"a","equals":"","version":1}]}`, "exactly one"},
		{`{"else":[{"op":"get","key":"a"},{"op":"cas"}]}`, "else[1]: inside a transaction"},
	} {
		if _, err := (codec{}).DecodeInput([]byte(c[0])); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.80s: got %v, want %q", c[0], err, c[1])
		}
	}
}

func TestQueryCannotWrite(t *testing.T) {
	_, err := newStore().Query(machine.QueryContext{}, CompareAndSwap("a", "1", "2").Encode())
	if err == nil || !strings.Contains(err.Error(), "cannot put") {
		t.Errorf("got %v", err)
	}
}

func TestLargeValues(t *testing.T) {
	r, large := machine.NewRunner(newStore()), strings.Repeat("v", MaxValueBytes)
	submit(r, Do(Put("a", large)).Encode())
	submit(r, Do(Put("b", large)).Encode())
	r = restored(r.Snapshot())
	result := func(txn Txn) Result { return must.Get(DecodeResult(submit(r, txn.Encode()).Replies()[0])) }
	if read := result(Do(Range("", "", 0))).Reads[0]; len(read.Items) != 1 || read.Items[0].Value != large || !read.More {
		t.Errorf("a range over the result limit has %d items, and More is %v", len(read.Items), read.More)
	}
	for _, txn := range []Txn{Do(Get("a"), Get("b")), Do(Put("c", large+"v")), Do(Append("c", large[9:]), Append("c", large[:9]))} {
		if got := result(txn); !strings.Contains(got.Error, "bytes") {
			t.Errorf("a transaction over a limit got the error %q", got.Error)
		}
	}
}

func FuzzInput(f *testing.F) {
	for _, step := range conversation {
		f.Add([]byte(step[0]))
		f.Add(must.Get(codec{}.DecodeInput([]byte(step[0]))))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if input, err := (codec{}).DecodeInput(data); err == nil && App().Check(input) != nil {
			t.Errorf("%q decodes to an input that is refused", data)
		}
		rec := submit(machine.NewRunner(newStore()), data)
		if App().Check(data) != nil && (must.Get(DecodeResult(rec.Replies()[0])).Error == "" || len(rec.Outputs) != 1) {
			t.Errorf("%q is refused by Check, but was applied", data)
		}
		if result, err := DecodeResult(data); err == nil && len(result.Reads) > len(data) {
			t.Errorf("%d bytes decode to %d reads", len(data), len(result.Reads))
		}
	})
}

func FuzzRestore(f *testing.F) {
	image := func(s machine.StateMachine) []byte {
		var b bytes.Buffer
		return must.Get(&b, s.Snapshot()(&b)).Bytes()
	}
	r := machine.NewRunner(newStore())
	for _, step := range conversation {
		submit(r, must.Get(codec{}.DecodeInput([]byte(step[0]))))
		f.Add(image(r.Machine()))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, second := newStore(), newStore()
		if first.Restore(bytes.NewReader(data)) != nil {
			return
		}
		if err := second.Restore(bytes.NewReader(image(first))); err != nil || !bytes.Equal(image(first), image(second)) {
			t.Errorf("a restored store does not survive a round trip: %v", err)
		}
	})
}

func BenchmarkTransfer(b *testing.B) {
	r := machine.NewRunner(newStore())
	inputs := make([][]byte, 10000)
	for i := range inputs {
		from, to := strconv.Itoa(i), strconv.Itoa((i+1)%len(inputs))
		submit(r, Do(Put(from, "100")).Encode())
		inputs[i] = Txn{If: []Condition{AtLeast(from, 1)}, Then: []Op{Add(from, -1), Add(to, 1)}}.Encode()
	}
	rec := record.Record{Kind: record.KindInput}
	for i := 0; b.Loop(); i++ {
		rec.Input = inputs[i%len(inputs)]
		must.Get(0, r.Apply(&rec))
	}
}
