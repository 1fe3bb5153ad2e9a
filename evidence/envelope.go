package evidence

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A note may not hold a zero byte, so no envelope reads as a checkpoint.
const envelopePrefix = "sequencer input v1\x00"

// Envelope returns the bytes that a client signs for one input.
func Envelope(cluster, client string, number uint64, payload []byte) []byte {
	b := make([]byte, 0, len(envelopePrefix)+16+len(cluster)+len(client)+len(payload))
	b = append(b, envelopePrefix...)
	b = append(binary.BigEndian.AppendUint32(b, uint32(len(cluster))), cluster...)
	b = append(binary.BigEndian.AppendUint32(b, uint32(len(client))), client...)
	return append(binary.BigEndian.AppendUint64(b, number), payload...)
}

// SignInput returns the signature of an input's Envelope.
func (k *PrivateKey) SignInput(cluster, client string, number uint64, payload []byte) []byte {
	return must(k.signer.Sign(Envelope(cluster, client, number, payload)))
}

// Registry holds the clients' public keys. A client may have several, so that
// it can change keys. Once filled, it is safe for concurrent use. The zero value
// knows nobody.
type Registry struct {
	keys map[string][]ed25519.PublicKey
}

// ParseRegistry reads a file in which each line is a public key, which is then
// for the client that it names, or a client's name and then a key. After a name,
// the key may also be its bare 32 bytes in hex or base64. # starts a comment.
func ParseRegistry(file []byte) (*Registry, error) {
	r := new(Registry)
	for line, fields := range entries(file) {
		if err := r.addEntry(fields); err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
	}
	if len(r.keys) == 0 {
		return nil, errors.New("the file has no key")
	}
	return r, nil
}

func (r *Registry) addEntry(fields []string) error {
	if len(fields) > 2 {
		return fmt.Errorf("expected a key, or a client's name and a key, and found %d words", len(fields))
	}
	if name := fields[0]; len(fields) == 2 && (strings.Count(name, "+") > 1 || strings.TrimRight(name, ":,=") != name) {
		return errors.New("expected one key, with nothing but spaces between it and the client's name")
	}
	text := fields[len(fields)-1]
	if bare := bareKey(text); bare != nil {
		if len(fields) == 1 {
			return errors.New("a bare key needs the client's name before it")
		}
		if !slices.ContainsFunc(bare, func(b byte) bool { return b != 0 }) {
			return errors.New("the key is all zeros, and anyone can sign for that")
		}
		r.add(fields[0], bare)
		return nil
	}
	key, err := ParsePublicKey(text)
	switch {
	case err != nil:
		return err
	case len(fields) == 1:
		r.Add(key.Name(), key)
	default:
		r.Add(fields[0], key)
	}
	return nil
}

func bareKey(text string) ed25519.PublicKey {
	for _, decode := range []func(string) ([]byte, error){hex.DecodeString, base64.StdEncoding.DecodeString} {
		if key, err := decode(text); err == nil && len(key) == ed25519.PublicKeySize {
			return key
		}
	}
	return nil
}

// Add lets key sign for client.
func (r *Registry) Add(client string, key PublicKey) { r.add(client, key.key) }

func (r *Registry) add(client string, key ed25519.PublicKey) {
	if r.keys == nil {
		r.keys = map[string][]ed25519.PublicKey{}
	}
	r.keys[client] = append(r.keys[client], key)
}

// Verify checks that one of the client's keys signed this input for this cluster.
func (r *Registry) Verify(cluster, client string, number uint64, payload, signature []byte) error {
	keys := r.keys[client]
	if len(keys) == 0 {
		return fmt.Errorf("no key is registered for client %q", client)
	}
	envelope := Envelope(cluster, client, number, payload)
	for _, key := range keys {
		if ed25519.Verify(key, envelope, signature) {
			return nil
		}
	}
	return fmt.Errorf("the signature is not that of client %q for this input as request %d to cluster %q", client, number, cluster)
}
