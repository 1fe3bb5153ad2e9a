package wire

import (
	"time"

	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/flat"
)

// MaxWait bounds how long a server holds a Read or a WatchMembers.
const MaxWait = 30 * time.Second

// Read asks for records. History and live records come the same way: the reader
// keeps the cursor and asks again, so a slow one costs the server nothing. If
// From has been trimmed, the answer is a Refusal with CodeTrimmed.
type Read struct {
	ID       uint64
	From     uint64 // zero for the oldest record that is kept
	MaxBytes uint64 // one record is sent even if it is larger
	// Wait is how long to hold the call while there is no record at From.
	Wait time.Duration
}

func (*Read) kind() kind { return kindRead }

func (m *Read) append(b []byte) []byte {
	b = flat.AppendUint(flat.AppendUint(b, m.ID), m.From)
	return flat.AppendUint(flat.AppendUint(b, m.MaxBytes), m.Wait)
}

func (m *Read) read(r *flat.Reader) { *m = Read{r.Uint(), r.Uint(), r.Uint(), time.Duration(r.Uint())} }

// Records answers Read. Without frames it is a progress mark.
type Records struct {
	ID    uint64
	First uint64 // the oldest seq that the server keeps
	Last  uint64 // the newest seq that it has
	// Stale says that the server is out of touch with the cluster, or far behind
	// it. What it sends is right, but another server may have more.
	Stale  bool
	Frames record.Frames // not verified by Decode
}

func (*Records) kind() kind  { return kindRecords }
func (m *Records) bulk() int { return len(m.Frames) }

func (m *Records) append(b []byte) []byte {
	b = flat.AppendUint(flat.AppendUint(flat.AppendUint(b, m.ID), m.First), m.Last)
	return append(flat.AppendBool(b, m.Stale), m.Frames...)
}

func (m *Records) read(r *flat.Reader) {
	*m = Records{r.Uint(), r.Uint(), r.Uint(), r.Bool(), r.Rest()}
}

// ReadSnapshot asks a node for part of a snapshot file. With Offset zero it
// gets the newest snapshot, which then stays readable on that connection, even
// after the node has taken another.
type ReadSnapshot struct {
	ID     uint64
	Offset uint64
}

func (*ReadSnapshot) kind() kind { return kindReadSnapshot }

func (m *ReadSnapshot) append(b []byte) []byte {
	return flat.AppendUint(flat.AppendUint(b, m.ID), m.Offset)
}

func (m *ReadSnapshot) read(r *flat.Reader) { *m = ReadSnapshot{r.Uint(), r.Uint()} }

// SnapshotChunk answers ReadSnapshot.
type SnapshotChunk struct {
	ID   uint64
	Size uint64 // of the whole file
	Data []byte
}

func (*SnapshotChunk) kind() kind  { return kindSnapshotChunk }
func (m *SnapshotChunk) bulk() int { return len(m.Data) }

func (m *SnapshotChunk) append(b []byte) []byte {
	return append(flat.AppendUint(flat.AppendUint(b, m.ID), m.Size), m.Data...)
}

func (m *SnapshotChunk) read(r *flat.Reader) { *m = SnapshotChunk{r.Uint(), r.Uint(), r.Rest()} }
