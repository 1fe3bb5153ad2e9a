package session

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/flat"
	"github.com/sequencer/sequencer/transport/wire"
)

// Snapshot captures the table. The function that it returns gives the encoding,
// and may run later on another goroutine.
func (t *Table) Snapshot() func() []byte {
	b := flat.AppendUint(flat.AppendUint([]byte(nil), t.now), t.lastID)
	b = flat.AppendUint(b, len(t.sessions))
	for e := t.byUse.Front(); e != nil; e = e.Next() {
		b = sessionIn(e).append(b)
	}
	b = flat.AppendUint(b, len(t.floors))
	for _, client := range slices.Sorted(maps.Keys(t.floors)) {
		b = flat.AppendUint(flat.AppendBytes(b, client), t.floors[client])
	}
	keys, signed := t.keys.uses, t.signed.uses
	return func() []byte {
		b := flat.AppendUint(slices.Clip(b), len(keys))
		for _, u := range keys {
			b = u.appendTo(append(b, u.id[:]...))
		}
		b = flat.AppendUint(b, len(signed))
		for _, u := range signed {
			b = u.appendTo(flat.AppendUint(flat.AppendBytes(b, u.id.client), u.id.number))
		}
		return b
	}
}

func (s *session) append(b []byte) []byte {
	b = flat.AppendBytes(flat.AppendUint(b, s.id), s.owner)
	b = flat.AppendUint(flat.AppendUint(flat.AppendUint(b, s.usedAt), s.next), len(s.spans))
	for _, span := range s.spans {
		b = flat.AppendUint(flat.AppendUint(b, span.First), span.Requests)
		b = flat.AppendUint(flat.AppendUint(b, span.Seq), span.Inputs)
		if b = flat.AppendBool(b, span.Refusal != nil); span.Refusal != nil {
			b = flat.AppendBytes(append(b, byte(span.Refusal.Code)), span.Refusal.Reason)
		}
	}
	return b
}

func (u use[ID]) appendTo(b []byte) []byte {
	return flat.AppendUint(flat.AppendUint(flat.AppendWord(b, u.digest), u.seq), u.at)
}

// Restore decodes a snapshot.
func Restore(b []byte) (*Table, error) {
	t, r := New(), flat.NewReader(b)
	t.now, t.lastID = record.Time(r.Uint()), wire.SessionID(r.Uint())
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		t.add(readSession(&r))
	}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		client := r.Text()
		t.floors[client] = r.Uint()
	}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		var id keyID
		copy(id[:], r.Take(len(id)))
		t.keys.add(readUse(&r, id))
	}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		t.signed.add(readUse(&r, signedID{r.Text(), r.Uint()}))
	}
	if err := r.Finish(); err != nil {
		return nil, fmt.Errorf("malformed session table: %w", err)
	}
	return t, nil
}

func readSession(r *flat.Reader) *session {
	s := &session{id: wire.SessionID(r.Uint()), owner: r.Text(), usedAt: record.Time(r.Uint()), next: r.Uint()}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		span := Span{First: r.Uint(), Requests: r.Uint(), Seq: r.Uint(), Inputs: r.Uint()}
		if r.Bool() {
			span.Refusal = &wire.Refusal{Code: wire.Code(r.Byte()), Reason: r.Text()}
		}
		s.spans = append(s.spans, span)
	}
	return s
}

func readUse[ID comparable](r *flat.Reader, id ID) use[ID] {
	return use[ID]{id, r.Word(), r.Uint(), record.Time(r.Uint())}
}
