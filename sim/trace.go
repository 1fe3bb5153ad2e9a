package sim

import (
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
)

// Kind says what an Event is.
type Kind string

// The kinds of step. Each step is one callback.
const (
	KindBoot     Kind = "boot"
	KindTimer    Kind = "timer"
	KindTurnEnd  Kind = "turn-end"
	KindOffload  Kind = "offload"
	KindAccept   Kind = "accept"
	KindMessage  Kind = "message"
	KindWritable Kind = "writable"
	KindClosed   Kind = "closed"
	KindDatagram Kind = "datagram"
	KindDisk     Kind = "disk"
	KindSync     Kind = "sync"
	KindCall     Kind = "call"    // Process.Do
	KindControl  Kind = "control" // World.After
)

// The kinds of note. A note tells of something within a step.
const (
	KindLog     Kind = "log"
	KindState   Kind = "state"
	KindProbe   Kind = "probe"
	KindExit    Kind = "exit"
	KindFault   Kind = "fault"
	KindHeal    Kind = "heal"
	KindOp      Kind = "op"
	KindNote    Kind = "note"
	KindFailure Kind = "failure"
	// A request or a response is a call in a component test, from Peer to Process.
	// Either may be a mock or an actor, and no process.
	KindRequest  Kind = "request"
	KindResponse Kind = "response"
)

// Kinds lists every Kind.
func Kinds() []Kind {
	return []Kind{
		KindBoot, KindTimer, KindTurnEnd, KindOffload, KindAccept, KindMessage, KindWritable, KindClosed,
		KindDatagram, KindDisk, KindSync, KindCall, KindControl,
		KindLog, KindState, KindProbe, KindExit, KindFault, KindHeal, KindOp, KindNote, KindFailure, KindRequest, KindResponse,
	}
}

// An Event is one line of a trace: a step, or a note within the step before it.
type Event struct {
	Step uint64 `json:"step"`
	Note bool   `json:"note,omitempty"`
	// Parent is the step that caused this one: it sent the message, set the
	// timer or issued the disk operation. It is 0 for notes and first causes.
	Parent  uint64        `json:"parent,omitempty"`
	At      time.Duration `json:"at_ns"`
	Kind    Kind          `json:"kind"`
	Process string        `json:"process,omitempty"` // empty for the world's own
	Peer    string        `json:"peer,omitempty"`    // the sender, or the other end
	Text    string        `json:"text,omitempty"`
	Bytes   int           `json:"bytes,omitempty"`
	State   State         `json:"state,omitzero"`  // for KindState
	Fault   int           `json:"fault,omitempty"` // pairs a KindFault with its KindHeal
	Digest  uint64        `json:"-"`               // the run's, up to this step
}

func (e Event) String() string {
	text := e.Text
	if e.Peer != "" {
		text = "from " + e.Peer + " " + text
	}
	if e.Bytes > 0 {
		text += fmt.Sprintf(" (%d B)", e.Bytes)
	}
	if e.Parent != 0 {
		text += fmt.Sprintf(" [after %d]", e.Parent)
	}
	text = strings.ReplaceAll(strings.TrimSpace(text), "\n", `\n`)
	return fmt.Sprintf("%7d %11.6fs %-10s %-8s %s", e.Step, e.At.Seconds(), e.Process, e.Kind, text)
}

// State is what a process says of itself. Faults can aim at a Role.
type State struct {
	Role   string `json:"role,omitempty"`
	Term   uint64 `json:"term,omitempty"`
	Detail string `json:"detail,omitempty"`
}

func (s State) String() string {
	if s.Term != 0 {
		s.Role += fmt.Sprintf(" term=%d", s.Term)
	}
	return strings.TrimSpace(s.Role + " " + s.Detail)
}

// Trace sends every later event to sink. Tracing does not change a run.
func (w *World) Trace(sink func(Event)) { w.observers.trace = sink }

// Tracing reports whether notes go anywhere. Ask before formatting one.
func (w *World) Tracing() bool { return w.observers.trace != nil }

// Note adds a line to the trace. The process may be nil.
func (w *World) Note(p *Process, kind Kind, text string) {
	w.Annotate(p, Event{Kind: kind, Text: text})
}

// Annotate is Note with more fields. It fills in the step, time and process.
func (w *World) Annotate(p *Process, e Event) {
	if w.Tracing() {
		e.Note = true
		w.emit(p, e)
	}
}

// Record folds an observation, such as a client's result, into the digest.
func (w *World) Record(data []byte) { w.digest = mix(w.digest, xxhash.Sum64(data)) }

func (w *World) traceStep(e Event) { w.emit(w.current, e) }

func (w *World) emit(p *Process, e Event) {
	e.Step, e.At, e.Digest = w.step, w.now, w.Digest()
	if p != nil {
		e.Process = p.name
	}
	w.observers.trace(e)
}

func (w *World) traceState() {
	if p := w.current; p != nil && p.Up() {
		if state := p.State(); state != p.run.traced {
			p.run.traced = state
			w.Annotate(p, Event{Kind: KindState, Text: state.String(), State: state})
		}
	}
}

// logNotes turns the lines of a process's log into notes.
type logNotes struct{ proc *Process }

func (l logNotes) Write(line []byte) (int, error) {
	l.proc.world.Note(l.proc, KindLog, strings.TrimSpace(string(line)))
	return len(line), nil
}

func newLogger(p *Process) *slog.Logger {
	if !p.world.Tracing() {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewTextHandler(logNotes{p}, &slog.HandlerOptions{
		Level: slog.LevelDebug,
		ReplaceAttr: func(groups []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey && len(groups) == 0 {
				return slog.Attr{}
			}
			return a
		},
	}))
}
