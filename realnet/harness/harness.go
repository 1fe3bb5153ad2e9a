// Package harness runs real processes on loopback, for tests, live fault runs and
// benchmarks. A [Group] starts any programs, gives each a log, and leaves none
// behind. A [Cluster] is a Group of seqnode processes.
//
// It needs no privileges. It imports the SDK to ask nodes for their status and
// core to read their journals, and otherwise knows seqnode by its command line.
package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"sync"
	"time"
)

// The project's commands, for Build.
const (
	Seqnode = "github.com/sequencer/sequencer/cmd/seqnode"
	Seqctl  = "github.com/sequencer/sequencer/cmd/seqctl"
)

// Build compiles a main package into dir, and returns the program's path.
func Build(ctx context.Context, dir, pkg string) (string, error) {
	program, err := filepath.Abs(filepath.Join(dir, path.Base(pkg)))
	if err != nil {
		return "", err
	}
	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	if output, err := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", program, pkg).CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build %s: %w\n%s", pkg, err, output)
	}
	return program, nil
}

// A Group owns processes and ports until Close. It is safe for concurrent use.
type Group struct {
	dir string

	mu           sync.Mutex
	closed       bool
	processes    []*Process
	reservations []io.Closer
}

// NewGroup returns a Group whose logs go into dir, which it makes if need be.
func NewGroup(dir string) (*Group, error) { return &Group{dir: dir}, os.MkdirAll(dir, 0o755) }

// Dir is the directory of the logs.
func (g *Group) Dir() string { return g.dir }

// Processes returns every process, running or not, oldest first.
func (g *Group) Processes() []*Process {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.processes[:len(g.processes):len(g.processes)]
}

// FreeAddr returns a loopback address that stays free while its process is down.
// The port is below those that outgoing connections take, and the Group holds its
// UDP twin, which tells every other Group to keep off.
func (g *Group) FreeAddr() (string, error) {
	const lowest, count, attempts = 12000, 20000, 200
	var failure error
	for range attempts {
		addr := fmt.Sprintf("127.0.0.1:%d", lowest+rand.IntN(count))
		twin, err := net.ListenPacket("udp", addr)
		if failure = err; err != nil {
			continue
		}
		listener, err := net.Listen("tcp", addr)
		if failure = err; err != nil {
			twin.Close()
			continue
		}
		g.mu.Lock()
		g.reservations = append(g.reservations, twin)
		g.mu.Unlock()
		return addr, listener.Close()
	}
	return "", fmt.Errorf("no free port: %w", failure)
}

// Start runs a program, with its output appended to NAME.log.
func (g *Group) Start(name, program string, args ...string) (*Process, error) {
	p := &Process{Name: name, Args: args, LogPath: filepath.Join(g.dir, name+".log"), program: program}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, errClosed
	}
	g.processes = append(g.processes, p)
	return p, p.Start()
}

var errClosed = errors.New("the group of processes is closed")

// Close kills every process for good and waits for it. Files stay.
func (g *Group) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
	for _, p := range g.processes {
		p.retire()
	}
	for _, r := range g.reservations {
		r.Close()
	}
}

// Poll calls try until it succeeds or ctx ends, and returns its last error.
func Poll(ctx context.Context, try func() error) error {
	const pause = 20 * time.Millisecond
	for {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		case <-time.After(pause):
		}
	}
}
