package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/sequencer/sequencer/scenarios"
	"github.com/sequencer/sequencer/sim/simcmd"
	"github.com/sequencer/sequencer/sim/simtest"
)

// quoted returns the first group of each match in a file, of which there must be some.
func quoted(t *testing.T, path, pattern string) (found []string) {
	t.Helper()
	text, err := os.ReadFile("../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
		found = append(found, string(match[1]))
	}
	if found == nil {
		t.Fatalf("nothing in %s matches %s", path, pattern)
	}
	return found
}

func TestThePlanInTheManualRuns(t *testing.T) {
	system := scenarios.System()
	p, err := system.Parse([]byte(quoted(t, "docs/simulator.md", "(?m)^(plan 1 [^`]*)")[0]))
	if err != nil {
		t.Fatal(err)
	}
	for _, strike := range simtest.Run(t, system, p).Planned {
		if len(strike.Victims) == 0 {
			t.Errorf("no effect: %v", strike)
		}
	}
}

func TestCommandLinesInTheManualAndJobsParse(t *testing.T) {
	variable := regexp.MustCompile(`\$\{?[A-Z_]+\}?`)
	for _, path := range []string{"README.md", "docs/simulator.md", "deploy/explore/kubernetes.yaml", "deploy/explore/github-actions.yml"} {
		for _, line := range quoted(t, path, "seqsim ([a-z]+ --[^`#\r\n]*)") {
			args := strings.Fields(variable.ReplaceAllString(strings.ReplaceAll(line, `"`, ""), "1"))
			cmd, flags, err := simcmd.New("seqsim", scenarios.System()).Find(args)
			if err == nil {
				err = cmd.ParseFlags(flags)
			}
			if err != nil {
				t.Errorf("%s: %s: %v", path, line, err)
			}
		}
	}
}

func TestProbesAreNamedAsTheManualSays(t *testing.T) {
	style := regexp.MustCompile(`^[a-z]+\.[a-z]+(-[a-z]+)*$`)
	for _, probe := range scenarios.System().Probes {
		if !style.MatchString(probe.Name()) {
			t.Errorf("the probe %q is not named like node.snapshot-taken", probe.Name())
		}
	}
}
