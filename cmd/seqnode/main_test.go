package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/realnet/harness"
)

// These tests run the compiled programs, as separate processes.
var seqnode, seqctl string

// patience bounds one wait, generously: the machine may be busy.
const patience = time.Minute

func TestMain(m *testing.M) {
	dir := must.Get(os.MkdirTemp("", "seqnode-test"))
	defer os.RemoveAll(dir)
	seqnode = must.Get(harness.Build(context.Background(), dir, harness.Seqnode))
	seqctl = must.Get(harness.Build(context.Background(), dir, harness.Seqctl))
	m.Run()
}

func soon(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	must.Succeed(t, harness.Poll(soon(t), try))
}

func newGroup(t *testing.T) *harness.Group {
	g := must.Get(harness.NewGroup(t.TempDir()))
	g.CloseAfter(t)
	return g
}

func startCluster(t *testing.T, app string, nodeArgs ...string) *harness.Cluster {
	t.Helper()
	c, err := harness.StartCluster(soon(t), harness.ClusterConfig{
		Program: seqnode, Dir: t.TempDir(), App: app,
		NodeArgs: func(*harness.Cluster, *harness.Server) []string { return nodeArgs },
	})
	must.Succeed(t, err)
	c.CloseAfter(t)
	return c
}

func leaderOf(t *testing.T, c *harness.Cluster) *harness.Server {
	t.Helper()
	leader, err := c.Leader(soon(t))
	must.Succeed(t, err)
	return leader
}

func addGateway(t *testing.T, c *harness.Cluster, kind string, args ...string) *harness.Server {
	t.Helper()
	s := must.Get(c.AddGateway(kind, kind, args...))
	must.Succeed(t, s.WaitReady(soon(t)))
	return s
}

func restart(t *testing.T, s *harness.Server) {
	t.Helper()
	must.Succeed(t, s.Start())
	must.Succeed(t, s.WaitReady(soon(t)))
}

func connect(t *testing.T, addrs string, o client.Options) *client.Client {
	o.Timeout = patience
	c := must.Get(client.New(addrs, o))
	t.Cleanup(func() { c.Close() })
	return c
}

// command runs a program to its end, and returns its output and exit code.
func command(t *testing.T, program string, args ...string) (string, int) {
	cmd := exec.CommandContext(soon(t), program, args...)
	output, _ := cmd.CombinedOutput() // the exit code tells
	return string(output), cmd.ProcessState.ExitCode()
}

// expectExit returns the output, which must contain text.
func expectExit(t *testing.T, wantCode int, text, program string, args ...string) string {
	t.Helper()
	output, code := command(t, program, args...)
	if code != wantCode || !strings.Contains(output, text) {
		t.Fatalf("%s exits with %d, and not with %d and %q:\n%s", args, code, wantCode, text, output)
	}
	return output
}

// fetch is curl: a body makes it a POST, of a form.
func fetch(via *http.Client, url, body string, header ...string) (int, string, error) {
	method := http.MethodGet
	if body != "" {
		method, header = http.MethodPost, append(header, "Content-Type", "application/x-www-form-urlencoded")
	}
	r := must.Get(http.NewRequest(method, url, strings.NewReader(body)))
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	r.Close = true
	response, err := via.Do(r)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return response.StatusCode, string(answer), err
}

func answers(via *http.Client, status int, text, url, body string, header ...string) (string, error) {
	got, answer, err := fetch(via, url, body, header...)
	if err == nil && (got != status || !strings.Contains(answer, text)) {
		err = fmt.Errorf("%s %s gives %d, and not %d with %q:\n%s", url, body, got, status, text, answer)
	}
	return answer, err
}

// expectHTTP returns the answer, which must contain text.
func expectHTTP(t *testing.T, status int, text, url, body string, header ...string) string {
	t.Helper()
	answer, err := answers(http.DefaultClient, status, text, url, body, header...)
	must.Succeed(t, err)
	return answer
}

func awaitHTTP(t *testing.T, via *http.Client, status int, text, url string, header ...string) {
	t.Helper()
	eventually(t, func() error {
		_, err := answers(via, status, text, url, "", header...)
		return err
	})
}

func subscribe(t *testing.T, addr, topic string) *websocket.Conn {
	t.Helper()
	conn, _, err := websocket.DefaultDialer.DialContext(soon(t), "ws://"+addr+"/v1/topics/"+topic+"?from=1", nil)
	must.Succeed(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func receive(t *testing.T, conn *websocket.Conn) string {
	t.Helper()
	must.Succeed(t, conn.SetReadDeadline(time.Now().Add(patience)))
	_, msg, err := conn.ReadMessage()
	must.Succeed(t, err)
	return string(msg)
}

// expectSameJournals compares the files, once each holds exactly the records.
func expectSameJournals(t *testing.T, nodes []*harness.Server, records uint64) {
	t.Helper()
	var first []byte
	for i, n := range nodes {
		eventually(t, func() error {
			frames, err := n.Journal()
			if err != nil {
				return err
			}
			if end, err := frames.Verify(record.Position{}); err != nil || end.Seq != records {
				return fmt.Errorf("the journal of %s ends at seq %d, not %d (%w)", n.Name, end.Seq, records, err)
			}
			if i == 0 {
				first = frames
			} else if !bytes.Equal(frames, first) {
				t.Fatalf("the journals of %s and %s differ", nodes[0].Name, n.Name)
			}
			return nil
		})
	}
}
