package sim

import (
	"github.com/cespare/xxhash/v2"

	"github.com/sequencer/sequencer/core/env"
)

type datagram struct {
	event
	link *link
	data []byte
}

// ListenDatagrams implements env.Network.
func (r *run) ListenDatagrams(receive func(from env.Addr, datagram []byte)) { r.receive = receive }

// SendDatagram implements env.Network.
func (r *run) SendDatagram(to env.Addr, data []byte) error {
	if len(data) > env.MaxDatagram {
		return env.ErrTooLarge
	}
	w := r.world
	target := w.byName[string(to)]
	if target == nil || r.dead {
		return nil
	}
	w.tap(Message{From: r.proc, To: target, Data: data})
	l := r.proc.linkTo(target)
	if l.luck.chance(l.Loss) {
		return nil
	}
	l.launch(data)
	if l.luck.chance(l.Duplicate) {
		l.launch(data)
	}
	return nil
}

func (l *link) launch(data []byte) {
	w := l.from.world
	d := w.datagrams.get()
	*d = datagram{event{proc: l.to, action: d}, l, data}
	w.schedule(&d.event, l.transit(len(data)))
}

func (d *datagram) fire() {
	w, l := d.proc.world, d.link
	switch {
	case l.Cut:
	case l.Clog:
		l.stalled = append(l.stalled, &d.event)
		return
	case l.to.Up() && l.to.run.receive != nil:
		w.beginStep(l.to, KindDatagram, xxhash.Sum64(d.data)^l.from.key)
		if w.Tracing() {
			w.traceMessage(KindDatagram, d.parent, Message{From: l.from, To: l.to, Data: d.data})
		}
		l.to.run.receive(l.from.Addr(), d.data)
	}
	w.datagrams.put(d)
}

func (d *datagram) pending() string { return "datagram from " + d.link.from.name }
