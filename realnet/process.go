package realnet

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"sync"

	"github.com/sequencer/sequencer/core/env"
)

// ErrStopped says that a process has ended.
var ErrStopped = errors.New("the process has stopped")

// ProcessConfig describes a process. The zero value is one without a disk.
type ProcessConfig struct {
	// Name labels the process's log lines.
	Name string
	// Dir is the root of its disk. It is made if need be, and locked against
	// other processes.
	Dir string
	// ReadOnly gives a view of an existing Dir, which another process may own.
	ReadOnly bool
	// Source is a second directory, which exists and which another process may
	// own. The process sees it, read-only, as SourceDir.
	Source string
}

// SourceDir is where a process finds its ProcessConfig.Source.
const SourceDir = "source"

// A Process is a running event loop, as other goroutines see it.
type Process struct {
	mu     sync.Mutex
	posted []func()
	closed bool

	wake chan struct{}
	done chan struct{}
	err  error // the loop's until done is closed
}

// Start starts a process, and returns once main has run on its loop.
func (h *Host) Start(c ProcessConfig, main func(env.Env)) (*Process, error) {
	p := &Process{wake: make(chan struct{}, 1), done: make(chan struct{})}
	l := &loop{
		process: p,
		host:    h,
		log:     h.log,
		rand:    rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
		clock:   newClock(p.signal),
		workers: make(chan struct{}, runtime.GOMAXPROCS(0)+1), // one more, so that a long job leaves room
		conns:   map[*conn]struct{}{},
	}
	if c.Name != "" {
		l.log = l.log.With("process", c.Name)
	}
	var err error
	if l.disk, err = openDisk(p, c); err != nil {
		return nil, err
	}
	if err := h.adopt(p); err != nil {
		l.disk.close()
		return nil, err
	}
	began := make(chan struct{})
	go func() {
		main(l)
		close(began)
		l.run()
	}()
	<-began
	return p, nil
}

// Post has fn run on the loop, after those posted before it. It never blocks, so
// callers bound what they post. It reports false if the process has ended; one
// that ends meanwhile drops fn.
func (p *Process) Post(fn func()) bool {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return false
	}
	p.posted = append(p.posted, fn)
	first := len(p.posted) == 1
	p.mu.Unlock()
	if first {
		p.signal()
	}
	return true
}

// Call runs fn on the loop and waits for it. If ctx ends first, fn may yet run.
func (p *Process) Call(ctx context.Context, fn func()) error {
	ran := make(chan struct{})
	p.Post(func() {
		fn()
		close(ran)
	})
	select {
	case <-ran:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-p.done:
	}
	select {
	case <-ran: // fn itself may be what stopped the process
		return nil
	default:
		return ErrStopped
	}
}

// Stop ends the process after what has been posted so far, and waits for that.
// The process's own callbacks use Env.Stop instead.
func (p *Process) Stop() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.signal()
	<-p.done
}

// Done is closed when the process has ended and released its directory.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err is what the process gave to Env.Stop. It is nil until Done is closed.
func (p *Process) Err() error {
	select {
	case <-p.done:
		return p.err
	default:
		return nil
	}
}

func (p *Process) signal() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// take trades an empty slice for the functions posted so far.
func (p *Process) take(spare []func()) (posted []func(), closed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	posted, p.posted = p.posted, spare[:0]
	return posted, p.closed
}

// loop is a process as it sees itself: its env.Env. Only the loop's goroutine
// touches it.
type loop struct {
	*clock
	process   *Process
	host      *Host
	disk      *disk
	log       *slog.Logger
	rand      *rand.Rand
	workers   chan struct{}
	conns     map[*conn]struct{}
	datagrams *datagramSocket
	hooks     []func()
	stopped   bool
}

func (l *loop) Disk() env.Disk                   { return l.disk }
func (l *loop) Rand() *rand.Rand                 { return l.rand }
func (l *loop) Log() *slog.Logger                { return l.log }
func (l *loop) Reach(env.ProbeKind, string) bool { return false }
func (l *loop) AtTurnEnd(fn func())              { l.hooks = append(l.hooks, fn) }

func (l *loop) Offload(work, done func()) {
	go func() {
		l.workers <- struct{}{}
		work()
		<-l.workers
		l.process.Post(done)
	}()
}

func (l *loop) Stop(err error) {
	if !l.stopped {
		l.stopped, l.process.err = true, err
	}
}

func (l *loop) run() {
	var events []func()
	for closed := false; ; {
		for i := 0; i < len(l.hooks) && !l.stopped; i++ {
			l.hooks[i]()
		}
		clear(l.hooks)
		l.hooks = l.hooks[:0]
		if l.stopped || closed {
			break
		}

		l.setAlarm()
		<-l.process.wake
		events, closed = l.process.take(events)
		for i := 0; i < len(events) && !l.stopped; i++ {
			events[i]()
		}
		clear(events)
		// Timers come last, so that a stalled process hears its news before it
		// acts on the silence.
		for now := l.Now(); !l.stopped && l.fireOne(now); {
		}
	}
	l.release()
}

func (l *loop) release() {
	p := l.process
	p.mu.Lock()
	p.closed, p.posted = true, nil
	p.mu.Unlock()
	l.alarm.Stop()
	l.host.disown(p)
	for c := range l.conns {
		c.Close()
	}
	if l.datagrams != nil {
		l.datagrams.close()
	}
	l.disk.close()
	close(p.done)
}
