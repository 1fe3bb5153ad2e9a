package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/realnet/harness"
)

func TestTheREADMEsRequestsWork(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	}
	g := newGroup(t)
	dev := harness.Server{Addr: must.Get(g.FreeAddr())}
	dev.Process = must.Get(g.Start("dev", seqnode, "dev", "--dir", filepath.Join(g.Dir(), "data"), "--http", dev.Addr))
	must.Succeed(t, dev.WaitReady(soon(t)))
	readme := strings.ReplaceAll(string(must.Get(os.ReadFile("../../README.md"))), "127.0.0.1:8080", dev.Addr)
	requests := regexp.MustCompile(`(?m)^curl ([^#\n]*)(?:# (.*))?$`).FindAllStringSubmatch(readme, -1)
	if len(requests) == 0 {
		t.Fatal("the README has no curl command")
	}
	for _, request := range requests {
		expectExit(t, 0, request[2], "sh", "-c", "curl --fail --noproxy '*' "+request[1])
	}
}
