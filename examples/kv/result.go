package kv

import (
	"fmt"

	"github.com/sequencer/sequencer/internal/flat"
)

// Result is the reply to a transaction, or the answer to a query.
type Result struct {
	// OK says that the conditions held and Then took effect.
	OK bool `json:"ok"`
	// Error, if set, says why nothing took effect.
	Error string `json:"error,omitempty"`
	// Reads has an entry for each Get, Range and Add of the branch that ran.
	Reads []Read `json:"reads,omitempty"`
}

// Read is what one operation found.
type Read struct {
	Items []Item `json:"items"`
	// More says that a range was cut short, by its limit or by MaxResultBytes.
	More bool `json:"more,omitempty"`
}

// Item is a key with either a value or a list.
type Item struct {
	Key     string   `json:"key"`
	Value   string   `json:"value"`
	List    []string `json:"list,omitempty"`
	Version uint64   `json:"version"` // the seq of its last change
}

// A result is an outcome, and then either an error's text or the reads. A read
// is items, each after markItem, and then markEnd or markMore.
const (
	outcomeElse = iota
	outcomeThen
	outcomeError
)

const (
	markEnd = iota
	markMore
	markItem
)

// DecodeResult parses a reply or an answer.
func DecodeResult(b []byte) (Result, error) {
	r := flat.NewReader(b)
	outcome := r.Byte()
	if outcome == outcomeError {
		return Result{Error: string(r.Rest())}, nil
	}
	result := Result{OK: outcome == outcomeThen}
	for r.Len() > 0 {
		read := Read{Items: []Item{}}
		mark := r.Byte()
		for ; mark == markItem; mark = r.Byte() {
			read.Items = append(read.Items, readItem(&r))
		}
		read.More = mark == markMore
		result.Reads = append(result.Reads, read)
	}
	if err := r.Err(); err != nil {
		return Result{}, fmt.Errorf("not a kv result: %w", err)
	}
	return result, nil
}

func readItem(r *flat.Reader) Item {
	e := readEntry(r)
	item := Item{Key: e.key, Value: e.value, Version: e.version}
	for list := flat.NewReader(e.list); list.Len() > 0; {
		item.List = append(item.List, list.Text())
	}
	return item
}

// Change is the JSON body of a message on a key's topic.
type Change struct {
	Seq uint64 `json:"seq"`
	// Op is "put", "delete", "append" or "add". An expiry is a "delete".
	Op  string `json:"op"`
	Key string `json:"key"`
	// Value is the key's new value, or the element that was appended.
	Value string `json:"value"`
}

// Topic is where the changes of a key are published. To watch a prefix,
// subscribe to Topic(prefix) + "*".
func Topic(key string) string { return "kv/" + key }
