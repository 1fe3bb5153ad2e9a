package evidence

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/mod/sumdb/note"
)

const privatePrefix = "PRIVATE+KEY+"

var errPrivate = errors.New("this is a private key, where a public one belongs")

// PrivateKey is a named Ed25519 key, of a signer or of a client. Its text is
// that of signed notes: PRIVATE+KEY+name+id+base64.
type PrivateKey struct {
	signer note.Signer
	public PublicKey
}

// PublicKey checks what a PrivateKey signs. Its text is name+id+base64.
type PublicKey struct {
	text     string
	verifier note.Verifier
	key      ed25519.PublicKey
}

// GenerateKey returns the text of a new private key. Pass crypto/rand.Reader.
func GenerateKey(random io.Reader, name string) (string, error) {
	unfit := func(r rune) bool { return r == '+' || unicode.IsSpace(r) || unicode.IsControl(r) }
	if name == "" || name[0] == '#' || !utf8.ValidString(name) || strings.ContainsFunc(name, unfit) {
		return "", fmt.Errorf("%q cannot name a key: a name is not empty, has no space or plus sign, and does not start with #", name)
	}
	private, _, err := note.GenerateKey(random, name)
	return private, err
}

// ParsePrivateKey reads a key file. Its errors never quote the text.
func ParsePrivateKey(file []byte) (*PrivateKey, error) {
	var texts []string
	for _, fields := range entries(file) {
		texts = append(texts, fields...)
	}
	if len(texts) != 1 || !strings.HasPrefix(texts[0], privatePrefix) {
		return nil, errors.New("not a private key: expected one line that starts with " + privatePrefix)
	}
	signer, err := note.NewSigner(texts[0])
	if err != nil {
		return nil, errors.New("the private key is cut short or altered")
	}
	pair := ed25519.NewKeyFromSeed(keyBytes(strings.TrimPrefix(texts[0], privatePrefix)))
	text, err := note.NewEd25519VerifierKey(signer.Name(), pair.Public().(ed25519.PublicKey))
	if err != nil {
		return nil, err
	}
	public, err := ParsePublicKey(text)
	return &PrivateKey{signer: signer, public: public}, err
}

// Name is the name that the key was made for.
func (k *PrivateKey) Name() string { return k.signer.Name() }

// Public returns the other half of the key.
func (k *PrivateKey) Public() PublicKey { return k.public }

// ParsePublicKey reads the text of one key.
func ParsePublicKey(text string) (PublicKey, error) {
	if strings.Contains(text, privatePrefix) {
		return PublicKey{}, errPrivate
	}
	text = strings.TrimSpace(text)
	verifier, err := note.NewVerifier(text)
	if err != nil {
		return PublicKey{}, errors.New("not a public key of the form name+id+base64, or one that is cut short or altered")
	}
	return PublicKey{text: text, verifier: verifier, key: keyBytes(text)}, nil
}

// ParsePublicKeys reads a file with one key on each line, and at least one.
func ParsePublicKeys(file []byte) ([]PublicKey, error) {
	var keys []PublicKey
	for line, fields := range entries(file) {
		key, err := ParsePublicKey(strings.Join(fields, " "))
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, errors.New("the file has no key")
	}
	return keys, nil
}

// Name is the name that the key was made for.
func (k PublicKey) Name() string { return k.verifier.Name() }

// String is the key's text.
func (k PublicKey) String() string { return k.text }

// keyBytes takes the key out of a name+id+base64 that package note has accepted.
func keyBytes(text string) []byte {
	return must(base64.StdEncoding.DecodeString(strings.SplitN(text, "+", 3)[2]))[1:] // after the algorithm
}
