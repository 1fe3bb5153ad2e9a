package simtest

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sequencer/sequencer/sim/internal/toy"
	"github.com/sequencer/sequencer/sim/trial"
)

func TestSoundSystem(t *testing.T) {
	Explore(t, toy.System(false), 200)
	Plans(t, toy.System(false), "testdata")
}

// A spy keeps the message that would have failed the test.
type spy struct {
	testing.TB
	message chan string
}

func (s spy) Fatalf(format string, args ...any) {
	s.message <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func failureOf(t *testing.T, test func(testing.TB)) string {
	s := spy{t, make(chan string, 1)}
	go func() {
		defer close(s.message)
		test(s)
	}()
	return <-s.message
}

func setSeed(t *testing.T, seed *uint64) {
	before := onlySeed
	t.Cleanup(func() { onlySeed = before })
	onlySeed = seed
}

func TestFailureIsShrunkAndSaved(t *testing.T) {
	setSeed(t, nil)
	t.Chdir(t.TempDir())
	system := toy.System(true)
	message := failureOf(t, func(t testing.TB) { Explore(t, system, 1000) })
	saved, _ := filepath.Glob("sim-out/TestFailureIsShrunkAndSaved/*.plan")
	if len(saved) != 1 || strings.Count(message, "\nop ") != 1 || !strings.Contains(message, "-run '^TestFailureIsShrunkAndSaved$' -seed=") {
		t.Fatalf("saved %v, and said: %s", saved, message)
	}
	p, err := system.Load(saved[0])
	if err != nil {
		t.Fatal(err)
	}
	if message := failureOf(t, func(t testing.TB) { Run(t, system, p) }); !strings.Contains(message, toy.Durable) {
		t.Errorf("the saved plan gave %q", message)
	}
}

func TestSeedFlagPicksOneRun(t *testing.T) {
	seed := uint64(99)
	setSeed(t, &seed)
	var seen []uint64
	system := toy.System(false)
	system.Plan = func(g *trial.Generator) { seen = append(seen, g.Plan.Seed) }
	if Explore(t, system, 50); !slices.Equal(slices.Compact(seen), Seeds(50)) || seen[0] != seed {
		t.Errorf("it ran the seeds %v", seen)
	}
}

func TestDrawFlagDrawsARunThatPasses(t *testing.T) {
	*drawn = filepath.Join(t.TempDir(), "run.mmd")
	defer func() { *drawn = "" }()
	Explore(t, toy.System(false), 1)
	if text, err := os.ReadFile(*drawn); !strings.Contains(string(text), "->>") {
		t.Errorf("it drew %q (error: %v)", text, err)
	}
}
