package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
)

// A Process is a command line that can be run again and again. Its methods are
// safe for concurrent use, and signal only the child that it started.
type Process struct {
	Name    string
	Args    []string // may be changed before a Start
	LogPath string
	program string

	mu      sync.Mutex
	current *run
	retired bool
}

// run is one life of a Process.
type run struct {
	child  *os.Process
	exited chan struct{}
	err    error
}

func (r *run) alive() bool {
	select {
	case <-r.exited:
		return false
	default:
		return true
	}
}

// Start runs the program, unless it is running.
func (p *Process) Start() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.retired {
		return errClosed
	}
	if p.current != nil && p.current.alive() {
		return nil
	}
	r, started := &run{exited: make(chan struct{})}, make(chan struct{})
	p.current = r
	go func() {
		// The child's death signal is tied to the thread that started it.
		runtime.LockOSThread()
		defer close(r.exited)
		cmd, err := p.spawn()
		if r.err = err; err == nil {
			r.child = cmd.Process
			close(started)
			r.err = cmd.Wait()
		}
	}()
	select {
	case <-started:
	case <-r.exited:
	}
	if r.child == nil {
		return fmt.Errorf("start %s: %w", p.Name, r.err)
	}
	return nil
}

func (p *Process) spawn() (*exec.Cmd, error) {
	log, err := os.OpenFile(p.LogPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(p.program, p.Args...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, dieWithParent()
	return cmd, cmd.Start()
}

func (p *Process) latest() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

// Running reports whether the process has not exited. It may be paused.
func (p *Process) Running() bool { return p.latest().alive() }

// Pid is the id of the latest run, or zero if it never started.
func (p *Process) Pid() int {
	if child := p.latest().child; child != nil {
		return child.Pid
	}
	return 0
}

// Log is everything that the process has printed, in all its runs.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.LogPath)
	if err != nil {
		return err.Error()
	}
	return string(log)
}

func (p *Process) logTail() string {
	const shown = 3000
	log := p.Log()
	return log[max(0, len(log)-shown):]
}

func (p *Process) signal(s os.Signal) error {
	if s == nil {
		return errors.ErrUnsupported
	}
	if r := p.latest(); r.alive() {
		if err := r.child.Signal(s); !errors.Is(err, os.ErrProcessDone) {
			return err
		}
	}
	return nil
}

// Pause sends SIGSTOP.
func (p *Process) Pause() error { return p.signal(stopSignal) }

// Resume sends SIGCONT.
func (p *Process) Resume() error { return p.signal(continueSignal) }

// Kill sends SIGKILL, and waits for the exit.
func (p *Process) Kill() {
	if r := p.latest(); r.alive() {
		_ = r.child.Kill() // it fails only if the child has just exited
		<-r.exited
	}
}

// Terminate sends SIGTERM, and then is like Wait.
func (p *Process) Terminate(ctx context.Context) error {
	if err := p.signal(syscall.SIGTERM); err != nil {
		return err
	}
	return p.Wait(ctx)
}

// Wait waits for the latest run to exit. Unless its code was 0, the error wraps
// an *exec.ExitError.
func (p *Process) Wait(ctx context.Context) error {
	r := p.latest()
	select {
	case <-ctx.Done():
		return fmt.Errorf("%s is still running: %w", p.Name, context.Cause(ctx))
	case <-r.exited:
	}
	if r.err != nil {
		return fmt.Errorf("%s: %w", p.Name, r.err)
	}
	return nil
}

func (p *Process) retire() {
	p.mu.Lock()
	p.retired = true
	p.mu.Unlock()
	p.Kill()
}
