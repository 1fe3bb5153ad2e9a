//go:build unix

package tutorials_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// pageAddr stands for a free port.
const pageAddr = "127.0.0.1:8080"

var fence = regexp.MustCompile("(?ms)^```(\\w*)(?: (file|try)=(\\S+))?\n(.*?)^```$")

// A reader acts on a page's code blocks:
//
//	go file=NAME      saves the file
//	diff file=NAME    changes it
//	diff try=NAME     changes it until the end of the next console block
//	console           runs each "$ " line, and expects the lines after it
type reader struct {
	*testing.T
	dir, addr string
	undo      func()
}

func follow(t *testing.T, page, module string) *reader {
	r := &reader{T: t, dir: t.TempDir(), addr: freeAddr(t), undo: func() {}}
	r.startModule(module)
	for _, block := range fence.FindAllStringSubmatch(readFile(t, checkout, "docs", page), -1) {
		switch language, verb, name, text := block[1], block[2], block[3], block[4]; {
		case language == "console":
			for _, step := range strings.Split("\n"+strings.ReplaceAll(text, pageAddr, r.addr), "\n$ ")[1:] {
				command, want, _ := strings.Cut(step, "\n")
				r.run(command, want)
			}
			r.undo()
			r.undo = func() {}
		case language == "diff":
			before := r.read(name)
			r.write(name, r.patched(before, text))
			if verb == "try" {
				r.undo = func() { r.write(name, before) }
			}
		case name != "":
			r.write(name, text)
		}
	}
	return r
}

// startModule does what go get and go mod tidy would, without the network.
func (r *reader) startModule(module string) {
	root, err := filepath.Abs(checkout)
	if err != nil {
		r.Fatal(err)
	}
	ours := strings.Replace(readFile(r.T, root, "go.mod"), "module "+modulePath, "module "+module, 1)
	r.write("go.mod", fmt.Sprintf("%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", ours, modulePath, root))
	r.write("go.sum", readFile(r.T, root, "go.sum"))
}

func (r *reader) read(name string) string { return readFile(r.T, r.dir, name) }

func (r *reader) write(name, text string) {
	path := filepath.Join(r.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		r.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		r.Fatal(err)
	}
}

func (r *reader) patched(text, diff string) string {
	var before, after string
	for line := range strings.Lines(diff) {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	if strings.Count(text, before) != 1 {
		r.Fatalf("this change does not fit in exactly one place:\n%s", diff)
	}
	return strings.Replace(text, before, after, 1)
}

// run runs a command, which must fail if and only if the page shows FAIL. One that
// ends in & is left running, once it has printed what the page shows.
func (r *reader) run(command, want string) {
	ctx, cancel := context.WithTimeout(r.Context(), 8*time.Minute)
	r.Cleanup(cancel)
	command, background := strings.CutSuffix(command, " &")
	log, err := os.CreateTemp(r.TempDir(), "output")
	if err != nil {
		r.Fatal(err)
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, "sh", "-c", "exec "+command)
	cmd.Dir, cmd.Stdout, cmd.Stderr = r.dir, log, log
	// Debugging information and vet would take most of the time.
	cmd.Env = append(cmd.Environ(), "GOPROXY=off", "GOWORK=off", "no_proxy=127.0.0.1", "GOFLAGS=-buildvcs=false -ldflags=-w -vet=off")
	if err := cmd.Start(); err != nil {
		r.Fatal(err)
	}
	exited := make(chan struct{})
	go func() { _ = cmd.Wait(); close(exited) }()
	r.Cleanup(func() { <-exited })

	expected := pattern(want)
	for running := true; running; {
		select {
		case <-exited:
			running = false
		case <-time.After(50 * time.Millisecond):
			if background && expected.MatchString(readFile(r.T, log.Name())) {
				return
			}
		}
	}
	got, state := readFile(r.T, log.Name()), cmd.ProcessState
	r.Logf("$ %s (%v of CPU)\n%s", command, state.UserTime()+state.SystemTime(), got)
	if background || state.Success() == strings.Contains(want, "FAIL") || !expected.MatchString(got) {
		r.Fatalf("%s ended with %v, and the page shows:\n%s", command, state, want)
	}
}

// pattern matches an output that has these lines in order, whatever their spacing,
// with "..." for any text.
func pattern(lines string) *regexp.Regexp {
	expr := "(?m)"
	for line := range strings.Lines(lines) {
		words := regexp.QuoteMeta(strings.Join(strings.Fields(line), " "))
		if words != "" {
			expr += `^[ \t]*` + strings.NewReplacer(`\.\.\.`, `.*`, " ", `[ \t]+`).Replace(words) + `[ \t]*$(?s:.*)`
		}
	}
	return regexp.MustCompile(expr)
}

func freeAddr(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().String()
}
