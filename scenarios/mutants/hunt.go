package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/sequencer/sequencer/sim/explore"
)

// A hunt builds seqsim with each mutant, and lets it search.
type hunt struct {
	root, scratch string
	clean         string // seqsim without a mutant
	runs, seeds   int
	shrink        bool
}

// A search is an exploration from one starting seed, up to the first failure.
type search struct {
	invariant string // empty if it found nothing
	runs      int
	cpu       float64
	shrunk    *shrunk
}

type shrunk struct {
	After struct{ Faults, Ops int }
	cpu   float64
}

// seedSpacing keeps the searches from sharing runs.
const seedSpacing = 1_000_000

func (h *hunt) build(ctx context.Context, binary string, flags ...string) error {
	args := append([]string{"build", "-C", h.root, "-buildvcs=false", "-ldflags=-s -w", "-o", binary}, flags...)
	if output, err := exec.CommandContext(ctx, "go", append(args, "./cmd/seqsim")...).CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}
	return nil
}

// seqsim runs a command on one core, decodes its JSON, and returns its CPU-seconds.
func seqsim(ctx context.Context, binary string, result any, args ...string) (float64, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, binary, append(args, "--json")...)
	cmd.Dir, cmd.Env, cmd.Stderr = filepath.Dir(binary), append(os.Environ(), "GOMAXPROCS=1"), &stderr
	output, exit := cmd.Output() // it exits with 1 for a failure
	if err := json.Unmarshal(output, result); err != nil {
		return 0, fmt.Errorf("seqsim %s gave no result: %w\n%s", args[0], cmp.Or(exit, err), &stderr)
	}
	return (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), nil
}

func (h *hunt) judge(ctx context.Context, m mutant) (verdict, error) {
	v, dir := verdict{name: m.name}, filepath.Join(h.scratch, "with-"+m.name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return v, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "seqsim")
	overlay, err := m.writeOverlay(h.root, dir)
	if err == nil {
		err = h.build(ctx, binary, "-overlay", overlay)
	}
	for i := 0; i < h.seeds && err == nil; i++ {
		var s search
		s, err = h.search(ctx, binary, uint64(1+i*seedSpacing), h.shrink && i == 0)
		v.searches = append(v.searches, s)
	}
	return v, err
}

// search passes over any run that fails without the mutant too.
func (h *hunt) search(ctx context.Context, binary string, seed uint64, shrink bool) (s search, err error) {
	for s.runs < h.runs && s.invariant == "" {
		var summary explore.Summary
		args := []string{"explore", "--fail-fast", "--no-shrink", "--seed", strconv.FormatUint(seed+uint64(s.runs), 10), "--runs", strconv.Itoa(h.runs - s.runs)}
		if _, err = seqsim(ctx, binary, &summary, args...); err != nil {
			return s, err
		}
		if s.runs, s.cpu = s.runs+summary.Runs, s.cpu+summary.CPUSeconds; len(summary.Failures) == 0 {
			break
		}
		failure := summary.Failures[0]
		plan := filepath.Join(filepath.Dir(binary), "found.plan")
		if err = os.WriteFile(plan, []byte(failure.PlanText), 0o600); err != nil {
			return s, err
		}
		if exec.CommandContext(ctx, h.clean, "run", "--plan", plan).Run() != nil {
			fmt.Fprintf(os.Stderr, "Seed %d fails without a mutant too, and does not count.\n", failure.Seed)
			continue
		}
		if s.invariant = failure.Invariant; shrink {
			s.shrunk = new(shrunk)
			s.shrunk.cpu, err = seqsim(ctx, binary, s.shrunk, "shrink", "--plan", plan)
		}
	}
	return s, err
}
