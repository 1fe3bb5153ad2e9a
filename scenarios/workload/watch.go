package workload

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/examples/kv"
	"github.com/sequencer/sequencer/sim/check"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/api"
)

// watch is writes to the keys w1 to w12, and one watch at a time for each client,
// which it takes up again after a crash. Key 0 stands for the bare prefix.
//
//	put VALUE KEY...           write several keys in one record
//	get KEY
//	watch KEY [PERCENT]        watch a key, from so far into the journal or from now on
//	watch-prefix KEY [PERCENT]
//	stall MILLISECONDS         stop reading the watch for a while
type watch struct {
	check.History[check.WatchOp]
	watchers map[int]*watcher // by client
	dropped  error            // why a watch ended, if it should not have
}

type watcher struct {
	open   check.WatchOp
	cursor transport.Cursor
	stream *transport.Subscription
}

const watchedKeys = 12

func (w *watch) check() check.Result {
	if w.dropped != nil {
		return check.Result{Verdict: check.Invalid, Anomalies: []check.Anomaly{{Name: "dropped", Sentence: "A watch was ended for no good reason: " + w.dropped.Error()}}}
	}
	return check.Watch(w.History)
}

func (*watch) draw(g *Generator, intent Intent) plan.Op {
	key := 1 + g.rand.IntN(watchedKeys)
	if intent == Any && g.rand.IntN(min(20, 1+g.n-g.shape.First)) == 0 {
		from := []int{g.rand.IntN(101)}[:min(1, g.rand.IntN(4))]
		switch g.rand.IntN(5) {
		case 0:
			return newOp("stall", 10<<g.rand.IntN(10))
		case 1:
			return newOp("watch", append([]int{key}, from...)...)
		}
		return newOp("watch-prefix", append([]int{g.rand.IntN(3) / 2}, from...)...)
	}
	if g.reads(intent, 10) {
		return newOp("get", key)
	}
	op := newOp("put", g.n, key)
	for ; key < watchedKeys && g.rand.IntN(3) == 0; key++ {
		op.Args = append(op.Args, key+1)
	}
	return op
}

func (w *watch) parse(verb string, args *arguments) func(*Client) {
	switch verb {
	case "get":
		txn := kv.Do(kv.Get(args.key("w")))
		return func(c *Client) { c.read(txn, func(check.Outcome, uint64, kv.Result) {}) }
	case "put":
		value, keys := args.value(), []string{args.key("w")}
		for len(args.rest) > 0 {
			keys = append(keys, args.key("w"))
		}
		return func(c *Client) { w.put(c, slices.Compact(keys), value) }
	case "stall":
		pause := time.Duration(args.value()) * time.Millisecond
		return func(c *Client) {
			if own := w.watchers[c.config.Number]; own != nil {
				own.stream.Stop()
				env.After(c.env, pause, func() { w.resume(c, own) })
			}
		}
	case "watch", "watch-prefix":
		open, percent := check.WatchOp{Kind: check.Open, Key: args.key("w"), Prefix: verb != "watch"}, -1
		if open.Key == "w0" {
			open.Key = "w"
		}
		if len(args.rest) > 0 {
			percent = args.upTo(100)
		}
		return func(c *Client) { w.open(c, open, percent) }
	}
	return nil
}

func (w *watch) put(c *Client, keys []string, value int64) {
	first, ops := len(w.History), make([]kv.Op, len(keys))
	for i, key := range keys {
		ops[i] = kv.Put(key, itoa(value))
		w.Begin(c.config.Number, c.now(), check.WatchOp{Kind: check.Write, Key: key, Value: value})
	}
	c.write(kv.Do(ops...), func(outcome check.Outcome, seq uint64, _ kv.Result) {
		for i, key := range keys {
			w.End(first+i, c.now(), outcome, check.WatchOp{Kind: check.Write, Key: key, Value: value, Seq: seq})
		}
	})
}

func (w *watch) open(c *Client, open check.WatchOp, percent int) {
	if len(c.run.setup.OutputGateways) == 0 {
		return
	}
	if old := w.watchers[c.config.Number]; old != nil {
		old.stream.Stop()
	}
	if percent >= 0 {
		open.Seq = 1 + c.lastSeq*uint64(percent)/100
		w.Observe(c.config.Number, c.now(), open)
	}
	if w.watchers == nil {
		w.watchers = map[int]*watcher{}
	}
	w.watchers[c.config.Number] = &watcher{open: open, cursor: transport.Cursor{Seq: open.Seq}}
	w.start(c)
}

func (w *watch) resume(c *Client, stalled *watcher) {
	if w.watchers[c.config.Number] == stalled {
		stalled.stream.Resume()
	}
}

func (w *watch) start(c *Client) {
	own := w.watchers[c.config.Number]
	if own == nil {
		return
	}
	topic := kv.Topic(own.open.Key)
	if own.open.Prefix {
		topic += "*"
	}
	own.stream = transport.Subscribe(c.env, c.transport(c.run.setup.OutputGateways), topic, own.cursor, func(d transport.Delivery, err error) {
		if trouble := own.stream.Trouble(); errors.Is(trouble, transport.ErrOutOfTurn) {
			w.dropped = trouble
		}
		if err == nil {
			w.deliver(c, own, d)
			return
		}
		delete(w.watchers, c.config.Number)
		if failure, ok := errors.AsType[*api.Error](err); !ok || failure.Code != api.Code_CODE_TRIMMED || own.cursor.Seq >= c.run.trimmed {
			w.dropped = err
		}
	})
}

func (w *watch) deliver(c *Client, own *watcher, d transport.Delivery) {
	if own.open.Seq == 0 {
		own.open.Seq, own.cursor = d.Next.Seq, d.Next
		w.Observe(c.config.Number, c.now(), own.open)
	}
	for _, m := range d.Messages {
		var change kv.Change
		_ = json.Unmarshal(m.Body, &change) // a garbled one is a write that nobody made
		w.Observe(c.config.Number, c.now(), check.WatchOp{Kind: check.Deliver, Key: change.Key, Value: atoi(change.Value), Seq: m.Seq})
	}
	if d.Next.Seq > own.cursor.Seq {
		w.Observe(c.config.Number, c.now(), check.WatchOp{Kind: check.Progress, Seq: d.Next.Seq - 1})
	}
	own.cursor = d.Next
}

// Heard reports whether the client's watch, if it has one, has got past seq.
func (c *Client) Heard(seq uint64) bool {
	w, watches := c.run.parts[0].(*watch)
	return !watches || w.heard(c.config.Number, seq)
}

func (w *watch) heard(client int, seq uint64) bool {
	own := w.watchers[client]
	return own == nil || own.cursor.Seq > seq
}

// finish waits until every watch has reached the end of the journal.
func (w *watch) finish(c *Client, done func()) {
	readEnd := func(report func(bool)) {
		c.read(kv.Do(), func(outcome check.Outcome, _ uint64, _ kv.Result) { report(outcome == check.OK) })
	}
	c.persist(readEnd, func() {
		end := c.lastSeq
		c.persist(func(report func(bool)) {
			behind := 0
			for client := range w.watchers {
				if !w.heard(client, end) {
					behind++
				}
			}
			report(behind == 0)
		}, done)
	})
}
