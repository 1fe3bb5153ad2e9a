package main

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/realnet/harness"
)

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	must.Succeed(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestAnInputReachesSubscribersAndSignersThroughARelay(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "counter")
	input := addGateway(t, c, "input")
	relay := addGateway(t, c, "relay", "--node-dir", c.Nodes[0].DataDir)
	output := addGateway(t, c, "output", "--nodes", relay.Addr)
	signer := addGateway(t, c, "signer", "--signing-key", writeFile(t, must.Get(evidence.GenerateKey(rand.Reader, "signer"))))

	subscriber := subscribe(t, output.Addr, counter.Topic)
	for _, want := range []string{`{"seq":1,"total":5}`, `{"seq":2,"total":10}`} {
		reply := expectHTTP(t, http.StatusOK, want, input.URL("/v1/submit"), `{"delta":5}`)
		if broadcast := receive(t, subscriber); broadcast != reply {
			t.Fatalf("the reply is %q, and the broadcast %q", reply, broadcast)
		}
	}
	awaitHTTP(t, http.DefaultClient, http.StatusOK, `"checkpoint":"sequencer/local\n2\n`, signer.URL("/v1/proof/2"))
	awaitHTTP(t, http.DefaultClient, http.StatusOK, `sequencer_signer_lag_records{process="signer"} 0`, signer.URL("/metrics"))
	expectHTTP(t, http.StatusNotFound, "this is a node", c.Nodes[0].URL("/v1/submit"), `{"delta":5}`)

	// Each has a stream open: the subscriber's, or the next gateway's.
	for _, s := range append([]*harness.Server{relay, output, signer, input}, c.Nodes...) {
		must.Succeed(t, s.Terminate(soon(t)))
	}
}

func TestATamperedEnvelopeStopsAtTheGateway(t *testing.T) {
	t.Parallel()
	key := must.Get(evidence.ParsePrivateKey([]byte(must.Get(evidence.GenerateKey(rand.Reader, "alice")))))
	registry := writeFile(t, key.Public().String())
	c := startCluster(t, "counter", "--client-keys", registry)
	url := addGateway(t, c, "input", "--client-keys", registry).URL("/v1/submit?envelope&client=alice")
	signature := base64.StdEncoding.EncodeToString(key.SignInput(c.ID, "alice", 1, counter.Input(5)))
	envelope := func(delta, number int) string {
		return fmt.Sprintf(`{"inputs":[{"body":{"delta":%d},"number":%d,"signature":%q}]}`, delta, number, signature)
	}

	expectHTTP(t, http.StatusOK, `"seq":1`, url, envelope(5, 1))
	expectSameJournals(t, c.Nodes, 1)
	for _, n := range c.Nodes { // so any answer is the gateway's own
		n.Kill()
	}
	expectHTTP(t, http.StatusForbidden, "signature", url, envelope(500, 1))
	expectHTTP(t, http.StatusForbidden, "signature", url, envelope(5, 2))
	expectHTTP(t, http.StatusForbidden, "sign", url, `{"inputs":[{"body":{"delta":5}}]}`)
}
