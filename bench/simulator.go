package main

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
)

const bareRaft = "./peers/bareraft"

// exploration is the part of "seqsim explore --json" that bareraft prints too.
type exploration struct {
	Runs       float64 `json:"runs"`
	Events     float64 `json:"events"`
	OpsAcked   float64 `json:"ops_acked"`
	SimSeconds float64 `json:"sim_seconds"`
}

func (b *bench) simulator(ctx context.Context) error {
	runs, cores := fmt.Sprint(b.simRuns), fmt.Sprint(runtime.NumCPU())
	explore := []string{b.programs[seqsim], "explore", "--json", "--out", filepath.Join(b.out, "explore"), "--runs", runs, "--jobs"}
	b.table("The simulator", "Rates are per CPU-second, the collector's time included. The bare loop has three etcd/raft nodes with marshalled "+
		"messages, and no disks, clients, gateways, faults or checkers. A ratio to real time grows with idleness, so read it beside the others.",
		"Loop", "Runs", "Wall seconds", "Events", "Acknowledged operations", "Times real time", "Simulated seconds a run", "Operations a run")
	for _, loop := range []struct {
		name    string
		command []string
	}{
		{"bare etcd/raft", []string{b.programs[bareRaft], "-runs", runs}},
		{"`seqsim explore --jobs 1`", append(explore[:len(explore):len(explore)], "1")},
		{"`seqsim explore --jobs " + cores + "`", append(explore, cores)},
	} {
		var e exploration
		f, err := outputJSON(ctx, &e, loop.command[0], loop.command[1:]...)
		if err != nil {
			return err
		}
		cpu := f.cpu.Seconds()
		b.row(loop.name, count(e.Runs), figure(f.wall.Seconds()), count(e.Events/cpu), count(e.OpsAcked/cpu), count(e.SimSeconds/cpu),
			figure(e.SimSeconds/e.Runs), figure(e.OpsAcked/e.Runs))
	}
	return b.simulatorParts(ctx)
}

// simulatorParts reports the Go benchmarks of the kernel, the checkers and so on.
func (b *bench) simulatorParts(ctx context.Context) error {
	f, err := output(ctx, "go", "test", "-C", "..", "-p", "1", "-run", "^$", "-bench", ".", "-benchmem", "-benchtime", (b.duration / 4).String(), "./sim/...")
	if err != nil {
		return err
	}
	b.table("The simulator's parts", "From `go test -bench . ./sim/...`.", "Package", "Benchmark", "Result")
	pkg := ""
	for line := range strings.Lines(string(f.stdout)) {
		switch fields := strings.Fields(line); {
		case len(fields) == 2 && fields[0] == "pkg:":
			_, pkg, _ = strings.Cut(fields[1], "sequencer/")
		case len(fields) > 3 && strings.HasPrefix(fields[0], "Benchmark"):
			b.row(pkg, strings.TrimPrefix(fields[0], "Benchmark"), strings.Join(fields[2:], " "))
		}
	}
	if f, err = output(ctx, b.programs[seqsim], "report", "--seed", "1", "--out", filepath.Join(b.out, "seed-1.html")); err == nil {
		b.row("cmd/seqsim", "`seqsim report --seed 1`", figure(f.wall.Seconds()*1000)+" ms")
	}
	return err
}
