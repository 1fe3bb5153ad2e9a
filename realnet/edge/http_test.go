package edge_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/realnet"
	"github.com/sequencer/sequencer/realnet/trust"
	"github.com/sequencer/sequencer/transport/wire"
)

type failure struct {
	Error, Code string
	Retryable   *bool
}

func TestSubmitAndQuery(t *testing.T) {
	s := newStack(t, stackConfig{app: counter.App()})
	for _, step := range []struct{ request, header, body, want string }{
		{"POST /v1/submit", "Content-Type: application/x-www-form-urlencoded", `{"delta":5}`, `{"seq":1,"total":5}`},
		{"POST /v1/submit", "Idempotency-Key: k", `{"delta":1}`, `{"seq":2,"total":6}`},
		{"POST /v1/submit", "idempotency-key: k", "{ \"delta\": 1 }\r\n", `{"seq":2,"total":6}`},
		{"POST /v1/submit?client=bob", "Idempotency-Key: k", `{"delta":1}`, `{"seq":3,"total":7}`},
		{"POST /v1/submit?expect_seq=4&raw", "Accept: */*", `{"delta":1}`, `{"seq":4,"replies":["eyJzZXEiOjQsInRvdGFsIjo4fQ=="]}`},
		{"POST /v1/submit?envelope=true", "Accept: */*",
			`{"inputs":[{"body":{"delta":1}},{"body":"{\"delta\":1}"},{"body_base64":"eyJkZWx0YSI6MX0="}],"expect_seq":5}`,
			`{"receipts":[{"seq":5,"body":"{\"seq\":5,\"total\":9}"},{"seq":6,"body":"{\"seq\":6,\"total\":10}"},{"seq":7,"body":"{\"seq\":7,\"total\":11}"}]}`},
		{"POST /v1/query", "Accept: */*", "", `{"seq":7,"total":11}`},
	} {
		response, got := s.do(step.request, step.body, step.header)
		if got != step.want || response.Header.Get("Content-Type") != "application/json" {
			t.Errorf("%s %s: %s %v, want %s", step.request, step.body, got, response.Header, step.want)
		}
	}
}

func TestErrorsNameTheCauseAndTakeNoSeq(t *testing.T) {
	s := newStack(t, stackConfig{app: counter.App()})
	const good = `{"delta":1}`
	s.do("POST /v1/submit", good, "Idempotency-Key: k")
	for _, c := range []struct {
		request, body string
		headers       []string
		status        int
		cause         string
	}{
		{"POST /v1/submit", `{"delta":"x"}`, nil, 400, `"delta" must be a whole number`},
		{"POST /v1/submit", "", nil, 400, "empty"},
		{"POST /v1/submit", strings.Repeat(" ", 6<<20), nil, 413, "limited to"},
		{"POST /v1/submit?raw", strings.Repeat("1", wire.MaxRequestBytes+1), nil, 413, "the limit is"},
		{"POST /v1/submit", good, []string{"Content-Encoding: gzip"}, 400, "gzip"},
		{"POST /v1/submit", `{"delta":2}`, []string{"Idempotency-Key: k"}, 422, "key"},
		{"POST /v1/submit", good, []string{"Idempotency-Key:"}, 400, "is empty"},
		{"POST /v1/submit", good, []string{"Idempotency-Key: \xff"}, 400, "UTF-8"},
		{"POST /v1/submit", good, []string{"Idempotency-Key: a", "Idempotency-Key: b"}, 400, "more than once"},
		{"POST /v1/submit?client=%ff", good, nil, 400, "UTF-8"},
		{"POST /v1/submit?expect_seq=1", good, nil, 409, "seq"},
		{"POST /v1/submit?expect_seq=0", good, nil, 400, "at least 1"},
		{"POST /v1/submit?envelope", `{"inputs":[{"body":{"delta":1}}],"expect_seq":0}`, nil, 400, "at least 1"},
		{"POST /v1/submit?expect_seq=-1", good, nil, 400, "whole number"},
		{"POST /v1/submit?expect-seq=1", good, nil, 400, "expect_seq"},
		{"POST /v1/submit?expect_seq=1;raw", good, nil, 400, "malformed"},
		{"POST /v1/submit?raw=maybe", good, nil, 400, "true or false"},
		{"POST /v1/submit?envelope", good, nil, 400, "delta"},
		{"POST /v1/submit?envelope", `{"inputs":[]}`, nil, 400, "no input"},
		{"POST /v1/submit?envelope", `{"inputs":[{}]}`, nil, 400, "body_base64"},
		{"POST /v1/submit?envelope", `{"inputs":[{"body":{"delta":1}},{"body":1}]}`, nil, 400, "input 2 of 2"},
		{"POST /v1/submit?envelope&expect_seq=2", `{"inputs":[{"body":{"delta":1}}],"expect_seq":3}`, nil, 400, "twice"},
		{"POST /v1/submit?envelope", `{"inputs":[{"body":{"delta":1},"number":1,"signature":"AAAA"}]}`, nil, 403, "signature"},
		{"POST /v1/submit", good, []string{"Origin: http://other.example"}, 403, "origin"},
		{"POST /v1/submit", good, []string{"Host: other.example", "Origin: http://other.example"}, 403, "other.example"},
		{"GET /v1/submit", "", nil, 400, "POST"},
		{"PUT /v1/submit", good, nil, 405, "POST"},
		{"POST /v1/query", "x", nil, 400, "not JSON"},
		{"GET /v1/records?from=x", "", nil, 400, "from must be"},
		{"GET /v1/proof/first", "", nil, 400, "the seq must be"},
		{"GET /v1/topics/counter", "", nil, 400, "WebSocket"},
		{"GET /v1/nothing", "", nil, 404, "submit"},
	} {
		response, body := s.do(c.request, c.body, c.headers...)
		var f failure
		if json.Unmarshal([]byte(body), &f) != nil || response.StatusCode != c.status ||
			!strings.Contains(f.Error, c.cause) || f.Code == "" || f.Retryable == nil || *f.Retryable {
			t.Errorf("%s %q: %d %s, want %d and %q", c.request, c.headers, response.StatusCode, body, c.status, c.cause)
		}
	}
	if _, got := s.do("POST /v1/submit", good); got != `{"seq":2,"total":2}` {
		t.Errorf("afterwards: %s", got)
	}
}

