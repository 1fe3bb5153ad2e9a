package trust

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"
)

// checkInterval is how often files in use are looked at for changes.
const checkInterval = time.Second

// reloading is a value loaded from files. While they are unreadable, as in the
// middle of a rotation, the last good value stays.
type reloading[T any] struct {
	paths []string
	load  func() (T, error)
	log   *slog.Logger

	mu       sync.Mutex
	value    T
	contents []byte // of the files, when they were last loaded or found wanting
	checked  time.Time
}

// watch loads a value. With no file named, it is the zero value for good.
func watch[T any](log *slog.Logger, load func() (T, error), paths ...string) (*reloading[T], error) {
	if slices.Contains(paths, "") {
		return &reloading[T]{}, nil
	}
	r := &reloading[T]{paths: paths, load: load, log: log, checked: time.Now()}
	if log == nil {
		r.log = slog.New(slog.DiscardHandler)
	}
	var err error
	r.contents = r.read()
	r.value, err = load()
	return r, err
}

// read returns something that differs whenever loading might.
func (r *reloading[T]) read() (contents []byte) {
	for _, path := range r.paths {
		data, err := os.ReadFile(path)
		contents = fmt.Append(append(contents, data...), err, checkPrivate(path))
	}
	return contents
}

func (r *reloading[T]) get() T {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.paths == nil || time.Since(r.checked) < checkInterval {
		return r.value
	}
	r.checked = time.Now()
	if contents := r.read(); !bytes.Equal(contents, r.contents) {
		r.contents = contents
		if value, err := r.load(); err != nil {
			r.log.Error("keeping the credentials loaded earlier", "error", err)
		} else {
			r.value = value
			r.log.Info("reloaded credentials", "file", r.paths[0])
		}
	}
	return r.value
}

// readText reads a file without the byte order mark that some editors add.
func readText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}

func loadAuthorities(path string) (*x509.CertPool, error) {
	data, err := readText(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(data) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}

func loadKeyPair(certPath, keyPath string) (*tls.Certificate, error) {
	cert, err := readText(certPath)
	if err != nil {
		return nil, err
	}
	key, err := ReadSecret(keyPath)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("%s with %s: %w", certPath, keyPath, err)
	}
	return &pair, nil
}

// ReadSecret reads a key file, unless it is open to other users.
func ReadSecret(path string) ([]byte, error) {
	if err := checkPrivate(path); err != nil {
		return nil, err
	}
	return readText(path)
}

// checkPrivate allows a group to read, which is how secrets are often mounted.
func checkPrivate(path string) error {
	info, err := os.Stat(path)
	if err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o027 != 0 {
		return fmt.Errorf("the key %s is open to other users; run chmod 600 on it", path)
	}
	return err
}
