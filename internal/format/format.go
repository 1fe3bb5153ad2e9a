// Package format wraps stored data in an envelope that names its format and
// version. The envelope itself never changes, and its checksum covers the
// version, so any release can tell damage from the work of a newer one. It
// imports only the standard library.
package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// An envelope is a magic string (4 bytes), a version (4), the payload's length
// (4), the payload, and a CRC-32C of all that (4), in little endian.
const (
	payloadOffset = 12
	// Overhead is the size of an envelope without its payload.
	Overhead = payloadOffset + 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum extends the CRC-32C sum, which starts at zero, over b.
func Checksum(sum uint32, b []byte) uint32 { return crc32.Update(sum, castagnoli, b) }

// Format is one kind of stored data, at the version that this build writes.
type Format struct {
	Name    string
	Magic   string // four bytes
	Version uint32
}

// NewerError says that intact data is in a version that this build cannot read.
type NewerError struct {
	Format Format
	Found  uint32
}

func (e *NewerError) Error() string {
	return fmt.Sprintf("%s format version %d is newer than this build reads (%d): run a newer release",
		e.Format.Name, e.Found, e.Format.Version)
}

// IsNewer reports whether err is, or wraps, a NewerError.
func IsNewer(err error) bool {
	_, is := errors.AsType[*NewerError](err)
	return is
}

// Wrap returns the envelope of payload.
func (f Format) Wrap(payload []byte) []byte {
	b := append(make([]byte, 0, Overhead+len(payload)), f.Magic...)
	b = binary.LittleEndian.AppendUint32(b, f.Version)
	b = binary.LittleEndian.AppendUint32(b, uint32(len(payload)))
	b = append(b, payload...)
	return binary.LittleEndian.AppendUint32(b, Checksum(0, b))
}

// Size is the size that the envelope at the start of b claims to have.
func Size(b []byte) int64 {
	if len(b) < payloadOffset {
		return Overhead
	}
	return Overhead + int64(binary.LittleEndian.Uint32(b[8:]))
}

// Unwrap returns the payload of the envelope at the start of b. Its error is a
// NewerError, or else wraps damaged.
func (f Format) Unwrap(b []byte, damaged error) ([]byte, error) {
	if Size(b) > int64(len(b)) {
		return nil, fmt.Errorf("%w: the %s header is cut short", damaged, f.Name)
	}
	end := Size(b) - 4
	if string(b[:4]) != f.Magic || Checksum(0, b[:end]) != binary.LittleEndian.Uint32(b[end:]) {
		return nil, fmt.Errorf("%w: the %s header fails its checksum", damaged, f.Name)
	}
	if version := binary.LittleEndian.Uint32(b[4:]); version > f.Version {
		return nil, &NewerError{Format: f, Found: version}
	}
	return b[payloadOffset:end:end], nil
}