func TestOtherOriginsGetNoWebSocket(t *testing.T) {
	s := newStack(t, stackConfig{})
	for _, path := range []string{"/v1/submit", "/v1/topics/news"} {
		for want, headers := range map[int][][]string{
			http.StatusSwitchingProtocols: {{"Origin: http://" + s.addr}},
			http.StatusForbidden:          {{"Origin: http://127.0.0.1:1"}, {"Origin: null"}, {"Host: other.example", "Origin: http://other.example"}},
		} {
			for _, lines := range headers {
				conn, response, err := websocket.DefaultDialer.DialContext(s.ctx, "ws://"+s.addr+path, header(lines))
				if err == nil {
					conn.Close()
				}
				if response.StatusCode != want {
					t.Errorf("%s with %q: %s", path, lines, response.Status)
				}
			}
		}
	}
}

func TestRecordsAndProofs(t *testing.T) {
	s := newStack(t, stackConfig{})
	s.post("a,,1", "a,,2", "a,,\xff", "a,,4")
	_, body := s.do("GET /v1/records?from=2&limit=2&follow", "")
	var lines [2]struct {
		Seq   uint64
		Input string
		Raw   []byte
	}
	decoder := json.NewDecoder(strings.NewReader(body))
	if decoder.Decode(&lines[0]) != nil || decoder.Decode(&lines[1]) != nil || decoder.More() ||
		lines[0].Seq != 2 || lines[0].Input != "a,,2" || lines[1].Seq != 3 {
		t.Fatalf("records: %s", body)
	}
	if response, body := s.do("GET /v1/records?from=99", ""); response.StatusCode != http.StatusOK || body != "" {
		t.Errorf("past the end: %s %s", response.Status, body)
	}

	_, body = s.do("GET /v1/proof/2", "")
	var proof evidence.Proof
	if err := json.Unmarshal([]byte(body), &proof); err != nil {
		t.Fatalf("%v: %s", err, body)
	}
	verifier := evidence.Verifier{Cluster: "test", Keys: []evidence.PublicKey{s.key}}
	if _, err := proof.Verify(verifier); err != nil || proof.Leaf != evidence.LeafHash(lines[0].Raw) {
		t.Errorf("%v: %s", err, body)
	}
	_, body = s.do("GET /v1/checkpoint?at_least=4", "")
	if statement, err := verifier.Open(evidence.Checkpoint(body)); err != nil || statement.Size != 4 {
		t.Errorf("%v: %s", err, body)
	}
}

func TestCallersAreWhoTheirTokensSay(t *testing.T) {
	dir := t.TempDir()
	authority := must.Get(trust.OpenAuthority(dir))
	self := env.Identity{Name: "host", Rights: []env.Right{wire.RightGateway, wire.RightJournal}}
	if err := authority.Issue(self, []string{"127.0.0.1"}, time.Hour); err != nil {
		t.Fatal(err)
	}
	config := authority.Config(self.Name)
	config.Tokens = filepath.Join(dir, "tokens")
	token := "access_token=" + must.Get(trust.AddToken(config.Tokens, env.Identity{Name: "alice"}))
	s := newStack(t, stackConfig{host: realnet.HostConfig{Credentials: must.Get(trust.Load(config))}})
	tlsConfig := must.Get(trust.Load(trust.Config{CA: config.CA})).ClientConfig()
	tlsConfig.NextProtos = nil
	client := http.Client{Transport: &http.Transport{TLSClientConfig: tlsConfig, DisableKeepAlives: true}}

	for _, c := range []struct {
		method, path, body string
		want               int
	}{
		{"POST", "submit", "a,,x", 401},
		{"POST", "submit?client=bob&" + token, "a,,x", 403},
		{"POST", "query?client=bob&" + token, "", 403},
		{"GET", "records?" + token, "", 403},
		{"POST", "submit?" + token, "a,bob,secret", 200},
		{"POST", "submit?" + token, "a,alice,hers", 200},
	} {
		response := must.Get(client.Do(must.Get(http.NewRequestWithContext(s.ctx, c.method, "https://"+s.addr+"/v1/"+c.path, strings.NewReader(c.body)))))
		if body := must.Get(io.ReadAll(response.Body)); response.StatusCode != c.want {
			t.Errorf("%s: %s %s, want %d", c.path, response.Status, body, c.want)
		}
		response.Body.Close()
	}

	dialer, url := websocket.Dialer{TLSClientConfig: tlsConfig}, fmt.Sprintf("wss://%s/v1/topics/a?from=1&%s", s.addr, token)
	if _, response, _ := dialer.DialContext(s.ctx, url+"&client=bob", nil); response.StatusCode != http.StatusForbidden {
		t.Errorf("subscribing as bob: %s", response.Status)
	}
	conn, _, err := dialer.DialContext(s.ctx, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if got := s.read(conn); got != "hers" {
		t.Errorf("alice's first message is %q", got)
	}
}
