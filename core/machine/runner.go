package machine

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/sequencer/sequencer/core/record"
)

// A Runner drives a state machine record by record, and keeps its timers. Nodes
// and replays both use it, and so can a unit test.
type Runner struct {
	machine StateMachine
	ctx     Context
	seq     uint64
	time    record.Time
}

// NewRunner returns a Runner of a state machine in its initial state.
func NewRunner(m StateMachine) *Runner {
	return &Runner{machine: m, ctx: Context{timers: newTimerQueue()}}
}

// Seq is the seq of the last record applied.
func (r *Runner) Seq() uint64 { return r.seq }

// Time is the time of the last record applied.
func (r *Runner) Time() record.Time { return r.time }

// Machine is the state machine being run.
func (r *Runner) Machine() StateMachine { return r.machine }

// PanicError says that a state machine panicked on an input.
type PanicError struct {
	Seq   uint64
	Cause string
}

func (e *PanicError) Error() string {
	return fmt.Sprintf("the state machine panicked on the input at seq %d: %s", e.Seq, e.Cause)
}

// Apply gives rec the next seq, applies its input and fills in its outputs,
// which are valid until the next call. A record of KindTimer fires the next
// timer, and takes its input from that. After an error, which is a *PanicError
// if the state machine panicked, the Runner is unusable.
func (r *Runner) Apply(rec *record.Record) (err error) {
	r.seq++
	r.time = rec.Time
	rec.Seq, rec.Outputs, rec.Overflow = r.seq, rec.Outputs[:0], false
	if rec.Kind == record.KindTimer {
		next, ok := r.ctx.timers.due.Min()
		if !ok || next.at > rec.Time {
			return fmt.Errorf("seq %d is a timer, but the state machine has set none that is due", r.seq)
		}
		r.ctx.timers.cancel(next.id)
		rec.Input = next.input
	}
	r.ctx.record, r.ctx.arena, r.ctx.room = rec, r.ctx.arena[:0], MaxOutputBytes
	defer func() {
		if cause := recover(); cause != nil {
			err = &PanicError{Seq: r.seq, Cause: fmt.Sprint(cause)}
		}
	}()
	r.machine.Apply(&r.ctx, rec.Input)
	return nil
}

// NextTimer is when the next timer is due, if any is set.
func (r *Runner) NextTimer() (record.Time, bool) {
	next, ok := r.ctx.timers.due.Min()
	return next.at, ok
}

// Query asks the state machine. A query changes nothing, so a panic in one is
// only an error.
func (r *Runner) Query(client string, query []byte) (answer []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the state machine panicked on this query: %v", cause)
		}
	}()
	return r.machine.Query(QueryContext{Client: client, Seq: r.seq, Time: r.time}, query)
}

// The fixed-size parts of a Runner's snapshot, in little endian.
type (
	snapshotHeader struct {
		Seq    uint64
		Time   record.Time
		Timers uint64
	}
	timerHeader struct {
		ID     uint64
		At     record.Time
		Length uint32
	}
)

// Snapshot is like StateMachine.Snapshot, and adds the seq, time and timers.
func (r *Runner) Snapshot() func(io.Writer) error {
	timers, writeState := r.ctx.timers.due.Clone(), r.machine.Snapshot()
	header := snapshotHeader{Seq: r.seq, Time: r.time, Timers: uint64(timers.Len())}
	return func(w io.Writer) error {
		err := binary.Write(w, binary.LittleEndian, header)
		timers.Ascend(func(t timer) bool {
			if err == nil {
				err = binary.Write(w, binary.LittleEndian, timerHeader{t.id, t.at, uint32(len(t.input))})
			}
			if err == nil {
				_, err = w.Write(t.input)
			}
			return err == nil
		})
		if err != nil {
			return err
		}
		return writeState(w)
	}
}

// Restore loads a Runner's snapshot into a new Runner.
func (r *Runner) Restore(from io.Reader) error {
	const buffer = 512 // spares small reads a call each; large ones bypass it
	from = bufio.NewReaderSize(from, buffer)
	var header snapshotHeader
	if err := binary.Read(from, binary.LittleEndian, &header); err != nil {
		return fmt.Errorf("snapshot header: %w", err)
	}
	r.seq, r.time = header.Seq, header.Time
	for range header.Timers {
		var t timerHeader
		if err := binary.Read(from, binary.LittleEndian, &t); err != nil {
			return fmt.Errorf("snapshot of timers: %w", err)
		}
		if t.Length > MaxTimerInput {
			return fmt.Errorf("snapshot of timers: impossible length %d", t.Length)
		}
		input := make([]byte, t.Length)
		if _, err := io.ReadFull(from, input); err != nil {
			return fmt.Errorf("snapshot of timers: %w", err)
		}
		r.ctx.timers.set(timer{id: t.ID, at: t.At, input: input})
	}
	return r.machine.Restore(from)
}
