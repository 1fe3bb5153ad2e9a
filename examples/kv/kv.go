// Package kv is an ordered key-value store with lists, counters, ranges,
// conditional multi-key transactions, expiry and watches. Go programs build
// inputs and queries with Txn; the public API takes JSON:
//
//	{"op":"put","key":"a","value":"1","ttl":"30s"}
//	{"op":"get","key":"a"}
//	{"op":"delete","key":"a"}
//	{"op":"cas","key":"a","expect":"1","value":"2"}
//	{"op":"append","key":"queue","value":"x"}
//	{"op":"add","key":"alice","delta":-5}
//	{"op":"range","from":"a","to":"b","limit":10}
//	{"if":[{"key":"alice","at_least":5}],"then":[...],"else":[...]}
//
// A condition has a key and one of "equals", "version" (0 for an absent key) and
// "at_least". It imports only core/machine, core/record and internal/flat.
package kv

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/btree"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/internal/flat"
)

// App returns the key-value application.
func App() machine.App {
	return machine.App{
		Name:    "kv",
		New:     func() machine.StateMachine { return newStore() },
		Check:   func(input []byte) error { return new(Txn).decode(input) },
		Input:   codec{},
		Output:  codec{},
		Example: `{"op":"put","key":"greeting","value":"hello"}`,
	}
}

// change is a write of the transaction in progress.
type change struct {
	op            Op // with the text to publish
	before, after entry
}

type store struct {
	tree *btree.BTreeG[entry]

	// Scratch space of the transaction in progress.
	txn     Txn
	changes []change
	out     []byte
}

func newStore() *store {
	const degree = 16
	return &store{tree: btree.NewG(degree, func(a, b entry) bool { return a.key < b.key })}
}

func (s *store) Apply(ctx *machine.Context, input []byte) {
	s.changes = s.changes[:0]
	err := s.txn.decode(input)
	if err == nil {
		err = s.run(ctx.Seq())
	}
	if err != nil {
		for _, c := range slices.Backward(s.changes) {
			s.set(c.op.key, c.before)
		}
		ctx.Reply(append([]byte{outcomeError}, err.Error()...))
		return
	}
	ctx.Reply(s.out)
	for _, c := range s.changes {
		s.commit(ctx, c)
	}
}

// commit does the part of a change that could not be undone.
func (s *store) commit(ctx *machine.Context, c change) {
	if c.before.timer != c.after.timer {
		ctx.CancelTimer(c.before.timer)
		if c.after.timer != 0 {
			ctx.SetTimer(c.after.timer, ctx.Time().Add(time.Duration(c.op.number)), Do(Delete(c.op.key)).Encode())
		}
	}
	s.out = append(flat.AppendBytes(append(s.out[:0], byte(c.op.verb)), c.op.key), c.op.text...)
	ctx.Emit(s.out)
}

func (s *store) Query(ctx machine.QueryContext, query []byte) ([]byte, error) {
	if err := s.txn.decode(query); err != nil {
		return nil, err
	}
	if err := s.txn.checkReadOnly(); err != nil {
		return nil, err
	}
	if err := s.run(ctx.Seq); err != nil {
		return nil, err
	}
	return slices.Clone(s.out), nil
}

// run carries out s.txn, and leaves its result in s.out.
func (s *store) run(seq uint64) error {
	ops, outcome := s.txn.Then, byte(outcomeThen)
	if slices.ContainsFunc(s.txn.If, s.fails) {
		ops, outcome = s.txn.Else, outcomeElse
	}
	s.out = append(s.out[:0], outcome)
	for i, op := range ops {
		var err error
		switch op.verb {
		case verbGet:
			err = s.readOne(s.get(op.key))
		case verbRange:
			s.readRange(op)
		default:
			err = s.write(op, seq, seq*MaxOps+uint64(i))
		}
		if err != nil {
			return fmt.Errorf("%s %q: %w", op.verb, op.key, err)
		}
	}
	return nil
}

func (s *store) fails(c Condition) bool {
	e := s.get(c.key)
	switch c.test {
	case testEquals:
		return e.version == 0 || e.list != nil || e.value != c.text
	case testVersion:
		return e.version != uint64(c.number)
	}
	n, ok := e.number()
	return !ok || n < c.number
}

func (s *store) get(key string) entry {
	e, _ := s.tree.Get(entry{key: key})
	return e
}

func (s *store) set(key string, e entry) {
	if e.version == 0 {
		s.tree.Delete(entry{key: key})
	} else {
		s.tree.ReplaceOrInsert(e)
	}
}

// readItem adds e to the result, if it fits.
func (s *store) readItem(e entry) (fits bool) {
	if len(s.out)+len(e.key)+len(e.value)+len(e.list) > MaxResultBytes {
		return false
	}
	s.out = e.append(append(s.out, markItem))
	return true
}

func (s *store) readOne(e entry) error {
	if e.version != 0 && !s.readItem(e) {
		return fmt.Errorf("a transaction may read at most %d bytes", MaxResultBytes)
	}
	s.out = append(s.out, markEnd)
	return nil
}

func (s *store) readRange(op Op) {
	mark, count := byte(markEnd), int64(0)
	s.tree.AscendGreaterOrEqual(entry{key: op.key}, func(e entry) bool {
		if op.text != "" && e.key >= op.text {
			return false
		}
		if count++; op.number != 0 && count > op.number || !s.readItem(e) {
			mark = markMore
		}
		return mark == markEnd
	})
	s.out = append(s.out, mark)
}

func (s *store) write(op Op, seq, timer uint64) error {
	before := s.get(op.key)
	if op.verb == verbDelete && before.version == 0 {
		return nil
	}
	after, err := before.after(op, seq, timer)
	if err != nil {
		return err
	}
	if op.verb == verbAdd {
		op.text = after.value
		if err := s.readOne(after); err != nil {
			return err
		}
	}
	s.set(op.key, after)
	s.changes = append(s.changes, change{op, before, after})
	return nil
}
