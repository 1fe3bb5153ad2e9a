package api

import (
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// A tag is a field's number and wire type, as protobuf combines them.
type tag uint64

const (
	varint    = tag(protowire.VarintType)
	delimited = tag(protowire.BytesType)
)

// The fields that are read or written without the generated code.
const (
	responseError = 1<<3 | delimited // of every response
	responseLast  = 15<<3 | varint   // of every stream's

	streamRequests     = 1<<3 | delimited
	streamClient       = 2<<3 | delimited
	streamOnDisconnect = 3<<3 | varint
	streamLast         = 4<<3 | varint
	streamResponses    = 2<<3 | delimited

	requestInputs    = 1<<3 | delimited
	requestRaw       = 2<<3 | varint
	requestKey       = 3<<3 | delimited
	requestExpectSeq = 4<<3 | varint
	requestClient    = 5<<3 | delimited

	inputBody      = 1<<3 | delimited
	inputNumber    = 2<<3 | varint
	inputSignature = 3<<3 | delimited

	responseReceipts  = 2<<3 | delimited
	receiptSeq        = 1<<3 | varint
	receiptBody       = 2<<3 | delimited
	receiptReplies    = 3<<3 | delimited
	receiptIncomplete = 4<<3 | varint
)

// A fieldReader steps through the fields of an encoded message.
type fieldReader struct {
	rest      []byte
	malformed bool

	// The present field, and its value according to its type.
	tag    tag
	number uint64
	bytes  []byte
}

func (r *fieldReader) next() bool {
	if len(r.rest) == 0 || r.malformed {
		return false
	}
	field, kind, size := protowire.ConsumeTag(r.rest)
	if r.malformed = size < 0 || !field.IsValid(); r.malformed {
		return false
	}
	r.tag, r.rest = tag(protowire.EncodeTag(field, kind)), r.rest[size:]
	switch kind {
	case protowire.VarintType:
		r.number, size = protowire.ConsumeVarint(r.rest)
	case protowire.BytesType:
		r.bytes, size = protowire.ConsumeBytes(r.rest)
		r.bytes = r.bytes[:len(r.bytes):len(r.bytes)]
	default:
		size = protowire.ConsumeFieldValue(field, kind, r.rest)
	}
	if r.malformed = size < 0; r.malformed {
		return false
	}
	r.rest = r.rest[size:]
	return true
}

// seek moves to the next field that has the tag.
func (r *fieldReader) seek(t tag) bool {
	for r.next() {
		if r.tag == t {
			return true
		}
	}
	return false
}

func (r *fieldReader) text() string {
	r.malformed = !utf8.Valid(r.bytes)
	return string(r.bytes)
}

func count(msg []byte, t tag) (n int) {
	for r := (fieldReader{rest: msg}); r.seek(t); {
		n++
	}
	return n
}

// Our tags all take one byte.
func appendDelimited(b []byte, t tag, value []byte) []byte {
	return protowire.AppendBytes(append(b, byte(t)), value)
}

func sizeDelimited(length int) int { return 1 + protowire.SizeBytes(length) }
