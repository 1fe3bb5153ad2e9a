package sim

import (
	"slices"

	"github.com/sequencer/sequencer/core/env"
)

// A Message is what a process sent on a connection or as a datagram.
type Message struct {
	From, To *Process
	Service  env.Service // empty for a datagram
	// Reply is set if From accepted the connection, and To dialled it.
	Reply bool
	// Index counts the messages sent this way on the connection, from 0.
	Index int
	Data  []byte
}

type observers struct {
	trace    func(Event)
	describe func(Message) string
	pulses   []func()
	steps    []func()
	breaks   []breakpoint
	sends    hooks[func(Message)]
	boots    hooks[func(*Process)]
	exits    hooks[func(*Process, Exit)]
}

type breakpoint struct {
	step uint64
	fn   func()
}

// hooks is a list that may be changed while it is being run.
type hooks[F any] []*F

func (h *hooks[F]) add(fn F) (remove func()) {
	*h = append(slices.Clip(*h), &fn)
	return func() {
		*h = slices.DeleteFunc(slices.Clone(*h), func(other *F) bool { return other == &fn })
	}
}

// OnStep runs check after every step. Current is still the step's process.
func (w *World) OnStep(check func()) { w.observers.steps = append(w.observers.steps, check) }

// OnSend runs tap as each message leaves, inside the sender's step.
func (w *World) OnSend(tap func(Message)) (remove func()) { return w.observers.sends.add(tap) }

// OnBoot runs fn just before each start of any process.
func (w *World) OnBoot(fn func(*Process)) (remove func()) { return w.observers.boots.add(fn) }

// OnExit runs fn after each end of any process.
func (w *World) OnExit(fn func(*Process, Exit)) (remove func()) { return w.observers.exits.add(fn) }

// OnPulse runs fn every few thousand steps, to show a watchdog signs of life.
func (w *World) OnPulse(fn func()) { w.observers.pulses = append(w.observers.pulses, fn) }

// DescribeMessages sets how traces show a message. It is not called otherwise.
// By default they show its service, or a datagram that is short text as it is.
func (w *World) DescribeMessages(describe func(Message) string) { w.observers.describe = describe }

// AtStep runs fn just before the callback of the given step.
func (w *World) AtStep(step uint64, fn func()) {
	w.observers.breaks = append(w.observers.breaks, breakpoint{step, fn})
}

func (w *World) runBreaks() {
	for _, b := range w.observers.breaks {
		if b.step == w.step {
			b.fn()
		}
	}
}

func (w *World) tap(m Message) {
	for _, tap := range w.observers.sends {
		(*tap)(m)
	}
}

func (w *World) traceMessage(kind Kind, parent uint64, m Message) {
	text := string(m.Service)
	if w.observers.describe != nil {
		text = w.observers.describe(m)
	} else if kind == KindDatagram && isShortText(m.Data) {
		text = string(m.Data)
	}
	w.traceStep(Event{Kind: kind, Parent: parent, Peer: m.From.name, Text: text, Bytes: len(m.Data)})
}

func isShortText(data []byte) bool {
	return len(data) <= 80 && !slices.ContainsFunc(data, func(b byte) bool { return b < ' ' || b > '~' })
}
