package datadir

import (
	"bytes"
	"fmt"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/core/snapshot"
)

// A Replayer runs a journal through a state machine of its own, and compares
// every record byte for byte. It does no I/O.
type Replayer struct {
	runner *machine.Runner
	start  record.Position // of the snapshot, if there is one
	at     record.Position
	record record.Record
}

// NewReplayer returns a Replayer of a whole journal.
func NewReplayer(app machine.App) *Replayer {
	return &Replayer{runner: machine.NewRunner(app.New())}
}

// resume loads a snapshot. The records from first up to it are only checked to
// lead there.
func (r *Replayer) resume(c snapshot.Contents, first uint64) error {
	if r.start, r.at = c.Meta.Journal, (record.Position{Seq: first - 1}); r.at.Seq == r.start.Seq {
		r.at = r.start
	}
	if err := r.runner.Restore(c.Machine); err != nil {
		return fmt.Errorf("the application cannot restore the snapshot: %w", err)
	}
	return nil
}

// Apply replays the next frames, whose checksums have been checked, and returns
// those that the state machine made. If one differs, that is the last, and the
// error is a *Divergence. After an error the Replayer is unusable.
func (r *Replayer) Apply(frames record.Frames) (replayed record.Frames, err error) {
	known, frames, _ := frames.Cut(r.start.Seq)
	if r.at, err = known.Verify(r.at); err != nil {
		return nil, err
	}
	if r.at.Seq == r.start.Seq && r.at != r.start {
		return nil, fmt.Errorf("the snapshot at seq %d is not of this journal", r.at.Seq)
	}
	replayed = append(make(record.Frames, 0, len(known)+len(frames)), known...)
	for recorded := range frames.All() {
		if err := r.record.Decode(recorded.Raw()); err != nil {
			return replayed, fmt.Errorf("seq %d: %w", r.at.Seq+1, err)
		}
		if err := r.runner.Apply(&r.record); err != nil {
			return replayed, err
		}
		size := len(replayed)
		replayed, r.at = replayed.Append(r.at, &r.record)
		if again := record.Frame(replayed[size:]); !bytes.Equal(again, recorded) {
			return replayed, differ(recorded, again)
		}
	}
	return replayed, nil
}

func differ(recorded, replayed record.Frame) error {
	if recorded.Seq() != replayed.Seq() || bytes.Equal(recorded.Raw(), replayed.Raw()) {
		return fmt.Errorf("seq %d: %w", replayed.Seq(), record.ErrNotNext)
	}
	d := new(Divergence)
	if err := d.Recorded.Decode(recorded.Raw()); err != nil {
		return err
	}
	if err := d.Replayed.Decode(replayed.Raw()); err != nil {
		return err
	}
	return d
}

// A Divergence is the first record that a replay does not reproduce.
type Divergence struct{ Recorded, Replayed record.Record }

func (d *Divergence) Error() string {
	return fmt.Sprintf("the replay diverges at seq %d: %s", d.Recorded.Seq, d.Difference())
}

// Difference says in words where the two records first differ.
func (d *Divergence) Difference() string {
	recorded, replayed := d.Recorded.Outputs, d.Replayed.Outputs
	if !bytes.Equal(d.Recorded.Input, d.Replayed.Input) {
		return contrast("the timer's input", d.Recorded.Input, d.Replayed.Input)
	}
	for i := range min(len(recorded), len(replayed)) {
		if !bytes.Equal(recorded[i].Data, replayed[i].Data) {
			return contrast(fmt.Sprint("output ", i+1), recorded[i].Data, replayed[i].Data)
		}
		if recorded[i].Reply != replayed[i].Reply {
			return fmt.Sprintf("output %d is a reply in only one of the two", i+1)
		}
	}
	if len(recorded) != len(replayed) {
		return fmt.Sprintf("the journal has %d outputs, and the replay %d", len(recorded), len(replayed))
	}
	return "the outputs overflow the record in only one of the two"
}

func contrast(what string, recorded, replayed []byte) string {
	const context = 40
	at := 0
	for at < min(len(recorded), len(replayed)) && recorded[at] == replayed[at] {
		at++
	}
	around := func(b []byte) []byte { return b[max(at-context, 0):min(at+context, len(b))] }
	return fmt.Sprintf("around byte %d, %s is %q in the journal and %q in the replay", at, what, around(recorded), around(replayed))
}
