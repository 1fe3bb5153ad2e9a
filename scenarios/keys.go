package scenarios

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/cespare/xxhash/v2"

	"github.com/sequencer/sequencer/core/record"
)

// checksumKeys signs with a checksum. Ed25519 would take more time than all the
// rest of a run, and is pure: no schedule can find a bug in it.
type checksumKeys struct{}

func (checksumKeys) sign(client string, number uint64, payload []byte) []byte {
	sum := xxhash.Sum64(payload) ^ xxhash.Sum64String(client) + number
	return binary.LittleEndian.AppendUint64(make([]byte, record.SignatureSize-8, record.SignatureSize), sum)
}

func (k checksumKeys) Verify(_, client string, number uint64, payload, signature []byte) error {
	if !bytes.Equal(signature, k.sign(client, number, payload)) {
		return errors.New("the signature is not the client's")
	}
	return nil
}
