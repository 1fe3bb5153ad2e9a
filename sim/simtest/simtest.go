// Package simtest runs a system under test from go test:
//
//	func TestLock(t *testing.T)        { simtest.Explore(t, system, 500) }
//	func TestRegressions(t *testing.T) { simtest.Plans(t, system, "testdata") }
//
// It adds the flag -seed=N, which runs only that seed, -trace-sim, which logs
// every step, and -draw-sim=FILE, which writes a sequence diagram.
// Of this module it imports only packages of sim.
//
//sim:real it drives simulations from outside
package simtest

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/explore"
	"github.com/sequencer/sequencer/sim/plan"
	"github.com/sequencer/sequencer/sim/report"
	"github.com/sequencer/sequencer/sim/trial"
)

var (
	onlySeed *uint64
	traced   = flag.Bool("trace-sim", false, "log every step of simulated runs; use it with -seed or -run")
	drawn    = flag.String("draw-sim", "", "draw the first run of an exploration in this .puml or .mmd `file`; use it with -run")
)

func init() {
	flag.Func("seed", "run simulations on this seed only", func(text string) error {
		seed, err := strconv.ParseUint(text, 10, 64)
		if signed, signedErr := strconv.ParseInt(text, 10, 64); signedErr == nil {
			seed, err = uint64(signed), nil
		}
		onlySeed = &seed
		return err
	})
}

// Seeds returns the seeds from 1 to n, or only the one that -seed gives.
func Seeds(n int) []uint64 {
	if onlySeed != nil {
		return []uint64{*onlySeed}
	}
	seeds := make([]uint64, n)
	for i := range seeds {
		seeds[i] = uint64(i + 1)
	}
	return seeds
}

// Explore runs the system on Seeds(runs), on all cores. At the first failure it
// shrinks the plan, saves it with its report and diagrams under sim-out/TESTNAME,
// and fails the test. It also makes one run again on other dates, to catch a use
// of time.Now.
func Explore(t testing.TB, system *trial.System, runs int) *explore.Summary {
	t.Helper()
	return ExploreShape(t, system, runs, trial.Shape{})
}

// ExploreShape is Explore for plans of one shape.
func ExploreShape(t testing.TB, system *trial.System, runs int, shape trial.Shape) *explore.Summary {
	t.Helper()
	campaign := explore.Campaign{Seed: 1, Runs: runs, Shape: shape}
	x := explore.Explorer{System: system, FailFast: true}
	if onlySeed != nil {
		campaign.Seed, campaign.Runs = *onlySeed, 1
		if *traced {
			execute(t, system, system.Generate(*onlySeed, shape))
		}
	}
	if *drawn != "" {
		if err := draw(t, system, system.Generate(campaign.Seed, shape), *drawn); err != nil {
			t.Errorf("the run was not drawn: %v", err)
		}
	}
	s := explore.NewSummary(system, campaign, explore.Whole())
	x.Explore(t.Context(), s)
	if s.Failed == 0 {
		rejectClock(t, system, system.Generate(campaign.Seed, shape))
		return s
	}
	f := s.Failures[0]
	if f.Invariant != explore.InvariantHang {
		rejectClock(t, system, system.Generate(f.Seed, shape))
	}
	if err := x.ShrinkFailure(t.Context(), f); err != nil {
		t.Logf("the plan was not shrunk: %v", err)
	}
	if err := f.Save(filepath.Join(explore.DefaultDir, notInFileNames.ReplaceAllString(t.Name(), "-"))); err != nil {
		t.Logf("the plan was not saved: %v", err)
	}
	f.Replay = fmt.Sprintf("go test -run '%s' -seed=%d", pattern(t), f.Seed)
	if err := report.WriteFailure(t.Context(), x, f); err != nil {
		t.Logf("the report was not written: %v", err)
	}
	diagrams := "none"
	if p, err := system.Parse([]byte(f.PlanText)); err == nil && f.Report != "" {
		base := strings.TrimSuffix(f.Plan, ".plan")
		if diagrams = base + ".puml and .mmd"; draw(t, system, p, base+".puml", base+".mmd") != nil {
			diagrams = "none"
		}
	}
	text := f.PlanText
	if lines := strings.Count(text, "\n"); lines > 60 {
		text = fmt.Sprintf("(a plan of %d lines)\n", lines)
	}
	t.Fatalf("seed %d breaks %v\n\n%s\nplan:   %s\nreport: %s\ndrawn:  %s\nreplay: %s", f.Seed, &f.Failure, text, f.Plan, cmp.Or(f.Report, "none"), diagrams, f.Replay)
	return s
}

var notInFileNames = regexp.MustCompile(`[^\pL\pN_]+`)

// pattern is the argument of -run that picks this test.
func pattern(t testing.TB) string {
	quoted := strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "'", `\x27`)
	return "^" + strings.ReplaceAll(quoted, "/", "$/^") + "$"
}

// Run runs one plan, and fails the test if that fails.
func Run(t testing.TB, system *trial.System, p *plan.Plan) trial.Result {
	t.Helper()
	result := execute(t, system, p)
	if result.Failure != nil {
		t.Fatalf("seed %d breaks %v\ntrace: go test -run '%s' -seed=%[1]d -trace-sim", p.Seed, result.Failure, pattern(t))
	}
	return result
}

func execute(t testing.TB, system *trial.System, p *plan.Plan) trial.Result {
	t.Helper()
	var prepare []func(*trial.Run)
	if out := t.Output(); *traced {
		prepare = append(prepare, trial.Traced(func(e sim.Event) { fmt.Fprintln(out, e) }))
	}
	result, err := explore.Explorer{System: system}.Execute(t.Context(), p, prepare...)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// Plans runs each *.plan file in a directory as a subtest, which must pass. A
// plan keeps its own seed, whatever -seed says.
func Plans(t *testing.T, system *trial.System, dir string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if extension := filepath.Ext(entry.Name()); strings.EqualFold(extension, ".plan") {
			t.Run(strings.TrimSuffix(entry.Name(), extension), func(t *testing.T) {
				p, err := system.Load(filepath.Join(dir, entry.Name()))
				if err != nil {
					t.Fatal(err)
				}
				Run(t, system, p)
			})
		}
	}
}
