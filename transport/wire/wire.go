// Package wire is the native protocol: the messages that clients, gateways and
// nodes exchange over env connections, and their encoding. Requests and
// outcomes travel in flat batches, so that a node can put a batch into its log
// without taking it apart. It imports core/env and core/record, and does no I/O.
//
// The dialler's first message is a Hello, and it may send more without waiting.
// The answer is a Welcome, or a Refusal and the end of the connection. Each
// later call has a nonzero ID of the caller's choosing, which its answer or
// Refusal repeats. Answers come in any order.
package wire

import (
	"fmt"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/flat"
)

// Version is the protocol's version.
const Version = 1

// The services that speak this protocol.
const (
	// ServiceClient takes sessions, inputs, queries and administration. Nodes
	// and input gateways serve it.
	ServiceClient env.Service = "client"
	// ServiceJournal takes Read. Nodes and relays serve it, and nodes also
	// take ReadSnapshot.
	ServiceJournal env.Service = "journal"
)

// The rights that callers can hold. Anyone with a name may submit, query and
// subscribe under that name, and ask for the status and the members.
const (
	RightPeer    env.Right = "peer"    // take part in consensus
	RightAdmin   env.Right = "admin"   // send Admin
	RightJournal env.Right = "journal" // read raw records and snapshots
	RightGateway env.Right = "gateway" // vouch for other clients' names and signatures
)

// Limits of the protocol. A server may be set to a lower MaxRequestBytes, and
// says so in its Welcome.
const (
	MaxRequestBytes = 3 << 20 // the payloads of one request together
	MaxInputs       = 4096    // inputs in one atomic request
	MaxNameBytes    = 256     // a client's name, an idempotency key, an address
)

// Message is any message of the protocol. All are pointers to structs.
type Message interface {
	kind() kind
	append(b []byte) []byte
	read(r *flat.Reader)
}

type kind uint8

const (
	kindHello kind = iota + 1
	kindWelcome
	kindRefusal
	kindPing
	kindPong
	kindOpenSession
	kindSessionOpened
	kindCloseSession
	kindSubmit
	kindReceipts
	kindQuery
	kindAnswer
	kindRead
	kindRecords
	kindReadSnapshot
	kindSnapshotChunk
	kindGetStatus
	kindStatus
	kindWatchMembers
	kindMembers
	kindAdmin
	kindDone
)

// bulky is a message whose last field can be large.
type bulky interface{ bulk() int }

// Encode returns the bytes of m.
func Encode(m Message) []byte {
	size := 48
	if b, ok := m.(bulky); ok {
		size += b.bulk()
	}
	return m.append(append(make([]byte, 0, size), byte(m.kind())))
}

// Decode parses a message, which then aliases b.
func Decode(b []byte) (Message, error) {
	r := flat.NewReader(b)
	k := kind(r.Byte())
	m := newMessage(k)
	if m == nil {
		return nil, fmt.Errorf("unknown message type %d", k)
	}
	m.read(&r)
	if err := r.Finish(); err != nil {
		return nil, fmt.Errorf("malformed %T: %w", m, err)
	}
	return m, nil
}

func newMessage(k kind) Message {
	switch k {
	case kindHello:
		return new(Hello)
	case kindWelcome:
		return new(Welcome)
	case kindRefusal:
		return new(Refusal)
	case kindPing:
		return new(Ping)
	case kindPong:
		return new(Pong)
	case kindOpenSession:
		return new(OpenSession)
	case kindSessionOpened:
		return new(SessionOpened)
	case kindCloseSession:
		return new(CloseSession)
	case kindSubmit:
		return new(Submit)
	case kindReceipts:
		return new(Receipts)
	case kindQuery:
		return new(Query)
	case kindAnswer:
		return new(Answer)
	case kindRead:
		return new(Read)
	case kindRecords:
		return new(Records)
	case kindReadSnapshot:
		return new(ReadSnapshot)
	case kindSnapshotChunk:
		return new(SnapshotChunk)
	case kindGetStatus:
		return new(GetStatus)
	case kindStatus:
		return new(Status)
	case kindWatchMembers:
		return new(WatchMembers)
	case kindMembers:
		return new(Members)
	case kindAdmin:
		return new(Admin)
	case kindDone:
		return new(Done)
	}
	return nil
}
