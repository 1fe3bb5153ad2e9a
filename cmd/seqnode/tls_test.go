package main

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/realnet/trust"
)

func TestAClusterUnderTLSKeepsEachCallerToItsRights(t *testing.T) {
	t.Parallel()
	g := newGroup(t)
	file := func(name string) string { return filepath.Join(g.Dir(), "tls", name) }
	expectExit(t, 0, "node1.key", seqnode, "certs", "--dir", file(""), "--node=node1=127.0.0.1", "--node=node2=127.0.0.1",
		"--input=input=127.0.0.1", "--reader=relay=127.0.0.1", "--admin=ops", "--client=alice")
	token := func(args ...string) string {
		return strings.TrimSpace(expectExit(t, 0, "", seqnode, append([]string{"token", "--tokens", file("tokens.toml")}, args...)...))
	}
	bob := token("bob")
	as := func(name string, args ...string) []string {
		return append([]string{"--ca", file("ca.crt"), "--cert", file(name + ".crt"), "--key", file(name + ".key")}, args...)
	}
	https := &http.Client{Transport: &http.Transport{TLSClientConfig: must.Get(trust.Load(trust.Config{CA: file("ca.crt")})).ClientConfig()}}
	serve := func(name string, args ...string) string {
		addr := must.Get(g.FreeAddr())
		must.Get(g.Start(name, seqnode, slices.Concat(args, as(name, "--app=counter", "--cluster=c", "--listen", addr, "--tokens", file("tokens.toml"), "--pprof"))...))
		return addr
	}

	node1 := must.Get(g.FreeAddr())
	must.Get(g.Start("node1", seqnode, append([]string{"run"}, as("node1", "--app=counter", "--cluster=c", "--id=1", "--dir", t.TempDir(), "--peers=1="+node1)...)...))
	node2 := serve("node2", "run", "--id=2", "--dir", t.TempDir(), "--join", node1)
	input, relay := serve("input", "gateway", "input", "--nodes", node1), serve("relay", "gateway", "relay", "--nodes", node2)
	for _, addr := range []string{node1, node2, input, relay} {
		awaitHTTP(t, https, http.StatusOK, "ok", "https://"+addr+"/readyz")
	}

	for _, c := range []struct {
		code       int
		text, name string
		args       string
	}{
		{0, `"total":5`, "alice", `submit {"delta":5}`},
		{1, "may not act as", "alice", `--client bob submit {"delta":5}`},
		{1, "journal right", "alice", "tail"},
		{1, "admin right", "alice", "member remove 2"},
		{0, "alice", "ops", "tail"},
	} {
		expectExit(t, c.code, c.text, seqctl, append(as(c.name, "--addr", node2), strings.Fields(c.args)...)...)
	}
	expectExit(t, 1, "speaks TLS", seqctl, "--addr", node1, "status")

	for _, c := range []struct {
		status                 int
		text, url, body, token string
	}{
		{http.StatusOK, `"total":6`, input + "/v1/submit", `{"delta":1}`, bob},
		{http.StatusUnauthorized, "token", input + "/v1/submit", `{"delta":1}`, ""},
		{http.StatusForbidden, "may not act as", input + "/v1/submit?client=alice", `{"delta":1}`, bob},
		{http.StatusForbidden, "journal right", relay + "/v1/records", "", bob},
		{http.StatusForbidden, "journal right", node2 + "/console/records", "", bob},
		{http.StatusForbidden, "admin right", node2 + "/debug/pprof/", "", bob},
		{http.StatusUnauthorized, "token", node2 + "/console/cluster", "", ""},
		{http.StatusUnauthorized, "token", node2 + "/metrics", "", ""},
		{http.StatusOK, "certificate_expiry", node2 + "/metrics", "", bob},
	} {
		if _, err := answers(https, c.status, c.text, "https://"+c.url, c.body, "Authorization", "Bearer "+c.token); err != nil {
			t.Error(err)
		}
	}
	awaitHTTP(t, https, http.StatusOK, `"client":"bob"`, "https://"+relay+"/v1/records", "Authorization", fmt.Sprint("Bearer ", token("auditor", "--journal")))
}
