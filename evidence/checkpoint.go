package evidence

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

const originPrefix = "sequencer/"

// Statement is what a signer says of a journal: that its first Size records
// have this Root.
type Statement struct {
	Cluster string
	Size    uint64
	Root    Hash
	// First is the first seq of the block that ends at Size. In a head it is zero.
	First uint64
}

// Checkpoint is a signed Statement, as the text of a C2SP checkpoint.
type Checkpoint string

func (s Statement) text() string {
	text := fmt.Sprintf("%s%s\n%d\n%s\n", originPrefix, s.Cluster, s.Size, s.Root)
	if s.First != 0 {
		text += fmt.Sprintf("block %d %d\n", s.First, s.Size)
	}
	return text
}

// Validate says why the statement cannot be signed, if so.
func (s Statement) Validate() error {
	switch {
	case s.Cluster == "" || !utf8.ValidString(s.Cluster) || strings.ContainsFunc(s.Cluster, unicode.IsControl):
		return fmt.Errorf("the cluster id %q is empty or is not one line of text", s.Cluster)
	case s.Size > MaxSize:
		return fmt.Errorf("%d records is more than a tree holds", s.Size)
	case s.First > s.Size:
		return fmt.Errorf("a block cannot run from seq %d to %d", s.First, s.Size)
	}
	return nil
}

// Sign returns the checkpoint of s. The same key and statement always give the
// same bytes.
func (k *PrivateKey) Sign(s Statement) (Checkpoint, error) {
	if err := s.Validate(); err != nil {
		return "", err
	}
	signed, err := note.Sign(&note.Note{Text: s.text()}, k.signer)
	return Checkpoint(signed), err
}

// Unverified returns what the checkpoint says, whoever signed it.
func (c Checkpoint) Unverified() (Statement, error) {
	end := strings.LastIndex(string(c), "\n\n")
	lines := strings.SplitN(string(c[:max(end, 0)]), "\n", 5)
	if len(lines) < 3 || !strings.HasPrefix(lines[0], originPrefix) {
		return Statement{}, errors.New("not a sequencer's checkpoint: expected an origin, a size, a root, an empty line and signatures")
	}
	// Whatever fails to parse makes the text differ from that of s.
	s := Statement{Cluster: strings.TrimPrefix(lines[0], originPrefix)}
	s.Size, _ = strconv.ParseUint(lines[1], 10, 64)
	s.Root, _ = tlog.ParseHash(lines[2])
	if len(lines) > 3 {
		first, _, _ := strings.Cut(strings.TrimPrefix(lines[3], "block "), " ")
		s.First, _ = strconv.ParseUint(first, 10, 64)
	}
	if s.text() != string(c[:end+1]) {
		return Statement{}, errors.New("the checkpoint's size, root or block line is malformed")
	}
	return s, s.Validate()
}

// Verifier says whose checkpoints to believe, and about which cluster.
type Verifier struct {
	Cluster string
	Keys    []PublicKey // a signature by any one is enough
}

// Open checks a checkpoint's signature and cluster, and returns what it says.
// It ignores signatures by other keys, such as those of witnesses.
func (v Verifier) Open(c Checkpoint) (Statement, error) {
	s, err := c.Unverified()
	if err != nil {
		return Statement{}, err
	}
	if s.Cluster != v.Cluster {
		return Statement{}, fmt.Errorf("the checkpoint is of cluster %q, not %q", s.Cluster, v.Cluster)
	}
	if _, err := note.Open([]byte(c), keyring(v.Keys)); err != nil {
		if unknown, ok := errors.AsType[*note.UnverifiedNoteError](err); ok {
			by := unknown.Note.UnverifiedSigs[0]
			return Statement{}, fmt.Errorf("the checkpoint is signed by %q (id %08x), which is not a trusted key", by.Name, by.Hash)
		}
		return Statement{}, fmt.Errorf("the checkpoint's signature does not hold: %w", err)
	}
	return s, nil
}

// keyring differs from note.VerifierList in that a key may be given twice.
type keyring []PublicKey

func (keys keyring) Verifier(name string, id uint32) (note.Verifier, error) {
	for _, k := range keys {
		if k.verifier != nil && k.Name() == name && k.verifier.KeyHash() == id {
			return k.verifier, nil
		}
	}
	return nil, &note.UnknownVerifierError{Name: name, KeyHash: id}
}
