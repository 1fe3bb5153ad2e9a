package nodecmd

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/evidence"
)

const (
	devStateFile      = "dev.json"
	devPrivateKeyFile = "signer.key"
	devPublicKeyFile  = "signer.pub"
)

// devState is what a development cluster remembers beside its processes' data.
type devState struct {
	// Cluster is random, so that two clusters on one machine never mix.
	Cluster string `json:"cluster"`
	App     string `json:"app"`
	// Addrs has every address that each node has had, the latest last. The log may
	// name any of them.
	Addrs [devNodes][]env.Addr `json:"addrs"`
}

func loadDevState(dir string) (state devState, err error) {
	path := filepath.Join(dir, devStateFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return devState{Cluster: "dev-" + strings.ToLower(rand.Text()[:8])}, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &state)
	}
	if err != nil {
		return state, fmt.Errorf("%s: %w", path, err)
	}
	return state, nil
}

func (s devState) save(dir string) error {
	data, _ := json.MarshalIndent(s, "", "  ") // strings cannot fail
	return replaceFile(filepath.Join(dir, devStateFile), data)
}

// devSigningKey returns the path of the signer's key, which it makes the first time.
func devSigningKey(dir string) (string, error) {
	path := filepath.Join(dir, devPrivateKeyFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		text, err := evidence.GenerateKey(rand.Reader, "dev")
		if err == nil {
			err = replaceFile(path, []byte(text))
		}
		if err != nil {
			return "", err
		}
	}
	key, err := loadSigningKey(path)
	if err != nil {
		return "", err
	}
	return path, replaceFile(filepath.Join(dir, devPublicKeyFile), []byte(key.Public().String()))
}

// replaceFile leaves the old contents or the new, for the owner's eyes only. The
// directory is synced when a process first makes its own in it.
func replaceFile(path string, data []byte) error {
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(append(data, '\n'))
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
