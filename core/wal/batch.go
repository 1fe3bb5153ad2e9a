package wal

import (
	"fmt"

	"github.com/sequencer/sequencer/internal/flat"
)

// A batch is the atomic change between two syncs. It repeats the state and the
// base, so that old segments are needed only for their entries.
type batch struct {
	state   State
	base    Mark
	from    uint64  // entries at and after this index are dropped
	entries []Entry // and these take their place
}

// last is the index of the log's last entry after the batch.
func (b *batch) last() uint64 { return b.from + uint64(len(b.entries)) - 1 }

// replace puts entries at from and after. A gap drops all that was before it.
func (b *batch) replace(from uint64, entries []Entry) {
	keep := from - b.from
	if from < b.from || keep > uint64(len(b.entries)) {
		b.from, keep = from, 0
	}
	clear(b.entries[keep:])
	b.entries = append(b.entries[:keep], entries...)
}

// encode appends the batch's bytes to parts, sharing the entries' data.
func (b *batch) encode(parts [][]byte) (_ [][]byte, size int) {
	fields := make([]byte, 0, 32+8*len(b.entries))
	for _, v := range [...]uint64{b.state.Term, b.state.Vote, b.state.Commit, b.base.Index, b.base.Term, b.from} {
		fields = flat.AppendUint(fields, v)
	}
	for _, e := range b.entries {
		fields = flat.AppendUint(append(flat.AppendUint(fields, e.Term), e.Type), len(e.Data))
		if len(e.Data) > 0 {
			parts, size = append(parts, fields, e.Data), size+len(fields)+len(e.Data)
			fields = fields[len(fields):]
		}
	}
	if len(fields) > 0 {
		parts, size = append(parts, fields), size+len(fields)
	}
	return parts, size
}

func decodeBatch(payload []byte) (batch, error) {
	in := flat.NewReader(payload)
	b := batch{
		state: State{Term: in.Uint(), Vote: in.Uint(), Commit: in.Uint()},
		base:  Mark{Index: in.Uint(), Term: in.Uint()},
		from:  in.Uint(),
	}
	for in.Len() > 0 {
		b.entries = append(b.entries, Entry{Index: b.last() + 1, Term: in.Uint(), Type: in.Byte(), Data: in.Bytes()})
	}
	if err := in.Err(); err != nil {
		return batch{}, fmt.Errorf("%w: malformed batch: %w", ErrDamaged, err)
	}
	return b, nil
}

// terms has the first entry of each term in the log, starting with its base.
type terms []Mark

func (t terms) replace(from uint64, entries []Entry) terms {
	for len(t) > 1 && t[len(t)-1].Index >= from {
		t = t[:len(t)-1]
	}
	for _, e := range entries {
		if e.Term != t[len(t)-1].Term {
			t = append(t, Mark{Index: e.Index, Term: e.Term})
		}
	}
	return t
}

// startingAt makes index the base.
func (t terms) startingAt(index uint64) terms {
	for len(t) > 1 && t[1].Index <= index {
		t = t[1:]
	}
	t[0].Index = index
	return t
}
