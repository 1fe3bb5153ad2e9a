package load

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
)

// stampSize is the room that Stamp needs.
const stampSize = 16

// Payload returns size printable bytes that do not compress to nothing.
func Payload(size int) []byte {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	b := make([]byte, size)
	for i := range b {
		b[i] = letters[rand.IntN(len(letters))]
	}
	return b
}

// Stamp writes n in hexadecimal at the start of payload, if there is room, and
// returns payload.
func Stamp(payload []byte, n uint64) []byte {
	if len(payload) >= stampSize {
		var word [8]byte
		binary.BigEndian.PutUint64(word[:], n)
		hex.Encode(payload, word[:])
	}
	return payload
}

// StampOf reads what Stamp wrote.
func StampOf(payload []byte) (n uint64, ok bool) {
	if len(payload) < stampSize {
		return 0, false
	}
	var word [8]byte
	_, err := hex.Decode(word[:], payload[:stampSize])
	return binary.BigEndian.Uint64(word[:]), err == nil
}
