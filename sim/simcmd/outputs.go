package simcmd

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/sim/explore"
	"github.com/sequencer/sequencer/sim/internal/words"
	"github.com/sequencer/sequencer/sim/report"
)

const summaryFile, indexFile = "summary.json", "index.html"

// outputs says where a summary goes.
type outputs struct {
	dir, junit string
	asJSON     bool
}

func (o *outputs) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.dir, "out", "", "write "+summaryFile+", "+indexFile+" and each failure's plan and page to this `directory` (default: only the failures, to "+explore.DefaultDir+")")
	cmd.Flags().StringVar(&o.junit, "junit", "", "write JUnit XML to this `file`")
	addJSONFlag(cmd, &o.asJSON)
}

func (o *outputs) checkpoint(s *explore.Summary) error {
	if o.dir == "" {
		return nil
	}
	var text bytes.Buffer
	if err := writeJSON(&text, s); err != nil {
		return err
	}
	return explore.WriteFile(filepath.Join(o.dir, summaryFile), text.Bytes())
}

// deliver saves and prints a summary. It prints even if it cannot save.
func (o *outputs) deliver(cmd *cobra.Command, x explore.Explorer, s *explore.Summary) error {
	var errs []error
	for _, f := range s.Failures {
		errs = append(errs, f.Save(cmp.Or(o.dir, explore.DefaultDir)))
		if f.Replay = seedCommand(s, f); f.Plan != "" && f.Shrunk {
			f.Replay = Command("run", "--plan", f.Plan)
		}
		if cmd.Context().Err() == nil && s.System == x.System.Name {
			errs = append(errs, report.WriteFailure(cmd.Context(), x, f))
		}
	}
	if o.dir != "" {
		errs = append(errs, report.WriteFile(filepath.Join(o.dir, indexFile), report.Exploration(s)))
	}
	errs = append(errs, o.checkpoint(s))
	if o.junit != "" {
		errs = append(errs, writeJUnit(o.junit, s))
	}
	if o.asJSON {
		errs = append(errs, writeJSON(cmd.OutOrStdout(), s))
	} else {
		printSummary(cmd.OutOrStdout(), s)
	}
	if err := errors.Join(errs...); err != nil || s.Failed == 0 {
		return err
	}
	return cli.ErrReported
}

// seedCommand runs a failure as it was found.
func seedCommand(s *explore.Summary, f *explore.Failure) string {
	args := append([]string{"run"}, seedArgs(f.Seed, s.Campaign.Shape)...)
	if f.Invariant == explore.InvariantDeterminism {
		args = append(args, "--twice")
	}
	return Command(args...)
}

func loadSummary(path string) (*explore.Summary, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, summaryFile)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	s, err := explore.ParseSummary([]byte(words.Decode(text)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitFailure `xml:"failure"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitFailure struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Details string `xml:",chardata"`
}

// writeJUnit makes a case of each kind of failure, and one of all that passed.
func writeJUnit(path string, s *explore.Summary) error {
	suite := junitSuite{Name: s.System, Failures: len(s.Failures), Time: fmt.Sprintf("%.3f", s.WallSeconds)}
	if passed := s.Runs - s.Failed; passed > 0 {
		suite.Cases = append(suite.Cases, junitCase{Class: s.System, Name: "passing runs", Output: plural(passed, "run")})
	}
	for _, f := range s.Failures {
		details := fmt.Sprintf("%s, first seed %d\nreplay: %s\n\n%s", plural(f.Count, "run"), f.Seed, f.Replay, f.PlanText)
		suite.Cases = append(suite.Cases, junitCase{Class: s.System, Name: f.Kind(), Failure: &junitFailure{f.Invariant, f.Message, details}})
	}
	suite.Tests = len(suite.Cases)
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   junitSuite
	}{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	return explore.WriteFile(path, []byte(xml.Header+string(text)+"\n"))
}
