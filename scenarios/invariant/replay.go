package invariant

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
)

// A Judge is an application's own check. It gets each record in order, and the
// state machine that has just applied it.
type Judge func(rec *record.Record, state machine.StateMachine) error

// Replay runs the journal through state machines of its own. They must emit the
// journal's outputs and give the answers that clients got, with or without a trip
// through a snapshot.
type Replay struct {
	fail      Fail
	ledger    *Ledger
	journal   *Journal
	app       machine.App
	judge     Judge
	reference *machine.Runner
}

// NewReplay returns a Replay that follows the ledger's journal. Judge may be nil.
func NewReplay(fail Fail, l *Ledger, app machine.App, judge Judge) *Replay {
	r := &Replay{fail: fail, ledger: l, journal: l.journal, app: app, judge: judge, reference: machine.NewRunner(app.New())}
	l.journal.OnRecord(r.journaled)
	l.journal.explain = r.BlameMachine
	return r
}

// NextTimer is when the next timer is due after the last record, if any is set.
func (r *Replay) NextTimer() (record.Time, bool) { return r.reference.NextTimer() }

func (r *Replay) journaled(rec *record.Record) {
	if at, set := r.NextTimer(); set && at < rec.Time && rec.Kind != record.KindTimer && r.journal.Record(rec.Seq-1).Time < rec.Time {
		r.fail(TimersFire, "seq %d was applied although a timer was %v overdue", rec.Seq, rec.Time.UTC().Sub(at.UTC()))
	}
	if got := apply(r.reference, rec); !got.equal(step{outputs: rec.Outputs}) && !r.BlameMachine() {
		r.fail(ReplayMatches, "seq %d has the outputs %v, but a replay gives %v", rec.Seq, step{outputs: rec.Outputs}, got)
	}
	if r.judge == nil {
		return
	}
	if err := r.judge(rec, r.reference.Machine()); err != nil {
		r.fail(Application, "after seq %d: %v", rec.Seq, err)
	}
}

// Finish checks the answers to queries, and the state machine's snapshots.
func (r *Replay) Finish() {
	every, lateBy := uint64(64), uint64(3)
	if r.journal.Last() < 2*every {
		every, lateBy = 2, 1 // so that a plan can shrink to a few records, and still fail
	}
	got := r.transcript(every, lateBy)
	want := r.walk(
		func(rec *record.Record) step { return step{outputs: rec.Outputs} },
		func(a answer) step { return step{outputs: []record.Output{{Data: a.answer}}} })
	if i := firstDifference(want, got); i >= 0 && !r.BlameMachine() {
		r.fail(ReplayMatches, "%s was %v, but a replay gives %v", want[i].what(), want[i], got[i])
	}
}

// A step is what a state machine emitted for a record, or answered to a query.
type step struct {
	seq     uint64
	query   []byte
	isQuery bool
	outputs []record.Output
	err     error
}

func (s step) equal(other step) bool {
	return (s.err == nil) == (other.err == nil) && slices.EqualFunc(s.outputs, other.outputs, func(a, b record.Output) bool {
		return a.Reply == b.Reply && bytes.Equal(a.Data, b.Data)
	})
}

func (s step) what() string {
	if s.isQuery {
		return fmt.Sprintf("the answer to %s after seq %d", show(s.query), s.seq)
	}
	return fmt.Sprintf("the output of seq %d", s.seq)
}

func (s step) String() string {
	if s.err != nil {
		return "an error: " + s.err.Error()
	}
	return "[" + describeOutputs(s.outputs) + "]"
}

func firstDifference(a, b []step) int {
	for i := range a {
		if !a[i].equal(b[i]) {
			return i
		}
	}
	return -1
}

// apply returns a step that is valid until the runner's next.
func apply(runner *machine.Runner, rec *record.Record) step {
	again := *rec
	again.Outputs = nil
	err := runner.Apply(&again)
	return step{outputs: again.Outputs, err: err}
}

// walk makes a step of each record and each answer, in the journal's order.
func (r *Replay) walk(onRecord func(*record.Record) step, onAnswer func(answer) step) []step {
	answers := r.ledger.answers
	slices.SortStableFunc(answers, func(a, b answer) int { return cmp.Compare(a.seq, b.seq) })
	steps := make([]step, 0, len(answers)+len(r.journal.records))
	for seq := uint64(0); seq <= r.journal.Last(); seq++ {
		if seq > 0 {
			s := onRecord(r.journal.Record(seq))
			s.seq = seq
			steps = append(steps, s)
		}
		for ; len(answers) > 0 && answers[0].seq == seq; answers = answers[1:] {
			s := onAnswer(answers[0])
			s.seq, s.query, s.isQuery = seq, answers[0].query, true
			steps = append(steps, s)
		}
	}
	return steps
}

