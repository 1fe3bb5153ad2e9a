// Package snapshot encodes a node's state as one checksummed image, and keeps
// the latest image on disk. The same bytes go to peers and into backups. Of the
// public packages it imports core/env and core/record.
package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/flat"
	"github.com/sequencer/sequencer/internal/format"
)

// ErrDamaged says that an image is not what Encode returned.
var ErrDamaged = errors.New("snapshot is damaged")

var imageFormat = format.Format{Name: "snapshot", Magic: "SQSN", Version: 1}

// The pieces of an image double in size between these bounds.
const (
	minPiece = 512
	maxPiece = 1 << 20
)

// Meta says which state a snapshot holds.
type Meta struct {
	Index, Term uint64          // the last log entry applied
	Journal     record.Position // the last record applied
	Members     []byte          // the membership, as the node encodes it
}

// Image is the bytes of a snapshot, cut anywhere.
type Image [][]byte

// Size is the number of bytes.
func (im Image) Size() (size int64) {
	for _, p := range im {
		size += int64(len(p))
	}
	return size
}

// Contents is a decoded image, whose bytes it shares.
type Contents struct {
	Meta              Meta
	Sessions, Machine io.Reader
}

// Encode builds an image from what the two functions write. It is pure.
func Encode(m Meta, sessions, machine func(io.Writer) error) (Image, error) {
	var body pieceWriter
	if err := sessions(&body); err != nil {
		return nil, fmt.Errorf("snapshot of client sessions: %w", err)
	}
	sessionBytes := body.pieces.Size()
	if err := machine(&body); err != nil {
		return nil, fmt.Errorf("snapshot of the state machine: %w", err)
	}
	header := make([]byte, 0, 64+len(m.Members))
	for _, v := range [...]uint64{
		m.Index, m.Term, m.Journal.Seq, m.Journal.Hash,
		uint64(sessionBytes), uint64(body.pieces.Size()), uint64(body.pieces.checksum()),
	} {
		header = flat.AppendWord(header, v)
	}
	return append(Image{imageFormat.Wrap(append(header, m.Members...))}, body.pieces...), nil
}

// Decode checks a whole image, and then opens it. It is pure. The error is
// ErrDamaged, or the refusal of a newer version.
func Decode(im Image) (Contents, error) {
	start, _ := im.cut(format.Overhead)
	head, body := im.cut(format.Size(bytes.Join(start, nil)))
	header, err := imageFormat.Unwrap(bytes.Join(head, nil), ErrDamaged)
	if err != nil {
		return Contents{}, err
	}
	in := flat.NewReader(header)
	m := Meta{Index: in.Word(), Term: in.Word(), Journal: record.Position{Seq: in.Word(), Hash: in.Word()}}
	sessionBytes, bodyBytes, sum := in.Word(), in.Word(), in.Word()
	m.Members = in.Rest()
	switch {
	case in.Err() != nil || sessionBytes > bodyBytes:
		return Contents{}, fmt.Errorf("%w: its header is malformed", ErrDamaged)
	case bodyBytes != uint64(body.Size()):
		return Contents{}, fmt.Errorf("%w: it has %d bytes of state, not %d", ErrDamaged, body.Size(), bodyBytes)
	case sum != uint64(body.checksum()):
		return Contents{}, fmt.Errorf("%w: its state fails its checksum", ErrDamaged)
	}
	sessions, machine := body.cut(int64(sessionBytes))
	return Contents{Meta: m, Sessions: &pieceReader{sessions}, Machine: &pieceReader{machine}}, nil
}

// cut splits the image after n bytes, or at its end. It leaves im as it is.
func (im Image) cut(n int64) (before, after Image) {
	for _, p := range im {
		k := min(n, int64(len(p)))
		n -= k
		if k > 0 {
			before = append(before, p[:k])
		}
		if k < int64(len(p)) {
			after = append(after, p[k:])
		}
	}
	return before, after
}

func (im Image) checksum() (sum uint32) {
	for _, p := range im {
		sum = format.Checksum(sum, p)
	}
	return sum
}

// pieceWriter collects bytes without ever moving them.
type pieceWriter struct{ pieces Image }

func (w *pieceWriter) Write(b []byte) (int, error) {
	if w.pieces == nil {
		w.pieces = Image{make([]byte, 0, minPiece)}
	}
	for rest := b; len(rest) > 0; {
		last := &w.pieces[len(w.pieces)-1]
		n := min(len(rest), cap(*last)-len(*last))
		*last, rest = append(*last, rest[:n]...), rest[n:]
		if len(rest) > 0 {
			w.pieces = append(w.pieces, make([]byte, 0, min(2*cap(*last), maxPiece)))
		}
	}
	return len(b), nil
}

// pieceReader reads pieces that are not empty.
type pieceReader struct{ pieces Image }

func (r *pieceReader) Read(b []byte) (int, error) {
	if len(r.pieces) == 0 {
		return 0, io.EOF
	}
	n := copy(b, r.pieces[0])
	if r.pieces[0] = r.pieces[0][n:]; len(r.pieces[0]) == 0 {
		r.pieces = r.pieces[1:]
	}
	return n, nil
}
