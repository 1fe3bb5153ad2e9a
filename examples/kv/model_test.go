package kv

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"math"
	"math/big"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/internal/seeded"
)

// model is the store as a map that is copied for every transaction.
type model map[string]modelItem

type modelItem struct {
	Item
	expires record.Time
}

func (m model) number(key string) (*big.Int, bool) {
	if item, present := m[key]; present {
		return new(big.Int).SetString(item.Value, 10)
	}
	return new(big.Int), true
}

func (m model) holds(c Condition) bool {
	item, present := m[c.key]
	if c.test == testAtLeast {
		n, ok := m.number(c.key)
		return ok && n.Int64() >= c.number
	}
	return c.test == testEquals && present && item.List == nil && item.Value == c.text ||
		c.test == testVersion && item.Version == uint64(c.number)
}

func (m model) read(from, to string, limit int64) (read Read) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if key >= from && (to == "" || key < to) {
			read.Items = append(read.Items, m[key].Item)
		}
	}
	if limit > 0 && len(read.Items) > int(limit) {
		return Read{read.Items[:limit], true}
	}
	return read
}

func (m model) run(txn Txn, seq uint64, now record.Time) (next model, result Result, changes []Change, failed bool) {
	next, ops := maps.Clone(m), txn.Else
	if result.OK = !slices.ContainsFunc(txn.If, func(c Condition) bool { return !m.holds(c) }); result.OK {
		ops = txn.Then
	}
	for _, op := range ops {
		item, present := next[op.key]
		item.Key, item.Version = op.key, seq
		switch op.verb {
		case verbRange:
			result.Reads = append(result.Reads, next.read(op.key, op.text, op.number))
		case verbDelete:
			delete(next, op.key)
		case verbPut:
			item.Value, item.List, item.expires = op.text, nil, 0
			if op.number > 0 {
				item.expires = now + record.Time(op.number)
			}
			next[op.key] = item
		case verbAppend:
			failed = failed || present && item.List == nil
			item.List = append(slices.Clone(item.List), op.text)
			next[op.key] = item
		case verbAdd:
			n, ok := next.number(op.key)
			failed = failed || !ok || !n.Add(n, big.NewInt(op.number)).IsInt64()
			item.Value, op.text = n.String(), n.String()
			next[op.key] = item
		}
		if op.verb == verbGet || op.verb == verbAdd {
			result.Reads = append(result.Reads, next.read(op.key, op.key+"\x00", 0))
		}
		if op.verb > verbRange && (present || op.verb != verbDelete) {
			changes = append(changes, Change{seq, op.verb.String(), op.key, op.text})
		}
	}
	if failed {
		return m, Result{}, nil, true
	}
	return next, result, changes, false
}

func drawTxn(t *rapid.T) Txn {
	// Keys that are prefixes of one another make ranges nest.
	key := rapid.StringMatching(`[ab]{1,3}`)
	bound := rapid.StringMatching(`[abc]{0,3}`)
	text := rapid.SampledFrom([]string{"", "1", "-4", "é"})
	number := rapid.SampledFrom([]int64{0, 1, 3, -2, math.MaxInt64, math.MinInt64})
	small := rapid.IntRange(0, 4)
	condition := rapid.Custom(func(t *rapid.T) Condition {
		k := key.Draw(t, "key")
		return rapid.SampledFrom([]Condition{
			Equals(k, text.Draw(t, "text")), HasVersion(k, uint64(small.Draw(t, "seq"))), AtLeast(k, number.Draw(t, "n")),
		}).Draw(t, "condition")
	})
	ops := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Op {
		k, v, n := key.Draw(t, "key"), text.Draw(t, "text"), small.Draw(t, "small")
		return rapid.SampledFrom([]Op{
			PutFor(k, v, time.Duration(n)), Get(k), Delete(k), Append(k, v), Add(k, number.Draw(t, "n")),
			Range(bound.Draw(t, "from"), bound.Draw(t, "to"), n),
		}).Draw(t, "op")
	}), 0, 4)
	return Txn{rapid.SliceOfN(condition, 0, 2).Draw(t, "if"), ops.Draw(t, "then"), ops.Draw(t, "else")}
}

func TestAgainstModel(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		r, m, now := machine.NewRunner(newStore()), model{}, record.Time(1)
		write, saved := r.Snapshot(), m
		same := func(got, want any) {
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
				t.Fatal(diff)
			}
		}
		apply := func(rec record.Record) {
			same(r.Apply(&rec), nil)
			var txn Txn
			same(txn.decode(rec.Input), nil)
			next, want, wantChanges, failed := m.run(txn, rec.Seq, now)
			got := must.Get(DecodeResult(rec.Replies()[0]))
			same(got.Error != "", failed)
			got.Error, m = "", next
			same(got, want)
			var changes []Change
			codec{}.Route(&rec, func(message machine.Message) {
				var c Change
				same(json.Unmarshal(message.Body, &c), nil)
				same(message.Topic, Topic(c.Key))
				changes = append(changes, c)
			})
			same(changes, wantChanges)
		}
		t.Repeat(map[string]func(*rapid.T){
			"submit": func(t *rapid.T) {
				apply(record.Record{Kind: record.KindInput, Time: now, Input: drawTxn(t).Encode()})
			},
			"let time pass": func(*rapid.T) {
				now++
				want := maps.Clone(m)
				maps.DeleteFunc(want, func(_ string, item modelItem) bool { return item.expires != 0 && item.expires <= now })
				for at, set := r.NextTimer(); set && at <= now; at, set = r.NextTimer() {
					apply(record.Record{Kind: record.KindTimer, Time: now})
				}
				same(m.read("", "", 0), want.read("", "", 0))
			},
			"take a snapshot": func(*rapid.T) { write, saved = r.Snapshot(), m },
			"restore it": func(*rapid.T) {
				r, m = restored(write), saved
			},
			"": func(*rapid.T) {
				answer := must.Get(r.Query("", Do(Range("", "", 0)).Encode()))
				same(must.Get(DecodeResult(answer)).Reads[0], m.read("", "", 0))
			},
		})
	})
}

func restored(write func(io.Writer) error) *machine.Runner {
	var image bytes.Buffer
	r := machine.NewRunner(newStore())
	must.Get(0, write(&image))
	return must.Get(r, r.Restore(&image))
}
