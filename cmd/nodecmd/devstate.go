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
)

const devStateFile = "dev.json"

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

// replaceFile leaves the old contents or the new, for the owner's eyes only. The
// directory is synced when the first node makes its own in it.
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
