package session

import (
	"crypto/sha256"

	"github.com/cespare/xxhash/v2"

	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/flat"
	"github.com/sequencer/sequencer/transport/wire"
)

// keyID stands for a client's idempotency key. The hash is cryptographic, so that
// one client cannot aim at another's keys.
type keyID [16]byte

func keyOf(client, key string) keyID {
	var buf [128]byte
	sum := sha256.Sum256(append(flat.AppendBytes(buf[:0], client), key...))
	return keyID(sum[:])
}

type signedID struct {
	client string
	number uint64
}

// use says what a key or signed number was used for.
type use[ID comparable] struct {
	id     ID
	digest uint64
	seq    uint64
	at     record.Time
}

// window remembers uses in the order of their times. Its elements never change,
// so a snapshot can share them.
type window[ID comparable] struct {
	uses    []use[ID]
	dropped int        // how many have gone before uses[0]
	index   map[ID]int // counts the dropped ones too
}

func (w *window[ID]) add(u use[ID]) {
	if w.index == nil {
		w.index = map[ID]int{}
	}
	w.index[u.id] = w.dropped + len(w.uses)
	w.uses = append(w.uses, u)
}

func (w *window[ID]) find(id ID) (use[ID], bool) {
	if i, ok := w.index[id]; ok {
		return w.uses[i-w.dropped], true
	}
	return use[ID]{}, false
}

func (w *window[ID]) startsBefore(t record.Time) bool { return len(w.uses) > 0 && w.uses[0].at < t }

func (w *window[ID]) dropOldest() ID {
	id := w.uses[0].id
	delete(w.index, id)
	w.uses, w.dropped = w.uses[1:], w.dropped+1
	return id
}

// expireKeys also makes room among the signed numbers. That is safe at any time,
// because the floor keeps refusing them.
func (t *Table) expireKeys() {
	oldest := t.now.Add(-t.limits.KeyTTL)
	for t.keys.startsBefore(oldest) {
		t.keys.dropOldest()
	}
	for t.signed.startsBefore(oldest) || len(t.signed.uses) > t.limits.MaxKeys {
		id := t.signed.dropOldest()
		t.floors[id.client] = max(t.floors[id.client], id.number)
	}
}

// digestOf covers what a request asks for, and not how it is signed.
func digestOf(q *wire.Request) uint64 {
	digest := q.ExpectSeq
	for i := range q.Inputs {
		digest = record.Position{Hash: digest}.Next(q.Inputs[i].Payload).Hash
	}
	return digest
}

// lookUp returns the seq that the same request took earlier, or zero.
func (t *Table) lookUp(client string, q *wire.Request) (uint64, *wire.Refusal) {
	if q.Key == "" {
		return t.lookUpSigned(client, q.Inputs)
	}
	switch u, known := t.keys.find(keyOf(client, q.Key)); {
	case known && u.digest == digestOf(q):
		return u.seq, nil
	case known:
		return 0, wire.Refuse(wire.CodeKeyReused, "this idempotency key was used for another request, at seq %d", u.seq)
	}
	seq, refusal := t.lookUpSigned(client, q.Inputs)
	if seq == 0 && refusal == nil && len(t.keys.uses) >= t.limits.MaxKeys {
		refusal = wire.Refuse(wire.CodeOverloaded, "the cluster is at its limit of %d idempotency keys within %v",
			t.limits.MaxKeys, t.limits.KeyTTL)
	}
	return seq, refusal
}

// lookUpSigned takes inputs as repeated only if all of them are, in their order.
func (t *Table) lookUpSigned(client string, inputs []wire.Input) (first uint64, _ *wire.Refusal) {
	for i := range inputs {
		in := &inputs[i]
		if len(in.Signature) == 0 && first == 0 {
			continue
		}
		u, known := t.signed.find(signedID{client, in.Number})
		if known && i == 0 {
			first = u.seq
		}
		switch {
		case !known && in.Number <= t.floors[client]:
			return 0, wire.Refuse(wire.CodeKeyReused, "request number %d is too old to tell whether it was used; "+
				"the numbers of %q must be above %d", in.Number, client, t.floors[client])
		case known && (first == 0 || u.seq != first+uint64(i) || u.digest != xxhash.Sum64(in.Payload)):
			return 0, wire.Refuse(wire.CodeKeyReused, "request number %d was used for another request, at seq %d", in.Number, u.seq)
		case !known && first != 0:
			return 0, wire.Refuse(wire.CodeKeyReused, "request number %d was used for another request, at seq %d", inputs[0].Number, first)
		}
	}
	return first, nil
}

func (t *Table) remember(client string, q *wire.Request, seq uint64) {
	if q.Key != "" {
		t.keys.add(use[keyID]{keyOf(client, q.Key), digestOf(q), seq, t.now})
	}
	for i := range q.Inputs {
		if in := &q.Inputs[i]; len(in.Signature) > 0 {
			t.signed.add(use[signedID]{signedID{client, in.Number}, xxhash.Sum64(in.Payload), seq + uint64(i), t.now})
		}
	}
}