// transcript replays everything. Unless every is zero, it takes a snapshot that
// often, writes it out lateBy records later, and goes on from a restored copy.
func (r *Replay) transcript(every, lateBy uint64) []step {
	runner := machine.NewRunner(r.app.New())
	var (
		write  func(io.Writer) error
		broken error
	)
	return r.walk(func(rec *record.Record) step {
		if broken != nil {
			return step{err: broken}
		}
		s := apply(runner, rec)
		if s.equal(step{outputs: rec.Outputs}) {
			s.outputs = rec.Outputs
		} else {
			s.outputs = cloneOutputs(s.outputs)
		}
		if broken = s.err; broken != nil || every == 0 {
			return s
		}
		if rec.Seq%every == 0 {
			write = runner.Snapshot()
		}
		if write != nil && rec.Seq%every == lateBy {
			runner, broken = r.restore(write, rec.Seq)
		}
		return s
	}, func(a answer) step {
		if broken != nil {
			return step{err: broken}
		}
		body, err := runner.Query(a.client, a.query)
		return step{outputs: []record.Output{{Data: bytes.Clone(body)}}, err: err}
	})
}

func cloneOutputs(outputs []record.Output) []record.Output {
	for i := range outputs {
		outputs[i].Data = bytes.Clone(outputs[i].Data)
	}
	return outputs
}

// restore loads a snapshot into a new state machine, and brings that up to seq.
func (r *Replay) restore(write func(io.Writer) error, seq uint64) (*machine.Runner, error) {
	var image bytes.Buffer
	runner := machine.NewRunner(r.app.New())
	err := write(&image)
	if err == nil {
		err = runner.Restore(&image)
	}
	for err == nil && runner.Seq() < seq {
		err = apply(runner, r.journal.Record(runner.Seq()+1)).err
	}
	return runner, err
}

// BlameMachine looks for the cause of a difference in the state machine itself,
// and reports whether it found one.
func (r *Replay) BlameMachine() bool {
	// A map of two entries comes out in its other order one time in eight.
	const replays = 64
	base := r.transcript(0, 0)
	first, others := len(base), make([][]step, replays)
	for i := range others {
		others[i] = r.transcript(0, 0)
		if at := firstDifference(base[:first], others[i]); at >= 0 {
			first = at
		}
	}
	if first < len(base) {
		variants := []step{base[first]}
		for _, other := range others {
			variants = append(variants, other[first])
		}
		other := variants[slices.IndexFunc(variants, func(s step) bool { return !s.equal(base[first]) })]
		r.fail(Deterministic, "the state machine %s: %s is %v in one replay and %v in another", cause(variants), other.what(), base[first], other)
		return true
	}
	for _, trial := range []struct {
		every, lateBy uint64
		fault         string
	}{
		{1, 0, "the state machine leaves part of its state out of its snapshot"},
		{3, 2, "the state machine's snapshot shares memory that Apply goes on changing"},
	} {
		restored := r.transcript(trial.every, trial.lateBy)
		if i := firstDifference(base, restored); i >= 0 {
			r.fail(SnapshotComplete, "%s: %s is %v, but %v once it has been restored", trial.fault, base[i].what(), base[i], restored[i])
			return true
		}
	}
	return false
}

// cause tells why one step came out differently from replay to replay. Map order
// shuffles the same bytes, or picks among a few results; a clock never goes back
// to an earlier one.
func cause(variants []step) string {
	sorted := func(s step) []byte {
		var all []byte
		for _, o := range s.outputs {
			all = append(all, o.Data...)
		}
		slices.Sort(all)
		return all
	}
	shuffled := !slices.ContainsFunc(variants, func(s step) bool { return !bytes.Equal(sorted(s), sorted(variants[0])) })
	changes, returns := slices.CompactFunc(slices.Clone(variants), step.equal), 0
	for i, s := range changes {
		if slices.ContainsFunc(changes[:i], s.equal) {
			returns++
		}
	}
	if shuffled || returns > len(changes)/4 {
		return "depends on the order in which it iterates over a map, or on a like random choice"
	}
	return "reads the clock, or something else outside its Context that keeps changing"
}
