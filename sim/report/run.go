package report

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/explore"
	"github.com/sequencer/sequencer/sim/internal/words"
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

// Trace runs a plan, and keeps what its page needs. Its error is the context's.
func Trace(ctx context.Context, x explore.Explorer, p *plan.Plan) (_ *Run, err error) {
	r := &Run{plan: p}
	var world *sim.World
	if r.Result, err = x.Execute(ctx, p, trial.Traced(r.record), func(run *trial.Run) { world = run.World }); err != nil {
		return nil, err
	}
	for _, process := range world.Processes() {
		r.processes = append(r.processes, process.Name())
	}
	for _, e := range r.events {
		if e.Note && e.Peer != "" && !slices.Contains(r.processes, e.Process) && e.Process != "" { // a mock or an actor
			r.processes = append(r.processes, e.Process)
		}
	}
	return r, nil
}

// FindNoReturn sets NoReturn if the run failed, which takes a few hundred runs.
func (r *Run) FindNoReturn(ctx context.Context, x explore.Explorer) error {
	if r.Result.Failure == nil || !explore.Repeatable(r.Result.Failure) {
		return nil
	}
	point, err := x.PointOfNoReturn(ctx, r.plan, r.Result.Failure)
	r.NoReturn = point.Event.Step
	return err
}

// WriteFailure writes the page of a failure beside its saved plan, and sets its
// Report. It does nothing for one that a single run cannot show.
func WriteFailure(ctx context.Context, x explore.Explorer, f *explore.Failure) error {
	if f.Plan == "" || !explore.Repeatable(&f.Failure) {
		return nil
	}
	p, err := x.System.Parse([]byte(f.PlanText))
	if err != nil {
		return err
	}
	r, err := Trace(ctx, x, p)
	if err == nil && f.Shrunk {
		err = r.FindNoReturn(ctx, x)
	}
	if err != nil {
		return err
	}
	r.Replay = f.Replay
	path := strings.TrimSuffix(f.Plan, filepath.Ext(f.Plan)) + ".html"
	if err = WriteFile(path, r.Write); err == nil {
		f.Report = path
	}
	return err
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
		{"faults", words.Grouped(uint64(len(r.plan.Faults)))}, {"operations", words.Grouped(uint64(len(r.plan.Ops)))}, {"steps", words.Grouped(r.Result.Events)},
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
