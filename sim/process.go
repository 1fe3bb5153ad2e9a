package sim

import (
	"fmt"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/sequencer/sequencer/core/env"
)

// A Process is a program with a name, which is also its env.Addr. It outlives
// its runs: each start calls its boot function with a new env.Env.
type Process struct {
	world *World
	id    int
	key   uint64
	boot  func(env.Env)

	name, group, zone, machine string
	identity                   env.Identity
	unsupervised               bool

	disk  *Disk
	clock clock
	luck  *stream // the simulator's choices about this process
	links []*link // outgoing, by the id of the receiver

	run        *run // the latest, or nil
	starter    starter
	boots      int
	exit       Exit
	wantsPower bool // to start when its machine is switched on
	paused     bool
	held       []*event // came due during the pause
}

// An Option places a process.
type Option func(*Process)

// InGroup sets the group by which faults can aim at a process. The default is
// its name without a trailing number, so "node1" is in the group "node".
func InGroup(group string) Option { return func(p *Process) { p.group = group } }

// InZone puts a process in a zone.
func InZone(zone string) Option { return func(p *Process) { p.zone = zone } }

// OnMachine makes a process share disk and power with the others on a machine.
// By default it is alone on a machine that has its name.
func OnMachine(machine string) Option { return func(p *Process) { p.machine = machine } }

// As sets what Conn.Caller says of a process. By default it is trusted.
func As(id env.Identity) Option { return func(p *Process) { p.identity = id } }

// Unsupervised leaves a process down after it has stopped with an error.
func Unsupervised() Option { return func(p *Process) { p.unsupervised = true } }

// Add adds a process, which starts in the next steps. Names must be unique.
func (w *World) Add(name string, boot func(env.Env), options ...Option) *Process {
	if name == "" || w.byName[name] != nil {
		panic(fmt.Sprintf("sim: the process name %q is empty or taken", name))
	}
	p := &Process{
		world: w, id: len(w.procs), key: xxhash.Sum64String(name), boot: boot,
		name: name, group: strings.TrimRight(name, "0123456789-"), machine: name,
		identity: env.Identity{Trusted: true}, clock: clock{rate: 1},
	}
	for _, option := range options {
		option(p)
	}
	p.luck = w.newStream(mix(p.key, 1))
	p.disk = w.Disk(p.machine)
	p.disk.procs = append(p.disk.procs, p)
	p.starter = starter{event{action: &p.starter}, p}
	w.procs = append(w.procs, p)
	w.byName[name] = p
	p.Start()
	return p
}

// Process returns the process with that name, or nil.
func (w *World) Process(name string) *Process { return w.byName[name] }

// Processes returns every process, oldest first. Do not change the slice.
func (w *World) Processes() []*Process { return w.procs }

// Name returns the process's name, or "world" for nil.
func (p *Process) Name() string {
	if p == nil {
		return "world"
	}
	return p.name
}

// Addr is where the others reach the process.
func (p *Process) Addr() env.Addr { return env.Addr(p.name) }

// Group returns the process's group.
func (p *Process) Group() string { return p.group }

// Zone returns the process's zone, which may be empty.
func (p *Process) Zone() string { return p.zone }

// Disk returns the disk of the process's machine.
func (p *Process) Disk() *Disk { return p.disk }

// Up reports whether the process has started and not ended. It may be paused.
func (p *Process) Up() bool { return p.run != nil && !p.run.dead }

// Paused reports whether the process is paused.
func (p *Process) Paused() bool { return p.paused }

// Boots counts the process's starts.
func (p *Process) Boots() int { return p.boots }

// LastExit says how the process last ended. It is zero before that.
func (p *Process) LastExit() Exit { return p.exit }

// Describe sets how this run of the process describes itself, so call it from
// the boot function. Describe must change nothing: it is called when a fault
// looks for a role, and after each of the process's steps when tracing.
func (p *Process) Describe(describe func() State) { p.run.describe = describe }

// State returns the process's description of itself, or zero if it is down.
func (p *Process) State() State {
	if !p.Up() || p.run.describe == nil {
		return State{}
	}
	return p.run.describe()
}

