package browsertest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/realnet/harness"
)

// await waits until an element of a live page shows a text.
func (p tab) await(selector, text string) {
	p.t.Helper()
	for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		if eval[bool](p, fmt.Sprintf("document.querySelector(%q).innerText.includes(%q)", selector, text)) {
			break
		}
	}
	p.expect(selector, text)
}

func TestConsole(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	newKey := func() (text, public string) {
		text, err := evidence.GenerateKey(rand.Reader, "signer")
		check(err)
		key, err := evidence.ParsePrivateKey([]byte(text))
		check(err)
		return text, key.Public().String()
	}

	t.Chdir("..") // only the main module has all that seqnode needs
	program, err := harness.Build(ctx, t.TempDir(), harness.Seqnode)
	t.Chdir("browsertest")
	check(err)
	cluster, err := harness.StartCluster(ctx, harness.ClusterConfig{Program: program, Dir: t.TempDir(), Cluster: "ledger", App: "counter"})
	check(err)
	cluster.CloseAfter(t)
	keyFile := filepath.Join(t.TempDir(), "signer.key")
	private, public := newKey()
	check(os.WriteFile(keyFile, []byte(private), 0o600))
	signer, err := cluster.AddGateway("signer", "signer", "--signing-key", keyFile)
	check(err)
	check(signer.WaitReady(ctx))

	page := open(t, signer.URL("/"))
	page.await("#ready", "3 of 3")
	page.await("#records-note", "Nothing has been submitted")

	const markup = `<b id="injected">alice</b>`
	sdk, err := client.New(cluster.Addrs(), client.Options{Name: markup})
	check(err)
	defer sdk.Close()
	for i := range 1037 {
		check(sdk.SubmitAsync(ctx, fmt.Appendf(nil, `{"delta":%d}`, i), func([]client.Receipt, error) {}))
	}
	check(sdk.Flush(ctx))
	page.await("#last", "1,037")
	page.await("#records", `{"delta":1036}`)
	page.expect("#records", markup)

	leader, err := cluster.Leader(ctx)
	check(err)
	page.await("#leader", fmt.Sprint("node ", leader.ID))
	leader.Kill()
	page.await("#members", "unreachable")
	page.await("#ready", "2 of 3")

	prove := func(seq int, key, verdict string) {
		t.Helper()
		run(page, chromedp.Evaluate[chromedp.Void](fmt.Sprintf(
			"document.getElementById('proof-seq').value = %d; document.getElementById('proof-key').value = %q", seq, key)))
		page.click("#proof button")
		page.await("#verdict", verdict)
	}
	if shown := eval[string](page, "document.getElementById('proof-key').value"); shown != public {
		t.Errorf("the page offers the key %q", shown)
	}
	for _, seq := range []int{1, 700, 1024, 1025, 1036, 1037} {
		prove(seq, public, fmt.Sprintf("Verified. Record %d is", seq))
	}
	page.screenshot("console")
	_, stranger := newKey()
	prove(5, stranger, "not signed by that key")
	prove(9999, public, "Not verified")

	verdict := run(page, chromedp.Evaluate[string](fmt.Sprintf(`(async () => {
		const { verify } = await import('/console/proof.js');
		const proof = await (await fetch('/v1/proof/5')).json();
		return verify({ ...proof, record: btoa('forged') }, 5n, 'ledger', %q).then(String, error => error.message);
	})()`, public), chromedp.EvalAwaitPromise))
	if verdict != "the record does not lead to the signed root" {
		t.Errorf("a forged record gives %q", verdict)
	}
}
