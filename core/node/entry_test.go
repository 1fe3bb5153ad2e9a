package node

import (
	"reflect"
	"testing"

	"github.com/sequencer/sequencer/core/session"
	"github.com/sequencer/sequencer/internal/flat"
	"github.com/sequencer/sequencer/transport/wire"
)

func FuzzEntry(f *testing.F) {
	entry := make([]byte, entryHeaderBytes)
	entryHeader{time: 5, limits: session.Limits{SessionTTL: 1, KeyTTL: 2, MaxSessions: 3, MaxKeys: 4}}.put(entry)
	c := command{kind: commandSubmit, caller: 7, owner: "x", count: 1, Submit: wire.Submit{ID: 1, Session: 2, First: 3, Requests: []byte{0, 0}}}
	f.Add(c.append(entry))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second command
		r := flat.NewReader(data)
		header := readEntryHeader(&r)
		if first.read(&r); r.Err() != nil {
			return
		}
		again := first.append(make([]byte, entryHeaderBytes))
		header.put(again)
		r = flat.NewReader(again)
		got := readEntryHeader(&r)
		if second.read(&r); r.Finish() != nil || got != header || !reflect.DeepEqual(first, second) {
			t.Fatalf("read %+v %+v, then %+v %+v, %v", header, first, got, second, r.Err())
		}
	})
}
