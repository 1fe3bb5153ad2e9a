package plan_test

import (
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/sequencer/sequencer/sim/internal/toy"
	"github.com/sequencer/sequencer/sim/trial"
)

const sample = `plan 1 toy
seed 7
duration 5s
workload fast
set nodes 2
buggify "ignore a request" 5%

op    1s client1 raise 3 -4 text="a # \"b\"\n"
fault 1.5s kill server after=recovered lag=500us for=2s
`

func TestGeneratedPlansPrintAndParse(t *testing.T) {
	system := toy.System(false)
	for seed := range uint64(100) {
		want := system.Generate(seed, trial.Shape{})
		got, err := system.Parse([]byte(want.String()))
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want.String(), got.String()); diff != "" || system.Execute(got).Digest != system.Execute(want).Digest {
			t.Fatalf("seed %d runs differently from its file\n%s", seed, diff)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(sample)) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	for name, text := range map[string]string{
		"clean":    sample,
		"CRLF":     strings.ReplaceAll(sample, "\n", "\r\n"),
		"BOM":      "\ufeff" + sample,
		"UTF-16":   wide,
		"comments": "# why\n\n" + strings.ReplaceAll(sample, "\n", "\t # \"so\n  "),
		"case":     strings.NewReplacer("plan 1 toy", "PLAN 1 Toy", "fast", "FAST", "kill", "Kill", "for=2s", "FOR=2S", "nodes", "Nodes").Replace(sample),
		"seconds":  strings.ReplaceAll(sample, " 2s", " 2"),
	} {
		if p, err := toy.System(false).Parse([]byte(text)); err != nil || p.String() != sample {
			t.Errorf("%s: %v\n%v", name, err, p)
		}
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "a line is missing: plan",
		"plan 1 toy":                           "a line is missing: duration",
		"seed 1":                               "line 1: a plan begins with",
		"plan 2 toy":                           "line 1: the plan has version 2",
		"plan 1 other":                         `line 1: unknown system "other"`,
		sample + "sede 1":                      `line 10: unknown keyword "sede"`,
		sample + "seed 1":                      `line 10: "seed" is given twice`,
		sample + "set nodes":                   "line 10: expected: set KNOB NUMBER",
		sample + "set node 1":                  `line 10: unknown knob "node"`,
		"plan 1 toy\nset nodes 9":              "line 2: nodes must be between 1 and 3",
		sample + "buggify recovered 1%":        "line 10: unknown Buggify site",
		sample + "op 1s client1 raise x":       `line 10: "x" is not a whole number`,
		sample + "op 6s client1 raise":         "line 10: 6s is after the plan's duration",
		sample + "fault 1s kill a after=never": `line 10: unknown probe "never"`,
	} {
		if _, err := toy.System(false).Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	system := toy.System(false)
	f.Fuzz(func(t *testing.T, text []byte) {
		p, err := system.Parse(text)
		if err != nil {
			return
		}
		if again, err := system.Parse([]byte(p.String())); err != nil || again.String() != p.String() {
			t.Errorf("%v\ncame back as\n%v\n%v", p, again, err)
		}
	})
}
