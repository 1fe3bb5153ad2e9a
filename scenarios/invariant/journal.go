package invariant

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/sequencer/sequencer/core/record"
)

// Journal is the one true journal: each record as the first node applied it.
// Whatever any process applies, stores or serves must be the same bytes.
type Journal struct {
	fail    Fail
	frames  []record.Frame
	records []*record.Record
	trimmed uint64 // the highest seq that an operator has asked to trim before

	grew []func(*record.Record)
	// explain may find a better reason for a divergence, and report that.
	explain func() bool
}

// NewJournal returns an empty Journal.
func NewJournal(fail Fail) *Journal { return &Journal{fail: fail} }

// Last is the seq of the newest record that any node has applied.
func (j *Journal) Last() uint64 { return uint64(len(j.frames)) }

// Frame returns the frame at seq, which is from 1 to Last.
func (j *Journal) Frame(seq uint64) record.Frame { return j.frames[seq-1] }

// Record returns the record at seq, which is from 1 to Last. Do not change it.
func (j *Journal) Record(seq uint64) *record.Record { return j.records[seq-1] }

// OnRecord has fn called with each new record.
func (j *Journal) OnRecord(fn func(*record.Record)) { j.grew = append(j.grew, fn) }

// Applied takes the frames that a node has applied, and the last seq that it
// applied before them since it started. It returns the last seq among them.
func (j *Journal) Applied(node string, after uint64, frames record.Frames) uint64 {
	first := true
	for f := range frames.All() {
		switch seq := f.Seq(); {
		case seq <= after:
			j.fail(AppliedOnce, "%s applied seq %d after it had applied seq %d", node, seq, after)
		case !first && seq != after+1:
			j.fail(JournalsDense, "%s applied seq %d right after seq %d", node, seq, after)
		case seq == j.Last()+1:
			j.extend(node, bytes.Clone(f))
		default:
			j.compare(node, "applied", f)
		}
		after, first = f.Seq(), false
	}
	return after
}

func (j *Journal) extend(node string, f record.Frame) {
	rec := new(record.Record)
	if err := rec.Decode(f.Raw()); err != nil {
		j.fail(JournalsAgree, "%s applied a %v at seq %d", node, err, f.Seq())
		return
	}
	if last := j.Last(); last > 0 && rec.Time < j.Record(last).Time {
		j.fail(TimeMonotone, "seq %d is stamped %v earlier than seq %d", rec.Seq, j.Record(last).Time.UTC().Sub(rec.Time.UTC()), last)
	}
	j.frames, j.records = append(j.frames, f), append(j.records, rec)
	for _, fn := range j.grew {
		fn(rec)
	}
}

// Served takes frames that a node or a relay has given to a reader.
func (j *Journal) Served(server string, frames record.Frames) {
	for previous := uint64(0); len(frames) > 0; {
		f, err := record.ParseFrame(frames)
		if err != nil {
			j.fail(JournalsAgree, "%s served bytes that are no record: %v", server, err)
			return
		}
		if previous != 0 && f.Seq() != previous+1 {
			j.fail(JournalsDense, "%s served seq %d right after seq %d", server, f.Seq(), previous)
		}
		j.compare(server, "served", f)
		previous, frames = f.Seq(), frames[len(f):]
	}
}

func (j *Journal) compare(who, did string, f record.Frame) {
	switch seq := f.Seq(); {
	case seq == 0 || seq > j.Last():
		j.fail(JournalsDense, "%s %s seq %d, but the journal ends at seq %d", who, did, seq, j.Last())
	case bytes.Equal(f, j.Frame(seq)):
	case j.explain == nil || !j.explain():
		j.fail(JournalsAgree, "at seq %d, %s %s %s, but the journal has %s", seq, who, did, describe(f.Raw()), describe(j.Frame(seq).Raw()))
	}
}

func describe(raw []byte) string {
	var rec record.Record
	if err := rec.Decode(raw); err != nil {
		return "a " + err.Error()
	}
	return fmt.Sprintf("%s %s from %q at %s with outputs [%s]", rec.Kind, show(rec.Input), rec.Client,
		rec.Time.UTC().Format("15:04:05.000000000"), describeOutputs(rec.Outputs))
}

func describeOutputs(outputs []record.Output) string {
	texts := make([]string, len(outputs))
	for i, o := range outputs {
		texts[i] = show(o.Data)
	}
	return strings.Join(texts, ", ")
}

// TrimRequested notes that an operator let go of the records before seq.
func (j *Journal) TrimRequested(seq uint64) { j.trimmed = max(j.trimmed, seq) }

// MayLack reports whether a node is allowed to have deleted the record at seq.
func (j *Journal) MayLack(seq uint64) bool { return seq < j.trimmed }

// Keeps takes the oldest seq that a node says it has.
func (j *Journal) Keeps(node string, first uint64) {
	if first > 1 && !j.MayLack(first-1) {
		j.fail(TrimOnRequest, "the journal of %s starts at seq %d, but nobody asked to trim seq %d", node, first, first-1)
	}
}
