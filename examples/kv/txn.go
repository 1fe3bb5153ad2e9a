package kv

import (
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/sequencer/sequencer/internal/flat"
)

// Limits of the store. Keys and values are UTF-8 text, and a key is not empty.
const (
	MaxKeyBytes    = 1024
	MaxValueBytes  = 2 << 20 // also bounds a whole list
	MaxResultBytes = 3 << 20 // all that one transaction reads
	MaxOps         = 1024    // in each of If, Then and Else
	MaxTTL         = 50 * 365 * 24 * time.Hour
)

// Txn is an input or a query. If all its conditions hold it runs Then, and
// otherwise Else: in order, and all or none.
type Txn struct {
	If         []Condition
	Then, Else []Op
}

// Do returns a transaction without conditions.
func Do(ops ...Op) Txn { return Txn{Then: ops} }

// CompareAndSwap sets key to value if it holds old, and otherwise reads it.
func CompareAndSwap(key, old, value string) Txn {
	return Txn{If: []Condition{Equals(key, old)}, Then: []Op{Put(key, value)}, Else: []Op{Get(key)}}
}

// Op is one step of a transaction.
type Op struct {
	verb   verb
	key    string
	text   string // a value, a list element or the end of a range
	number int64  // a lifetime, a delta or a limit
}

type verb uint8

const (
	verbGet verb = iota + 1
	verbRange
	verbPut
	verbDelete
	verbAppend
	verbAdd
)

func (v verb) String() string {
	return [...]string{"", "get", "range", "put", "delete", "append", "add"}[v]
}

// Get reads one key.
func Get(key string) Op { return Op{verb: verbGet, key: key} }

// Range reads the keys from "from" up to but not including "to", in order. An
// empty "to" means no end, and a limit of zero as many as fit.
func Range(from, to string, limit int) Op { return Op{verbRange, from, to, int64(limit)} }

// Put sets a key for good.
func Put(key, value string) Op { return Op{verb: verbPut, key: key, text: value} }

// PutFor sets a key that is deleted after ttl, unless it is put again first.
func PutFor(key, value string, ttl time.Duration) Op { return Op{verbPut, key, value, int64(ttl)} }

// Delete removes a key, if it is there.
func Delete(key string) Op { return Op{verb: verbDelete, key: key} }

// Append adds an element to the list at key. An absent key is an empty list.
func Append(key, element string) Op { return Op{verb: verbAppend, key: key, text: element} }

// Add adds delta to the decimal number at key, and reads the sum. An absent key
// is zero.
func Add(key string, delta int64) Op { return Op{verb: verbAdd, key: key, number: delta} }

// Condition is a test of one key.
type Condition struct {
	test   test
	key    string
	text   string
	number int64
}

type test uint8

const (
	testEquals test = iota + 1
	testVersion
	testAtLeast
)

// Equals holds if key is present and has the value.
func Equals(key, value string) Condition { return Condition{test: testEquals, key: key, text: value} }

// HasVersion holds if key was last changed at the given seq.
func HasVersion(key string, seq uint64) Condition {
	return Condition{test: testVersion, key: key, number: int64(seq)}
}

// Absent holds if there is no such key.
func Absent(key string) Condition { return HasVersion(key, 0) }

// AtLeast holds if key has a decimal number that is n or more. An absent key is
// zero.
func AtLeast(key string, n int64) Condition { return Condition{test: testAtLeast, key: key, number: n} }

// Encode returns the transaction as an input or a query: the three lists, each
// as a count and then clauses of a code, a key, a text and a number.
func (t Txn) Encode() []byte {
	b := flat.AppendUint(make([]byte, 0, 64), len(t.If))
	for _, c := range t.If {
		b = appendClause(b, byte(c.test), c.key, c.text, c.number)
	}
	for _, ops := range [...][]Op{t.Then, t.Else} {
		b = flat.AppendUint(b, len(ops))
		for _, op := range ops {
			b = appendClause(b, byte(op.verb), op.key, op.text, op.number)
		}
	}
	return b
}

func appendClause(b []byte, code byte, key, text string, number int64) []byte {
	return flat.AppendUint(flat.AppendBytes(flat.AppendBytes(append(b, code), key), text), number)
}

// decode overwrites t, reusing its slices, and checks every limit.
func (t *Txn) decode(input []byte) error {
	r := flat.NewReader(input)
	t.If = t.If[:0]
	for n := clauseCount(&r); n > 0 && r.Err() == nil; n-- {
		c := Condition{test(r.Byte()), r.Text(), r.Text(), int64(r.Uint())}
		if err := c.check(); err != nil {
			r.Fail(err)
		}
		t.If = append(t.If, c)
	}
	t.Then = readOps(&r, t.Then[:0])
	t.Else = readOps(&r, t.Else[:0])
	err := r.Finish()
	if errors.Is(err, flat.ErrTruncated) || errors.Is(err, flat.ErrTrailing) {
		return fmt.Errorf("not an encoded kv transaction: %w", err)
	}
	return err
}

func readOps(r *flat.Reader, ops []Op) []Op {
	for n := clauseCount(r); n > 0 && r.Err() == nil; n-- {
		op := Op{verb(r.Byte()), r.Text(), r.Text(), int64(r.Uint())}
		if err := op.check(); err != nil {
			r.Fail(err)
		}
		ops = append(ops, op)
	}
	return ops
}

func clauseCount(r *flat.Reader) int {
	n := r.Count()
	if n > MaxOps {
		r.Fail(fmt.Errorf("a transaction is limited to %d conditions, and as many operations in each branch", MaxOps))
	}
	return n
}

func (c Condition) check() error {
	if c.test < testEquals || c.test > testAtLeast {
		return fmt.Errorf("not an encoded kv transaction: unknown condition %d", c.test)
	}
	return checkText(c.key, c.text)
}

func (op Op) check() error {
	switch {
	case op.verb < verbGet || op.verb > verbAdd:
		return fmt.Errorf("not an encoded kv transaction: unknown operation %d", op.verb)
	case op.verb == verbRange && op.number < 0:
		return errors.New("a range's limit must not be negative")
	case op.verb == verbRange:
		return nil // its bounds are only compared
	case op.verb == verbPut && (op.number < 0 || op.number > int64(MaxTTL)):
		return errors.New("a ttl must be positive, and at most 50 years")
	}
	return checkText(op.key, op.text)
}

func checkText(key, value string) error {
	switch {
	case key == "":
		return errors.New("the key is missing or empty")
	case len(key) > MaxKeyBytes:
		return fmt.Errorf("a key is limited to %d bytes", MaxKeyBytes)
	case len(value) > MaxValueBytes:
		return fmt.Errorf("a value is limited to %d bytes", MaxValueBytes)
	case !utf8.ValidString(key) || !utf8.ValidString(value):
		return errors.New("keys and values must be UTF-8 text")
	}
	return nil
}

// checkReadOnly is the extra rule for a query.
func (t *Txn) checkReadOnly() error {
	for _, ops := range [...][]Op{t.Then, t.Else} {
		for _, op := range ops {
			if op.verb > verbRange {
				return fmt.Errorf("a query cannot %s; submit it instead", op.verb)
			}
		}
	}
	return nil
}
