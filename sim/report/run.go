package report

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/sim/trial"
)

// A Run is the page of one simulated run.
type Run struct {
	Result trial.Result
	// Replay, if set, is the command that repeats the run.
	Replay string
	// NoReturn, if set, is the step after which the failure was certain.
	NoReturn uint64

	plan      *plan.Plan
	processes []string
	events    []sim.Event
	thinned   int // events before this index are landmarks
	dropped   uint64
}

// Trace runs a plan, and keeps what its page needs.
func Trace(s *trial.System, p *plan.Plan) *Run {
	r := &Run{plan: p}
	var world *sim.World
	r.Result = s.Execute(p, trial.Traced(r.record), func(run *trial.Run) { world = run.World })
	for _, process := range world.Processes() {
		r.processes = append(r.processes, process.Name())
	}
	return r
}

// maxEvents is how many of the latest events a page keeps in full.
const maxEvents = 250_000

// record adds an event. A very long run keeps only its landmarks and its end.
func (r *Run) record(e sim.Event) {
	r.events = append(r.events, e)
	if len(r.events)-r.thinned < maxEvents+maxEvents/2 {
		return
	}
	old, recent := r.events[r.thinned:len(r.events)-maxEvents], r.events[len(r.events)-maxEvents:]
	kept := r.events[:r.thinned]
	for _, e := range old {
		if isLandmark(e.Kind) && len(kept) < maxEvents {
			kept = append(kept, e)
		}
	}
	r.thinned, r.dropped = len(kept), r.dropped+uint64(len(old))
	r.events = append(kept, recent...)
}

func isLandmark(k sim.Kind) bool {
	return k == sim.KindBoot || k == sim.KindExit || k == sim.KindState || k == sim.KindFault || k == sim.KindHeal
}

// Write writes the page.
func (r *Run) Write(w io.Writer) error {
	shown, err := evidenceOf(r.Result.Evidence)
	if err != nil {
		return err
	}
	page := struct {
		*Run
		Title, Headline, Detail, Plan string
		Facts                         []Fact
		Failure                       *sim.Failure
		Evidence                      evidence
		Timeline                      *timeline
		Dropped                       uint64
	}{
		Run: r, Title: fmt.Sprintf("%s, seed %d", r.plan.System, r.plan.Seed), Plan: r.plan.String(),
		Failure: r.Result.Failure, Evidence: shown, Timeline: r.timeline(), Dropped: r.dropped,
	}
	page.Facts = []Fact{
		{"run", page.Title}, {"workload", r.plan.Workload},
		{"faults", Count(uint64(len(r.plan.Faults)))}, {"operations", Count(uint64(len(r.plan.Ops)))}, {"steps", Count(r.Result.Events)},
	}
	if t := page.Timeline; t.NoReturn != none {
		page.Facts = append(page.Facts, Fact{"certain after", moment(r.NoReturn, t.At[t.NoReturn])})
	}
	if f := page.Failure; f != nil {
		page.Headline, page.Detail, _ = strings.Cut(f.Message, "\n")
		if len(shown.Anomalies) > 0 {
			page.Headline, page.Detail = shown.Anomalies[0].Sentence, ""
		}
		page.Facts = append(page.Facts, Fact{"found at", moment(f.Step, f.At)})
	}
	return render(w, "run.html", page)
}

func moment(step uint64, at time.Duration) string {
	return fmt.Sprintf("step %d, %s", step, seconds(at))
}
