package check

import (
	"fmt"
	"strings"
)

// Kind says what an operation does. Each workload has a few of them.
type Kind string

// The kinds of operation.
const (
	Read     Kind = "read"     // register, bank, set, append
	Write    Kind = "write"    // register, watch
	Swap     Kind = "cas"      // register
	Open     Kind = "open"     // bank, watch
	Transfer Kind = "transfer" // bank
	Add      Kind = "add"      // set
	Push     Kind = "append"   // append
	Deliver  Kind = "deliver"  // watch
	Progress Kind = "progress" // watch
)

// RegisterOp is a Read, Write or Swap of one key. Every key starts at zero.
type RegisterOp struct {
	Kind Kind   `json:"kind"`
	Key  string `json:"key,omitempty"`
	// Value is what was read, or what is to be stored.
	Value int64 `json:"value"`
	// A Swap stores Value if the key holds Expect. One that finds another value
	// is OK, and not Swapped.
	Expect  int64 `json:"expect,omitempty"`
	Swapped bool  `json:"swapped,omitempty"`
}

// BankOp is a Transfer or a Read. A history also has exactly one Open, which
// states the balances that the accounts start with.
type BankOp struct {
	Kind Kind `json:"kind"`
	// A Transfer that is refused for lack of funds is Failed.
	From   int   `json:"from,omitempty"`
	To     int   `json:"to,omitempty"`
	Amount int64 `json:"amount,omitempty"`
	// Balances is every account's balance, by account number from 0.
	Balances []int64 `json:"balances,omitempty"`
}

// SetOp is an Add of an element that no other Add has, or a Read of the set.
type SetOp struct {
	Kind     Kind    `json:"kind"`
	Element  int64   `json:"element,omitempty"`
	Elements []int64 `json:"elements,omitempty"`
}

// Txn is a transaction over lists, all of which start empty.
type Txn []ListOp

// ListOp is a step of a Txn: a Push of an element that is never pushed to that
// key again, or a Read of the whole list.
type ListOp struct {
	Kind    Kind    `json:"kind"`
	Key     string  `json:"key"`
	Element int64   `json:"element,omitempty"`
	List    []int64 `json:"list,omitempty"`
}

// WatchOp is a Write, or something that happened to a client's watch. A client
// has one watch at a time, which lasts across reconnects until its next Open.
//
//	Write     Key gets a Value that it never gets again; Seq is its commit position, if OK
//	Open      watch Key, or all keys that start with it if Prefix, from position Seq on
//	Deliver   the watch reported that Key got Value at Seq
//	Progress  the watch has reported everything up to and including Seq
type WatchOp struct {
	Kind   Kind   `json:"kind"`
	Key    string `json:"key,omitempty"`
	Prefix bool   `json:"prefix,omitempty"`
	Value  int64  `json:"value,omitempty"`
	Seq    uint64 `json:"seq,omitempty"`
}

// View is an item of a client's membership stream: the members as of a
// committed index.
type View struct {
	Index    uint64 `json:"index"`
	Voters   []int  `json:"voters"`
	Learners []int  `json:"learners,omitempty"`
}

func (o RegisterOp) describe(answered bool) string {
	key := keyName(o.Key)
	switch {
	case o.Kind == Read && answered:
		return fmt.Sprintf("read %s → %d", key, o.Value)
	case o.Kind == Read:
		return "read " + key
	case o.Kind == Write:
		return fmt.Sprintf("write %s = %d", key, o.Value)
	}
	text := fmt.Sprintf("swap %s from %d to %d", key, o.Expect, o.Value)
	if answered && !o.Swapped {
		text += " → mismatch"
	}
	return text
}

func (o BankOp) describe(answered bool) string {
	switch {
	case o.Kind == Transfer:
		return fmt.Sprintf("transfer %d from account %d to account %d", o.Amount, o.From, o.To)
	case o.Kind == Open:
		return "open with " + abridged(o.Balances)
	case answered:
		return "read → " + abridged(o.Balances)
	}
	return "read"
}

func (o SetOp) describe(answered bool) string {
	switch {
	case o.Kind == Add:
		return fmt.Sprintf("add %d", o.Element)
	case answered:
		return "read → " + abridged(o.Elements)
	}
	return "read"
}

func (t Txn) describe(answered bool) string {
	steps := make([]string, len(t))
	for i, step := range t {
		switch key := keyName(step.Key); {
		case step.Kind == Push:
			steps[i] = fmt.Sprintf("append %d to %s", step.Element, key)
		case answered:
			steps[i] = fmt.Sprintf("read %s → %s", key, abridged(step.List))
		default:
			steps[i] = "read " + key
		}
	}
	return strings.Join(steps, ", ")
}

func (o WatchOp) describe(answered bool) string {
	switch key := keyName(o.Key); {
	case o.Kind == Write && answered:
		return fmt.Sprintf("write %s = %d → seq %d", key, o.Value, o.Seq)
	case o.Kind == Write:
		return fmt.Sprintf("write %s = %d", key, o.Value)
	case o.Kind == Open && o.Prefix:
		return fmt.Sprintf("watch prefix %q from seq %d", o.Key, o.Seq)
	case o.Kind == Open:
		return fmt.Sprintf("watch %s from seq %d", key, o.Seq)
	case o.Kind == Deliver:
		return fmt.Sprintf("saw %s = %d at seq %d", key, o.Value, o.Seq)
	}
	return fmt.Sprintf("caught up to seq %d", o.Seq)
}

func (v View) describe(bool) string {
	return fmt.Sprintf("index %d: voters %v, learners %v", v.Index, v.Voters, v.Learners)
}

func keyName(key string) string {
	if key == "" || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Sprintf("%q", key)
	}
	return key
}

// abridged keeps the end of a long list, since that is where lists differ.
func abridged(list []int64) string {
	const shown = 12
	if len(list) <= shown {
		return fmt.Sprint(list)
	}
	return fmt.Sprintf("[… %d more … %s", len(list)-shown, fmt.Sprint(list[len(list)-shown:])[1:])
}
