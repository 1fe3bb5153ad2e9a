package main

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/internal/must"
)

func TestDev(t *testing.T) {
	t.Parallel()
	g := newGroup(t)
	addr, dir := must.Get(g.FreeAddr()), filepath.Join(g.Dir(), "data")
	base := "http://" + addr
	dev := must.Get(g.Start("dev", seqnode, "dev", "--app", "counter", "--dir", dir, "--http", addr))
	announced := func(times int) {
		t.Helper()
		eventually(t, func() error {
			if curl := `curl -d '{"delta":5}' ` + base + "/v1/submit"; strings.Count(dev.Log(), curl) != times {
				return fmt.Errorf("it has not printed %s", curl)
			}
			return nil
		})
	}
	announced(1)

	expectHTTP(t, http.StatusOK, `{"seq":1,"total":5}`, base+"/v1/submit", `{"delta":5}`)
	expectHTTP(t, http.StatusBadRequest, "delta", base+"/v1/submit", `{"delta":"five"}`)
	expectHTTP(t, http.StatusForbidden, "origin", base+"/v1/submit", `{"delta":5}`, "Origin", "http://elsewhere.example")
	expectExit(t, 0, `{"seq":2,"total":7}`, seqctl, "--addr", addr, "submit", `{"delta":2}`)
	for path, text := range map[string]string{
		"/healthz": "ok", "/readyz": "ok", "/": "<h1>", "/v1/records": `"seq":2`, "/v1/proof/2": "checkpoint",
		"/metrics": `sequencer_node_records_total{process="node3"} 2`, "/console/cluster": "leader", "/console/records": "total",
	} {
		awaitHTTP(t, http.DefaultClient, http.StatusOK, text, base+path)
	}
	expectHTTP(t, http.StatusNotFound, "", base+"/debug/pprof/", "")
	conn := must.Get(grpc.NewClient(addr, grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	watch := must.Get(health.NewHealthClient(conn).Watch(soon(t), &health.HealthCheckRequest{}))
	for must.Get(watch.Recv()).Status != health.HealthCheckResponse_SERVING {
		t.Log("not serving yet")
	}
	expectExit(t, 1, "in use by another process", seqnode, "dev", "--dir", dir, "--http", must.Get(g.FreeAddr()))

	receive(t, subscribe(t, addr, counter.Topic))
	must.Succeed(t, dev.Terminate(soon(t)))
	expectExit(t, 2, `holds the application "counter"`, seqnode, "dev", "--app", "kv", "--dir", dir, "--http", addr)

	var state struct{ Addrs [][]string }
	must.Succeed(t, json.Unmarshal(must.Get(os.ReadFile(filepath.Join(dir, "dev.json"))), &state))
	for _, had := range state.Addrs {
		if squatter, err := net.Listen("tcp", had[0]); err == nil { // or else someone has it already
			defer squatter.Close()
		}
	}
	must.Succeed(t, dev.Start())
	announced(2)
	expectHTTP(t, http.StatusOK, `{"seq":3,"total":12}`, base+"/v1/submit", `{"delta":5}`)
	if status := expectExit(t, 0, "leader", seqctl, "--addr", addr, "status"); strings.Contains(status, state.Addrs[0][0]) {
		t.Errorf("the members still have their old addresses:\n%s", status)
	}

	dev.Kill()
	must.Succeed(t, dev.Start())
	announced(3)
	expectHTTP(t, http.StatusOK, `"total":12`, base+"/v1/query", `{}`)
}
