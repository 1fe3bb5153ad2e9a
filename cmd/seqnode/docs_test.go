package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/realnet/harness"
	"github.com/sequencer/sequencer/realnet/trust"
)

// manual follows the docs on one machine: their hosts become ports on loopback,
// their directories move into a temporary one, and the harness plays systemd.
type manual struct {
	t       *testing.T
	group   *harness.Group
	addrs   map[string]string
	servers []*harness.Server
	https   *http.Client
	// functions are the shell functions defined so far.
	functions string
}

func TestTheCommandsInTheDocsWork(t *testing.T) {
	t.Parallel()
	m := &manual{t: t, group: newGroup(t), addrs: map[string]string{}}
	for _, page := range []string{"deployment.md", "operations.md"} {
		text := m.localize(string(must.Get(os.ReadFile(filepath.Join("..", "..", "docs", page)))))
		for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(text, -1) {
			switch language, body := block[1], block[2]; language {
			case "toml":
				must.Succeed(t, os.WriteFile(m.path(regexp.MustCompile(`\w+\.toml`).FindString(body)), []byte(body), 0o600))
			case "sh":
				for line := range strings.Lines(strings.ReplaceAll(body, "\\\n", "")) {
					m.run(line)
				}
			case "yaml":
				m.expectMetrics(regexp.MustCompile(`sequencer_\w+`).FindAllString(body, -1))
			}
		}
	}
}

func (m *manual) path(name string) string { return filepath.Join(m.group.Dir(), name) }

func (m *manual) localize(text string) string {
	text = regexp.MustCompile(`10\.0\.\d\.\d(:\d+)?`).ReplaceAllStringFunc(text, func(addr string) string {
		if !strings.Contains(addr, ":") {
			return "127.0.0.1"
		}
		if m.addrs[addr] == "" {
			m.addrs[addr] = must.Get(m.group.FreeAddr())
		}
		return m.addrs[addr]
	})
	return strings.ReplaceAll(text, "/var/lib/sequencer", m.group.Dir())
}

func (m *manual) run(line string) {
	switch words := strings.Fields(line); {
	case strings.HasSuffix(words[0], "()"):
		m.functions += line
	case words[0] != "systemctl":
		script := fmt.Sprintf("set -e; cd '%s'; PATH='%s':$PATH; %s%s", m.group.Dir(), filepath.Dir(seqnode), m.functions, line)
		expectExit(m.t, 0, "", "sh", "-c", script)
	case words[1] == "restart":
		must.Succeed(m.t, m.servers[0].Terminate(soon(m.t)))
		must.Succeed(m.t, m.servers[0].Start())
	case words[3] == "sequencer-node":
		for id := 1; id <= 3; id++ {
			name := fmt.Sprint("node", id)
			m.start(name, fmt.Sprintf("10.0.%d.5:7001", id), "run", "--config", m.path("node.toml"), "--id", fmt.Sprint(id),
				"--dir", m.path(name), "--cert", m.path("tls/"+name+".crt"), "--key", m.path("tls/"+name+".key"))
		}
		m.awaitReady()
	default:
		kind := strings.TrimPrefix(words[3], "sequencer-gateway@")
		m.start(kind, map[string]string{"input": "10.0.1.6:8080", "signer": "10.0.3.6:8083"}[kind], "gateway", kind, "--config", m.path(kind+".toml"))
		m.awaitReady()
	}
}

func (m *manual) start(name, addr string, args ...string) {
	m.servers = append(m.servers, &harness.Server{Process: must.Get(m.group.Start(name, seqnode, args...)), Addr: m.addrs[addr]})
}

func (m *manual) awaitReady() {
	config := must.Get(trust.Load(trust.Config{CA: m.path("tls/ca.crt"), Cert: m.path("tls/ops.crt"), Key: m.path("tls/ops.key")})).ClientConfig()
	m.https = &http.Client{Transport: &http.Transport{TLSClientConfig: config}}
	for _, s := range m.servers {
		awaitHTTP(m.t, m.https, http.StatusOK, "ok", "https://"+s.Addr+"/readyz")
	}
}

func (m *manual) expectMetrics(names []string) {
	var all string
	for _, s := range m.servers {
		all += must.Get(answers(m.https, http.StatusOK, "", "https://"+s.Addr+"/metrics", ""))
	}
	for _, name := range names {
		if !strings.Contains(all, "# TYPE "+name+" ") {
			m.t.Errorf("an alert uses %s, which no process has", name)
		}
	}
}
