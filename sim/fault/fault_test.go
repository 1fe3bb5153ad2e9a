package fault

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func generator(seed uint64) Generator {
	return Generator{
		Aim:   Aim{Groups: []string{"node"}, Roles: []string{"leader"}, Zones: true, Paths: []string{"wal/*"}, Probes: []string{`a "rare" #1`}, Midway: []string{"midway"}},
		Kinds: Kinds(), Rand: rand.New(rand.NewPCG(seed, 0)),
	}
}

func TestGeneratedFaultsPrintAndParse(t *testing.T) {
	seen := map[Kind]bool{}
	for seed := range uint64(200) {
		for _, f := range generator(seed).Swarm(30 * time.Second) {
			seen[f.Kind] = true
			if got, err := Parse(f.String()); err != nil || got != f {
				t.Fatalf("%v came back as %v: %v", f, got, err)
			}
		}
	}
	if len(seen) != len(Kinds()) {
		t.Errorf("only %d of %d kinds were drawn", len(seen), len(Kinds()))
	}
}

func TestRegularUsesEveryKindInTurn(t *testing.T) {
	g := generator(1)
	g.Kinds = []Kind{Kill, Pause, Partition}
	faults := g.Regular(10*time.Second, 30*time.Second)
	kinds := map[Kind]bool{}
	for i, f := range faults {
		kinds[f.Kind] = true
		if f.At+f.For > time.Duration(i+1)*10*time.Second {
			t.Errorf("%v outlasts its interval", f)
		}
	}
	if len(faults) != 3 || len(kinds) != 3 {
		t.Errorf("got %v", faults)
	}
}

func TestParseNamesTheCause(t *testing.T) {
	for line, want := range map[string]string{
		"1s kill":                     "needs a time, a kind and a target",
		"1s kill for=1s":              "needs a time, a kind and a target",
		"soon kill a":                 `"soon" is not a time`,
		"-1s kill a":                  "negative",
		"1s kil a":                    `unknown fault "kil"`,
		"1s kill a by=1s":             `does not take "by=1s"`,
		"1s kill a for=1s for=2s":     "twice",
		"1s kill some:node":           `the target "some:node"`,
		"1s kill trigger":             "need after=",
		"1s loss a":                   "needs percent=",
		"1s loss a percent=101":       "between 1 and 100",
		"1s delay a by=-1s":           "negative",
		"1s one-way a way=up":         "not one of",
		"1s bit-flip a path=[":        "syntax error in pattern",
		`1s kill a after="unfinished`: "not closed",
	} {
		if _, err := Parse(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestSelect(t *testing.T) {
	for list, want := range map[string][]Kind{
		"none": {}, "all": {Kill, ClockJump}, "Pause, clock": {Pause, ClockJump}, "wipe": {Wipe},
	} {
		if got, err := Select(list, []Kind{Kill, ClockJump}); err != nil || got == nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v", list, got, err)
		}
	}
	if _, err := Select("kill,", nil); err == nil {
		t.Error("an empty name was accepted")
	}
}

func members() []Member {
	all := []Member{{Name: "client", Group: "client", Up: true}}
	for i := range 5 {
		all = append(all, Member{Name: fmt.Sprint("n", i), Group: "node", Zone: fmt.Sprint("z", i/2), Term: uint64(i), Up: true})
	}
	all[1].Role, all[3].Role = "leader", "leader"
	return all
}

func TestResolve(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for target, want := range map[Target]int{
		"n1": 1, "n1,n2,n1": 2, "all": 6, "all:node": 5, "any:node": 1, "minority:node": 2, "majority:node": 3,
		"zone:z0": 2, "nobody": 0, "role:none": 0, "minority:none": 0,
	} {
		if got := target.Resolve(members(), r); len(got) != want {
			t.Errorf("%s picked %v", target, got)
		}
	}
	if got := Target("role:leader").Resolve(members(), r); got[0].Name != "n2" {
		t.Errorf("of two leaders it picked %v", got)
	}
}

func TestShapes(t *testing.T) {
	for line, want := range map[string]int{
		"0 partition n0,n1": 16, "0 partition n0,n1 others=unaffected": 12, "0 one-way n0": 5,
		"0 bridge n0": 8, "0 ring all:node": 10, "0 cut-link n0": 2, "0 clog n0,n1": 18,
	} {
		f, err := Parse(line)
		r := rand.New(rand.NewPCG(1, 0))
		links := f.Links(f.Target.Resolve(members(), r), members(), r)
		if err != nil || len(links) != want {
			t.Errorf("%s affects %v: %v", line, links, err)
		}
		if f.Kind == Bridge && slices.ContainsFunc(links, func(l Link) bool { return l.From == "n0" }) {
			t.Errorf("the bridge is cut: %v", links)
		}
	}
}

func TestAmbushesKeepToTheKindsAllowed(t *testing.T) {
	ambushes := 0
	for seed := range uint64(50) {
		g := generator(seed)
		g.Kinds = []Kind{Pause, Loss}
		for _, f := range g.Swarm(30 * time.Second) {
			if f.After != "midway" {
				continue
			}
			if ambushes++; f.Kind != Pause || f.Target != Trigger {
				t.Fatalf("got %v", f)
			}
		}
	}
	if ambushes == 0 {
		t.Error("no fault waited for the probe")
	}
}
