package node

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/core/session"
	"github.com/sequencer/sequencer/internal/flat"
	"github.com/sequencer/sequencer/transport/wire"
)

// A log entry is a header and any number of commands. The header has a fixed
// size, so that it can be filled in last.
const (
	entryVersion     = 1
	entryHeaderBytes = 1 + 3*8 + 2*4
	// commandBytes bounds a command without its requests.
	commandBytes = 1 + 8*binary.MaxVarintLen64 + wire.MaxNameBytes
)

type entryHeader struct {
	time   record.Time
	limits session.Limits
}

func (h entryHeader) put(entry []byte) {
	b := flat.AppendWord(append(entry[:0], entryVersion), uint64(h.time))
	b = flat.AppendWord(flat.AppendWord(b, uint64(h.limits.SessionTTL)), uint64(h.limits.KeyTTL))
	flat.AppendWord(b, uint64(uint32(h.limits.MaxSessions))|uint64(h.limits.MaxKeys)<<32)
}

func readEntryHeader(r *flat.Reader) (h entryHeader) {
	if v := r.Byte(); v != entryVersion {
		r.Fail(fmt.Errorf("it has format version %d, and this program reads version %d", v, entryVersion))
	}
	h.time, h.limits.SessionTTL, h.limits.KeyTTL = record.Time(r.Word()), time.Duration(r.Word()), time.Duration(r.Word())
	counts := r.Word()
	h.limits.MaxSessions, h.limits.MaxKeys = int(uint32(counts)), int(counts>>32)
	return h
}

type commandKind uint8

const (
	commandOpen commandKind = iota + 1
	commandClose
	commandSubmit
	commandTrim
)

// command is one caller's call. Each kind uses the fields that it needs: all
// have the call's ID, and commandTrim keeps its seq in First.
type command struct {
	kind   commandKind
	caller callerTag // means something only to the leader that proposed it
	owner  string
	count  uint64
	wire.Submit
}

func (c *command) append(b []byte) []byte {
	b = flat.AppendBytes(flat.AppendUint(append(b, byte(c.kind)), c.caller), c.owner)
	for _, v := range [...]uint64{c.ID, uint64(c.Session), c.First, c.Answered, c.count} {
		b = flat.AppendUint(b, v)
	}
	return flat.AppendBytes(b, c.Requests)
}

func (c *command) read(r *flat.Reader) {
	c.kind, c.caller = commandKind(r.Byte()), callerTag(r.Uint())
	if owner := r.Bytes(); string(owner) != c.owner {
		c.owner = string(owner)
	}
	c.ID, c.Session, c.First, c.Answered, c.count = r.Uint(), wire.SessionID(r.Uint()), r.Uint(), r.Uint(), r.Uint()
	c.Requests = r.Bytes()
	if c.kind < commandOpen || c.kind > commandTrim || c.count > uint64(len(c.Requests)) {
		r.Fail(fmt.Errorf("it holds a command of kind %d with %d requests", c.kind, c.count))
	}
}
