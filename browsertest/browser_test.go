// Package browsertest opens the project's pages in Chromium. It is a module of
// its own, so that users do not depend on a browser driver.
//
// The browser is $CHROMIUM, or else the first that chromedp finds. With
// -screenshots DIR, each test leaves a picture there.
package browsertest

import (
	"context"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "a directory for pictures of the pages")

// A tab is a page in a browser of its own. Any error in it fails the test, and so
// does a request to anywhere but where the page came from.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func open(t *testing.T, url string) tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU, chromedp.WindowSize(1400, 1000), chromedp.StartTimeout(time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // Chromium does not start as root otherwise
	}
	if path := os.Getenv("CHROMIUM"); path != "" {
		options = append(options, chromedp.ExecPath(path))
	}
	ctx, expire := context.WithTimeout(context.Background(), 3*time.Minute)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)

	var mu sync.Mutex
	var problems []string
	origin := url[:strings.LastIndexByte(url, '/')+1]
	ctx, _ = chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			problems = append(problems, e.ExceptionDetails.Exception.Description)
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(e.Request.URL, origin) && !strings.HasPrefix(e.Request.URL, "data:") {
				problems = append(problems, "the page asked for "+e.Request.URL)
			}
		}
	}))
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx) // quit ends the browser in any case
		quit()
		expire()
		mu.Lock()
		defer mu.Unlock()
		for _, problem := range problems {
			t.Error(problem)
		}
	})
	page := tab{t, ctx}
	page.do(chromedp.Navigate(url))
	return page
}

// openWritten opens a page from a file, as people do.
func openWritten(t *testing.T, write func(io.Writer) error) tab {
	var page strings.Builder
	if err := write(&page); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "page.html")
	if err := os.WriteFile(path, []byte(page.String()), 0o644); err != nil {
		t.Fatal(err)
	}
	return open(t, "file://"+path)
}

func run[T any](p tab, action chromedp.Action[T]) T {
	p.t.Helper()
	result, err := chromedp.Run(p.ctx, action)
	if err != nil {
		p.t.Fatal(err)
	}
	return result
}

// do runs actions, and waits for the frame that they cause.
func (p tab) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	run(p, chromedp.Steps(actions...))
	run(p, chromedp.Evaluate[chromedp.Void](`new Promise((done) => requestAnimationFrame(() => setTimeout(done)))`, chromedp.EvalAwaitPromise))
}

func (p tab) click(selector string) {
	p.t.Helper()
	p.do(chromedp.Click(chromedp.CSS(selector)))
}

func eval[T any](p tab, script string) T {
	p.t.Helper()
	return run(p, chromedp.Evaluate[T](script))
}

// expect checks that an element shows each of some texts.
func (p tab) expect(selector string, texts ...string) {
	p.t.Helper()
	shown := eval[string](p, "document.querySelector(`"+selector+"`).innerText")
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			p.t.Errorf("%s lacks %q:\n%s", selector, text, shown)
		}
	}
}

func (p tab) screenshot(name string) {
	p.t.Helper()
	if *screenshots == "" {
		return
	}
	png := run(p, chromedp.FullScreenshot(100))
	if err := os.WriteFile(filepath.Join(*screenshots, name+".png"), png, 0o644); err != nil {
		p.t.Fatal(err)
	}
}
