//go:build unix

package harness

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestAProcessLivesAndDiesAsTold(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	g, err := NewGroup(t.TempDir())
	check(err)
	defer g.Close()
	p, err := g.Start("sleeper", "sh", "-c", "echo up; exec sleep 600")
	check(err)
	started := func(times int) error {
		return Poll(ctx, func() error {
			if log := p.Log(); log != strings.Repeat("up\n", times) {
				return fmt.Errorf("the log is %q", log)
			}
			return nil
		})
	}
	check(started(1))

	check(errors.Join(p.Pause(), p.Resume()))
	if err := p.Terminate(ctx); !errors.As(err, new(*exec.ExitError)) || p.Running() {
		t.Errorf("after SIGTERM: %v", err)
	}
	check(p.Start())
	check(started(2))
	check(p.Pause())
	g.Close()
	if p.Running() || p.Start() == nil {
		t.Error("a process outlives its group")
	}
}

func TestAMissingProgramIsAnError(t *testing.T) {
	g, _ := NewGroup(t.TempDir())
	defer g.Close()
	if p, err := g.Start("ghost", "./no-such-program"); err == nil || p.Running() {
		t.Errorf("got %v", err)
	}
}

func TestAFreeAddrIsReserved(t *testing.T) {
	g, _ := NewGroup(t.TempDir())
	defer g.Close()
	addr, err := g.FreeAddr()
	if err != nil {
		t.Fatal(err)
	}
	if twin, err := net.ListenPacket("udp", addr); err == nil {
		twin.Close()
		t.Error("another group could take the port")
	}
}