// Do runs fn as a step of the process, unless it is down by then.
func (p *Process) Do(fn func(env.Env)) {
	w := p.world
	do := func() {
		if r := p.run; p.Up() {
			w.call(r, KindCall, 0, nil, func() { fn(r) })
		}
	}
	if p.Up() {
		do()
	} else {
		w.After(0, do) // it may be about to start
	}
}

// Cause says why a process ended.
type Cause string

// The causes of an Exit.
const (
	Stopped   Cause = "stopped" // by Env.Stop
	Killed    Cause = "killed"
	PowerLost Cause = "lost power"
)

// An Exit is the end of one run of a process.
type Exit struct {
	Cause Cause
	Err   error // what it gave to Env.Stop
}

func (e Exit) String() string {
	if e.Err != nil {
		return fmt.Sprintf("%s: %v", e.Cause, e.Err)
	}
	return string(e.Cause)
}

// Start starts the process in the next steps, unless it is up. If its machine
// is off, that comes on, with the other processes that the power loss ended.
func (p *Process) Start() {
	p.disk.PowerOn()
	if !p.Up() {
		p.world.schedule(&p.starter.event, 0)
	}
}

// Kill ends the process at once, until Start. Its writes stay in the page cache,
// and its peers are told. If the process is in the middle of a step, the rest
// of that step has no effect on network or disk.
func (p *Process) Kill() {
	p.wantsPower = false
	p.end(Exit{Cause: Killed})
}

// Restart is Kill and then Start.
func (p *Process) Restart() {
	p.Kill()
	p.Start()
}

// PowerOff cuts the power of the process's machine, until Start.
func (p *Process) PowerOff() { p.disk.PowerOff() }

// Pause holds back the process's steps until Resume, while its clock runs on.
func (p *Process) Pause() { p.paused = p.Up() }

// Resume ends a pause. What came due meanwhile runs in some order.
func (p *Process) Resume() {
	const spread = 50 * time.Microsecond
	w := p.world
	timers := p.luck.upTo(2 * spread) // timers keep their order
	for _, e := range p.held {
		if !e.due.isSet() || e.queued.isSet() {
			continue
		}
		delay := p.luck.upTo(spread)
		switch held := e.action.(type) {
		case *timer:
			delay = timers
		case *conn:
			if held.owner == nil { // its handshake is still to come, so old news goes first
				delay += held.link.latency
			}
		}
		w.queue.arm(e, w.in(delay))
	}
	p.paused, p.held = false, nil
}

func (p *Process) end(exit Exit) {
	p.starter.disarm()
	if !p.Up() {
		return
	}
	w, r := p.world, p.run
	r.dead, p.exit = true, exit
	p.Resume()
	r.abandonConns(exit)
	r.abandonRequests(exit)
	w.digest = mix(w.digest, p.key)
	if w.Tracing() {
		w.Note(p, KindExit, exit.String())
	}
	if exit.Err != nil && !p.unsupervised {
		w.schedule(&p.starter.event, p.luck.around(w.Config.RestartDelay))
	}
	for _, fn := range w.observers.exits {
		(*fn)(p, exit)
	}
}

func (w *World) finishStops() {
	for i := 0; i < len(w.stopping); i++ {
		if r := w.stopping[i]; !r.dead {
			r.proc.end(Exit{Cause: Stopped, Err: r.stopErr})
		}
	}
	w.stopping = w.stopping[:0]
}

// A starter is the event that boots a process.
type starter struct {
	event
	target *Process
}

func (s *starter) fire() {
	p := s.target
	w := p.world
	w.beginStep(p, KindBoot, 0)
	if w.Tracing() {
		w.traceStep(Event{Kind: KindBoot, Parent: s.parent})
	}
	p.boots++
	r := newRun(p)
	p.run = r
	for _, fn := range w.observers.boots {
		(*fn)(p)
	}
	p.boot(r)
}

func (s *starter) pending() string { return "start of " + s.target.name }
