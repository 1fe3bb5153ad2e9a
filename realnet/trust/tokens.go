package trust

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/sequencer/sequencer/core/env"
)

// tokenFile holds only digests, so that reading it gives nobody a token.
type tokenFile struct {
	Tokens []tokenEntry `toml:"token"`
}

type tokenEntry struct {
	Name   string   `toml:"name"`
	Rights []string `toml:"rights,omitempty"`
	SHA256 string   `toml:"sha256"`
}

type tokenTable map[[sha256.Size]byte]env.Identity

func readTokens(path string) ([]tokenEntry, error) {
	var file tokenFile
	meta, err := toml.DecodeFile(path, &file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if unknown := meta.Undecoded(); len(unknown) > 0 {
		return nil, fmt.Errorf("%s: unknown key %q", path, unknown[0])
	}
	return file.Tokens, nil
}

func loadTokens(path string, allowed []env.Right) (tokenTable, error) {
	entries, err := readTokens(path)
	if err != nil {
		return nil, err
	}
	table := tokenTable{}
	for i, entry := range entries {
		digest, err := hex.DecodeString(strings.TrimSpace(entry.SHA256))
		if entry.Name == "" || err != nil || len(digest) != sha256.Size {
			return nil, fmt.Errorf("%s: token %d needs a name, and a sha256 of 64 hexadecimal digits", path, i+1)
		}
		if other, taken := table[[sha256.Size]byte(digest)]; taken {
			return nil, fmt.Errorf("%s: %q and %q have the same token", path, other.Name, entry.Name)
		}
		id := identity(entry.Name, entry.Rights)
		for _, right := range id.Rights {
			if !slices.Contains(allowed, right) {
				return nil, fmt.Errorf("%s: the token of %q has the right %q, and tokens may only have %q", path, id.Name, right, allowed)
			}
		}
		table[[sha256.Size]byte(digest)] = id
	}
	return table, nil
}

// Bearer is the identity of a token's holder, or else env.ErrDenied.
func (c *Credentials) Bearer(token string) (env.Identity, error) {
	id, ok := c.tokens.get()[sha256.Sum256([]byte(token))]
	if !ok {
		return id, fmt.Errorf("%w: unknown token", env.ErrDenied)
	}
	return id, nil
}

// AddToken makes a token for id, and adds its digest to the file at path, which
// it creates if need be. The token itself is kept nowhere.
func AddToken(path string, id env.Identity) (token string, err error) {
	if id.Name == "" {
		return "", errors.New("a token needs a name")
	}
	if _, err := readTokens(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return "", err
	}
	token = rand.Text()
	digest := sha256.Sum256([]byte(token))
	entry, err := toml.Marshal(tokenFile{[]tokenEntry{{id.Name, rightNames(id), hex.EncodeToString(digest[:])}}})
	if err != nil {
		return "", err
	}
	return token, writeFile(path, os.O_APPEND, privateMode, append([]byte("\n"), entry...))
}
