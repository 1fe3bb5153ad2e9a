package report

import (
	"slices"
	"strings"
	"time"

	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/check"
)

// none stands for a missing event or lane.
const none = -1

// A timeline is a trace as the page's script reads it: a column for each field,
// with texts stored once. Events refer to each other by index.
type timeline struct {
	Step    []uint64        `json:"step"`
	At      []time.Duration `json:"at"`
	Lane    []int           `json:"lane"`
	Parent  []int           `json:"parent"`
	Note    []int           `json:"note"`
	Kind    []int           `json:"kind"`
	Text    []int           `json:"text"`
	Strings []string        `json:"strings"`

	Lanes    []string    `json:"lanes"`
	Periods  [][]period  `json:"periods"` // by lane
	Faults   []*interval `json:"faults"`
	Witness  []interval  `json:"witness"`
	Failure  int         `json:"failure"`
	NoReturn int         `json:"noReturn"`

	stringIndex map[string]int
}

// A period lasts until the next one in its lane.
type period struct {
	From int    `json:"from"`
	Role string `json:"role"` // or how the process ended, if it is down
	Term uint64 `json:"term,omitempty"`
	Down bool   `json:"down,omitempty"`
}

// An interval is a fault or a client's operation.
type interval struct {
	From  int    `json:"from"`
	To    int    `json:"to"` // past the last event if it never ends
	Lanes []int  `json:"lanes"`
	Text  string `json:"text"`
}

func (r *Run) timeline() *timeline {
	t := &timeline{Lanes: []string{}, Periods: [][]period{}, Faults: []*interval{}, Witness: []interval{}, Failure: none, NoReturn: none, stringIndex: map[string]int{}}
	events := r.events
	if len(events) == 0 {
		events = []sim.Event{{Kind: sim.KindNote, Note: true, Text: "nothing happened"}}
	}
	lanes, faults := map[string]int{"": none}, map[int]*interval{}
	for lane, name := range r.processes {
		lanes[name], t.Lanes, t.Periods = lane, append(t.Lanes, name), append(t.Periods, []period{})
	}
	for i, e := range events {
		lane := lanes[e.Process]
		t.addRow(e, lane)
		switch fault := faults[e.Fault]; {
		case e.Kind == sim.KindFault:
			if fault == nil || e.Fault == 0 {
				fault = &interval{From: i, To: i, Lanes: []int{}, Text: e.Text}
				faults[e.Fault], t.Faults = fault, append(t.Faults, fault)
			}
			if lane != none {
				fault.Lanes = append(fault.Lanes, lane)
			}
			if e.Fault > 0 && r.Result.Strikes[e.Fault-1].InForce() {
				fault.To = len(events)
			}
		case e.Kind == sim.KindHeal && fault != nil:
			fault.To = i
		case lane == none:
		case e.Kind == sim.KindBoot:
			t.begin(lane, period{From: i})
		case e.Kind == sim.KindState:
			t.begin(lane, period{From: i, Role: e.State.Role, Term: e.State.Term})
		case e.Kind == sim.KindExit:
			t.begin(lane, period{From: i, Role: e.Text, Down: true})
		}
	}
	if r.Result.Failure != nil {
		t.Failure = t.indexOf(r.Result.Failure.Step)
	}
	if r.NoReturn != 0 {
		t.NoReturn = t.indexOf(r.NoReturn)
	}
	if r.Result.Evidence != nil && len(r.Result.Evidence.Anomalies) > 0 {
		t.placeWitness(r.Result.Evidence.Anomalies[0].Witness)
	}
	return t
}

func (t *timeline) addRow(e sim.Event, lane int) {
	parent, found := slices.BinarySearch(t.Step, e.Parent)
	if !found || e.Parent == 0 {
		parent = none
	}
	note, text := 0, e.Text
	if e.Note {
		note = 1
	}
	// A step of the test's own goes in the lane of the first process that it acts on.
	if last := len(t.Step) - 1; e.Note && last >= 0 && t.Step[last] == e.Step && t.Lane[last] == none && t.Note[last] == 0 {
		t.Lane[last] = lane
	}
	if e.Kind == sim.KindState {
		text = strings.TrimSpace(e.State.Detail)
	}
	t.Step, t.At, t.Lane = append(t.Step, e.Step), append(t.At, e.At), append(t.Lane, lane)
	t.Parent, t.Note = append(t.Parent, parent), append(t.Note, note)
	t.Kind, t.Text = append(t.Kind, t.intern(string(e.Kind))), append(t.Text, t.intern(text))
}

func (t *timeline) intern(s string) int {
	index, known := t.stringIndex[s]
	if !known {
		index = len(t.Strings)
		t.stringIndex[s], t.Strings = index, append(t.Strings, s)
	}
	return index
}

// begin starts a period, unless the lane is in such a one already.
func (t *timeline) begin(lane int, p period) {
	if n := len(t.Periods[lane]); n > 0 {
		if last := t.Periods[lane][n-1]; last.Role == p.Role && last.Term == p.Term && last.Down == p.Down {
			return
		}
	}
	t.Periods[lane] = append(t.Periods[lane], p)
}

func (t *timeline) indexOf(step uint64) int {
	index, _ := slices.BinarySearch(t.Step, step)
	return min(index, len(t.Step)-1)
}

// placeWitness finds the steps in which a witness's operations returned. A
// history is checked at the end of a run, so the last of those steps says more
// about the violation than the step that reported it.
func (t *timeline) placeWitness(ops []check.Span) {
	last := none
	for _, op := range ops {
		to, found := slices.BinarySearch(t.At, op.Return)
		for found && t.Lane[to] == none {
			to++
			found = to < len(t.At) && t.At[to] == op.Return
		}
		if !found || op.Outcome == check.Unknown {
			continue
		}
		from, _ := slices.BinarySearch(t.At, op.Call)
		t.Witness = append(t.Witness, interval{from, to, []int{t.Lane[to]}, op.Text})
		last = max(last, to)
	}
	if last != none {
		t.Failure = last
	}
}
