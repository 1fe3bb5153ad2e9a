package realnet_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/realnet"
	"github.com/sequencer/sequencer/realnet/trust"
)

func issue(t *testing.T, a *trust.Authority, id env.Identity, lifetime time.Duration, hosts ...string) trust.Config {
	t.Helper()
	if err := a.Issue(id, hosts, lifetime); err != nil {
		t.Fatal(err)
	}
	return a.Config(id.Name)
}

func TestOnlyLoopbackGoesWithoutTLS(t *testing.T) {
	for _, addr := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		if _, err := realnet.NewHost(realnet.HostConfig{Listen: addr}); !errors.Is(err, realnet.ErrNeedsTLS) {
			t.Errorf("%s: %v", addr, err)
		}
	}
}

func TestCredentialsBecomeIdentities(t *testing.T) {
	ours, theirs := must.Get(trust.OpenAuthority(t.TempDir())), must.Get(trust.OpenAuthority(t.TempDir()))
	config := issue(t, ours, env.Identity{Name: "server"}, time.Hour, "127.0.0.1")
	config.Tokens = filepath.Join(t.TempDir(), "tokens.toml")
	token := must.Get(trust.AddToken(config.Tokens, env.Identity{Name: "bob", Rights: []env.Right{"journal"}}))
	if _, err := trust.Load(config); err == nil {
		t.Error("loaded a token with a right that tokens may not have")
	}
	config.TokenRights = []env.Right{"journal"}
	h := newHost(t, realnet.HostConfig{Listen: anyPort, Credentials: must.Get(trust.Load(config))})
	whoami(h)
	start(t, h, greeter)

	alice := issue(t, ours, env.Identity{Name: "alice", Rights: []env.Right{"admin"}}, time.Hour)
	stranger := issue(t, theirs, env.Identity{Name: "alice"}, time.Hour)
	for name, c := range map[string]struct {
		config trust.Config
		want   string
	}{
		"certificate":         {alice, "{alice [admin] false}"},
		"token":               {trust.Config{CA: config.CA, Token: token}, "{bob [journal] false}"},
		"nothing":             {trust.Config{CA: config.CA}, "needs a bearer token or a client certificate"},
		"wrong token":         {trust.Config{CA: config.CA, Token: "wrong"}, "unknown token"},
		"expired certificate": {issue(t, ours, env.Identity{Name: "old"}, -time.Minute), "expired"},
		"another's authority": {trust.Config{CA: config.CA, Cert: stranger.Cert, Key: stranger.Key}, "unknown authority"},
	} {
		creds := must.Get(trust.Load(c.config))
		got, err := greet(t, newHost(t, realnet.HostConfig{Credentials: creds}), h.Addr(), "greet")
		if got != c.want && (!errors.Is(err, env.ErrDenied) || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: %q, %v; want %s", name, got, err, c.want)
		}
		var header []string
		if c.config.Token != "" {
			header = []string{"Authorization", "bearer " + c.config.Token}
		}
		transport := &http.Transport{TLSClientConfig: creds.ClientConfig(), ForceAttemptHTTP2: true}
		if _, body := get(t, transport, "https://"+string(h.Addr())+"/whoami", header...); !strings.Contains(body, c.want) {
			t.Errorf("%s over HTTPS: %s; want %s", name, body, c.want)
		}
	}

	plain := newHost(t, realnet.HostConfig{Listen: anyPort})
	for want, c := range map[string]struct {
		from *realnet.Host
		to   env.Addr
	}{
		"speaks TLS":         {plain, h.Addr()},
		"does not speak TLS": {h, plain.Addr()},
		"unknown authority":  {newHost(t, realnet.HostConfig{Credentials: must.Get(trust.Load(stranger))}), h.Addr()},
	} {
		if _, err := greet(t, c.from, c.to, "greet"); !errors.Is(err, env.ErrDenied) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestCredentialsReloadWithoutARestart(t *testing.T) {
	t.Parallel()
	authority, server := must.Get(trust.OpenAuthority(t.TempDir())), env.Identity{Name: "server"}
	config := issue(t, authority, server, -time.Minute, "127.0.0.1")
	config.Tokens = filepath.Join(t.TempDir(), "tokens.toml")
	token := must.Get(trust.AddToken(config.Tokens, env.Identity{Name: "bob"}))
	h := newHost(t, realnet.HostConfig{Listen: anyPort, Credentials: must.Get(trust.Load(config))})
	start(t, h, greeter)
	bob := newHost(t, realnet.HostConfig{Credentials: must.Get(trust.Load(trust.Config{CA: config.CA, Token: token}))})
	admitted := func() bool {
		_, err := greet(t, bob, h.Addr(), "greet")
		return err == nil
	}

	if admitted() {
		t.Fatal("an expired server certificate was accepted")
	}
	issue(t, authority, server, time.Hour, "127.0.0.1")
	eventually(t, "the renewed certificate is served", admitted)
	if err := os.WriteFile(config.Tokens, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the deleted token is refused", func() bool { return !admitted() })
}
