package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// finished is what a command printed, and the time that it took.
type finished struct {
	stdout    []byte
	wall, cpu time.Duration
}

// output runs a command to its end. A failure quotes its stderr.
func output(ctx context.Context, program string, args ...string) (finished, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = &stderr
	began := time.Now()
	stdout, err := cmd.Output()
	if err != nil {
		return finished{}, fmt.Errorf("%s %.200s: %w\n%s", filepath.Base(program), strings.Join(args, " "), err, tail(stderr.Bytes()))
	}
	return finished{stdout, time.Since(began), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}, nil
}

// outputJSON is output for a command that prints one JSON value.
func outputJSON(ctx context.Context, value any, program string, args ...string) (finished, error) {
	f, err := output(ctx, program, args...)
	if err != nil {
		return f, err
	}
	return f, json.Unmarshal(f.stdout, value)
}

func tail(log []byte) []byte { return log[max(0, len(log)-2000):] }
