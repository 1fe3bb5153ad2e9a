package trust

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/must"
)

func newFiles(t *testing.T) (a *Authority, c Config, token string) {
	a, err := OpenAuthority(t.TempDir())
	must.Succeed(t, err)
	must.Succeed(t, a.Issue(env.Identity{Name: "node"}, []string{"localhost"}, time.Hour))
	c = a.Config("node")
	c.Tokens = filepath.Join(a.dir, "tokens.toml")
	token, err = AddToken(c.Tokens, env.Identity{Name: "a \"quoted\"\nname"})
	must.Succeed(t, err)
	return a, c, token
}

func TestSecretsArePrivate(t *testing.T) {
	a, c, token := newFiles(t)
	for _, path := range []string{c.Key, c.Tokens, a.Config("ca").Key} {
		info, err := os.Stat(path)
		must.Succeed(t, err)
		if data, _ := os.ReadFile(path); info.Mode().Perm() != 0o600 || bytes.Contains(data, []byte(token)) {
			t.Errorf("%s has mode %v, or holds the token", path, info.Mode())
		}
	}
	must.Succeed(t, os.Chmod(c.Key, 0o644))
	if _, err := Load(c); err == nil || !strings.Contains(err.Error(), "chmod 600") {
		t.Errorf("a key that anyone can read: %v", err)
	}
}

func TestFilesSavedOnWindowsLoad(t *testing.T) {
	_, c, token := newFiles(t)
	for _, path := range []string{c.CA, c.Cert, c.Key, c.Tokens} {
		data, err := os.ReadFile(path)
		must.Succeed(t, err)
		must.Succeed(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(string(data), "\n", "\r\n")), 0o600))
	}
	creds, err := Load(c)
	must.Succeed(t, err)
	if id, err := creds.Bearer(token); id.Name != "a \"quoted\"\nname" {
		t.Errorf("the token belongs to %q: %v", id.Name, err)
	}
}

func TestABrokenFileKeepsTheLastGoodValue(t *testing.T) {
	_, c, token := newFiles(t)
	creds, err := Load(c)
	must.Succeed(t, err)
	must.Succeed(t, os.WriteFile(c.Tokens, []byte("[[token]]\ntitle = 'x'"), 0o600))
	creds.tokens.checked = time.Time{}
	if _, err := creds.Bearer(token); err != nil {
		t.Errorf("while the file is broken: %v", err)
	}
	if _, err := Load(c); err == nil || !strings.Contains(err.Error(), "token.title") {
		t.Errorf("loading it afresh: %v", err)
	}
}

func TestNamesCannotReplaceOtherFiles(t *testing.T) {
	a, _, _ := newFiles(t)
	for _, name := range []string{"", "ca", "CA", "../node", "a/b"} {
		if a.Issue(env.Identity{Name: name}, nil, time.Hour) == nil {
			t.Errorf("issued a certificate to %q", name)
		}
	}
}
