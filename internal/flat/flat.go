// Package flat reads and writes the primitives of our binary formats: bytes,
// varints, little-endian words and length-prefixed byte strings. It imports
// only the standard library.
package flat

import (
	"encoding/binary"
	"errors"
)

// Errors of a Reader.
var (
	ErrTruncated = errors.New("data ends early or holds an impossible length")
	ErrTrailing  = errors.New("data goes on past its end")
)

// AppendUint appends v as an unsigned varint.
func AppendUint[T ~uint8 | ~uint32 | ~uint64 | ~int | ~int64](b []byte, v T) []byte {
	return binary.AppendUvarint(b, uint64(v))
}

// AppendWord appends v as eight little-endian bytes.
func AppendWord(b []byte, v uint64) []byte { return binary.LittleEndian.AppendUint64(b, v) }

// AppendBool appends 1 or 0.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

// AppendBytes appends v's length and then v.
func AppendBytes[T ~string | ~[]byte](b []byte, v T) []byte {
	return append(AppendUint(b, len(v)), v...)
}

// A Reader consumes a buffer. After the first error every read returns zero, so
// a decoder checks once, at its end. Returned slices alias the buffer.
type Reader struct {
	rest []byte
	err  error
}

// NewReader returns a Reader of b.
func NewReader(b []byte) Reader { return Reader{rest: b} }

// Len is the number of unread bytes.
func (r *Reader) Len() int { return len(r.rest) }

// Err is the first error so far.
func (r *Reader) Err() error { return r.err }

// Fail records err, unless there is an error already, and ends the reading.
func (r *Reader) Fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

// Finish is Err, but also objects to unread bytes.
func (r *Reader) Finish() error {
	if len(r.rest) > 0 {
		r.Fail(ErrTrailing)
	}
	return r.err
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.Take(1); b != nil {
		return b[0]
	}
	return 0
}

// Bool reads one byte as a truth value.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Uint reads an unsigned varint.
func (r *Reader) Uint() uint64 {
	if len(r.rest) > 0 && r.rest[0] < 0x80 {
		v := r.rest[0]
		r.rest = r.rest[1:]
		return uint64(v)
	}
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.Fail(ErrTruncated)
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Word reads eight little-endian bytes.
func (r *Reader) Word() uint64 {
	if b := r.Take(8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

// Count reads the number of items that follow. Each takes at least a byte, so
// the result is safe to allocate for.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.Fail(ErrTruncated)
		return 0
	}
	return int(n)
}

// Take reads n bytes. It returns nil for none.
func (r *Reader) Take(n int) []byte {
	if n > len(r.rest) {
		r.Fail(ErrTruncated)
		return nil
	}
	if n == 0 {
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Bytes reads what AppendBytes wrote.
func (r *Reader) Bytes() []byte { return r.Take(r.Count()) }

// Text reads what AppendBytes wrote, as a string.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Rest reads all that is left.
func (r *Reader) Rest() []byte { return r.Take(len(r.rest)) }
