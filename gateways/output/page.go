package output

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
)

// A page is consecutive records. It is routed when a subscriber first needs it.
type page struct {
	first, last uint64
	bytes       int           // of its records
	growth      int           // how much more memory it takes once routed
	frames      record.Frames // nil once routed

	messages []message // in the order of the stream
	bodies   []byte
	// sorted has the indexes of messages by client, then topic, then order, so
	// that a subscriber finds its own without looking at the rest.
	sorted []int
	faults []fault
}

type message struct {
	seq           uint64
	topic, client string
	start, end    int // in page.bodies
}

// A fault is a record that could not be routed.
type fault struct {
	seq   uint64
	cause error
}

// A filter selects a subscription's messages.
type filter struct {
	topic  string
	prefix bool
	client string // empty for the public messages only
}

func (f filter) matches(topic string) bool {
	return topic == f.topic || f.prefix && strings.HasPrefix(topic, f.topic)
}

// routedBytes is the memory that the messages take.
func (p *page) routedBytes() int {
	const perMessage = 64 // a message, and its place in sorted
	size := cap(p.bodies) + cap(p.messages)*perMessage
	for i := range p.messages {
		size += len(p.messages[i].topic) + len(p.messages[i].client)
	}
	return size
}

func (p *page) route(codec machine.OutputCodec) {
	frames := p.frames
	if p.frames = nil; codec == nil {
		return
	}
	var r record.Record
	var seq uint64
	p.messages = make([]message, 0, p.last-p.first+1)
	send := func(m machine.Message) {
		start := len(p.bodies)
		p.bodies = append(p.bodies, m.Body...) // the codec may reuse its buffer
		p.messages = append(p.messages, message{seq, m.Topic, m.Client, start, len(p.bodies)})
	}
	for f := range frames.All() {
		seq = f.Seq()
		if err := routeRecord(codec, &r, f.Raw(), send); err != nil {
			p.faults = append(p.faults, fault{seq, err})
		}
	}
	p.sorted = make([]int, len(p.messages))
	for i := range p.sorted {
		p.sorted[i] = i
	}
	slices.SortFunc(p.sorted, func(i, j int) int {
		return cmp.Or(p.messages[i].compare(p.messages[j].client, p.messages[j].topic), i-j)
	})
}

// routeRecord keeps one record from ending the process through a fault in the
// codec, which a restart would only meet again.
func routeRecord(codec machine.OutputCodec, r *record.Record, raw []byte, send func(machine.Message)) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the application's output codec panicked: %v", cause)
		}
	}()
	if err = r.Decode(raw); err == nil {
		codec.Route(r, send)
	}
	return err
}

func (m *message) compare(client, topic string) int {
	if m.client != client {
		return strings.Compare(m.client, client)
	}
	return strings.Compare(m.topic, topic)
}

// addressed returns the messages that match f and are for exactly f.client, by
// topic and then in order.
func (p *page) addressed(f filter) []int {
	rest := p.sorted[sort.Search(len(p.sorted), func(i int) bool {
		return p.messages[p.sorted[i]].compare(f.client, f.topic) >= 0
	}):]
	return rest[:sort.Search(len(rest), func(i int) bool {
		m := &p.messages[rest[i]]
		return m.client != f.client || !f.matches(m.topic)
	})]
}

// narrow drops the client from f if the page has nothing for it alone, so that
// it can share the public response.
func (p *page) narrow(f filter) filter {
	if len(p.addressed(f)) == 0 {
		f.client = ""
	}
	return f
}

// selection returns the messages that pass f, in order, from the record at seq on.
// It may use buf.
func (p *page) selection(f filter, seq uint64, buf *[]int) []int {
	selected := p.addressed(filter{topic: f.topic, prefix: f.prefix})
	if f.client != "" || f.prefix {
		*buf = append((*buf)[:0], selected...)
		if f.client != "" {
			*buf = append(*buf, p.addressed(f)...)
		}
		selected = *buf
		slices.Sort(selected)
	}
	return selected[sort.Search(len(selected), func(i int) bool { return p.messages[selected[i]].seq >= seq }):]
}

// faultFrom returns the first fault at or after seq.
func (p *page) faultFrom(seq uint64) *fault {
	for i := range p.faults {
		if p.faults[i].seq >= seq {
			return &p.faults[i]
		}
	}
	return nil
}
