package simcmd

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/sequencer/sequencer/sim/explore"
	"github.com/sequencer/sequencer/sim/internal/words"
)

// A meter shows an exploration's progress: as a bar on a terminal, and
// elsewhere as a line now and then.
type meter struct {
	out      io.Writer
	bar      *progressbar.ProgressBar // nil unless out is a terminal
	began    time.Time
	budget   time.Duration
	due      time.Duration // of the next showing, since began
	resumed  int           // runs made before began
	failures int           // kinds announced
}

const barSteps = 1000

func newMeter(out io.Writer, s *explore.Summary, budget time.Duration) *meter {
	m := &meter{out: out, began: time.Now(), budget: budget, due: time.Second, resumed: s.Runs, failures: len(s.Failures)}
	if f, isFile := out.(*os.File); isFile && term.IsTerminal(int(f.Fd())) {
		m.due = 0
		m.bar = progressbar.NewOptions(barSteps, progressbar.OptionSetWriter(out), progressbar.OptionSetWidth(20),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionShowDescriptionAtLineEnd())
	}
	return m
}

func (m *meter) update(s *explore.Summary) {
	for _, f := range s.Failures[m.failures:] {
		m.say("Seed %d breaks %s.", f.Seed, f.Kind())
	}
	m.failures = len(s.Failures)
	elapsed := time.Since(m.began)
	if elapsed < m.due || elapsed == 0 {
		return
	}
	rate := float64(s.Runs-m.resumed) / elapsed.Seconds()
	left := float64(s.Planned()-s.Runs) / rate
	if m.budget > 0 {
		left = min(left, max(0, m.budget-elapsed).Seconds())
	}
	runs := words.Grouped(uint64(s.Runs))
	if s.Campaign.Runs != endless {
		runs += "/" + words.Grouped(uint64(s.Planned()))
	}
	line := fmt.Sprintf("%s runs, %d failed, %.0f/s, ETA %v", runs, s.Failed, rate, time.Duration(left)*time.Second)
	if m.bar == nil {
		m.due = elapsed + min(max(5*time.Second, elapsed/10), time.Minute)
		fmt.Fprintln(m.out, line)
		return
	}
	m.due = elapsed + 100*time.Millisecond
	m.bar.Describe(line)
	_ = m.bar.Set(min(barSteps-1, int(barSteps*elapsed.Seconds()/(elapsed.Seconds()+left)))) // progress may go unseen
}

func (m *meter) say(format string, args ...any) {
	m.clear()
	fmt.Fprintf(m.out, format+"\n", args...)
}

func (m *meter) clear() {
	if m.bar != nil {
		_ = m.bar.Clear() // progress may go unseen
	}
}
