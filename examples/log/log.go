// Package log is the application for those who want only the journal: it takes
// any bytes, replies with nothing but their seq, and publishes them on Topic. A
// query returns how many entries and bytes it has taken.
//
// It imports only core/machine and core/record, as any application would.
package log

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
)

// Topic is where every entry is published.
const Topic = "log"

// App returns the log application.
func App() machine.App {
	return machine.App{
		Name:    "log",
		New:     func() machine.StateMachine { return new(tally) },
		Input:   codec{},
		Output:  codec{},
		Example: "hello",
	}
}

// tally is the whole state: the entries themselves are in the journal.
type tally struct{ Entries, Bytes uint64 }

func (t *tally) Apply(_ *machine.Context, input []byte) {
	t.Entries++
	t.Bytes += uint64(len(input))
}

func (t *tally) Query(ctx machine.QueryContext, _ []byte) ([]byte, error) {
	return fmt.Appendf(nil, `{"seq":%d,"entries":%d,"bytes":%d}`, ctx.Seq, t.Entries, t.Bytes), nil
}

func (t *tally) Snapshot() func(io.Writer) error {
	captured := *t
	return func(w io.Writer) error { return binary.Write(w, binary.LittleEndian, captured) }
}

func (t *tally) Restore(r io.Reader) error { return binary.Read(r, binary.LittleEndian, t) }

type codec struct{}

func (codec) DecodeInput(body []byte) ([]byte, error) { return body, nil }

func (codec) EncodeReply(seq uint64, _ [][]byte) ([]byte, error) {
	return fmt.Appendf(nil, `{"seq":%d}`, seq), nil
}

func (codec) DecodeQuery(body []byte) ([]byte, error) { return body, nil }

func (codec) EncodeAnswer(_ uint64, answer []byte) ([]byte, error) { return answer, nil }

func (codec) Route(r *record.Record, send func(machine.Message)) {
	send(machine.Message{Topic: Topic, Body: r.Input})
}
