package realnet_test

import (
	"context"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/env/envtest"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/realnet"
)

const (
	anyPort  = "127.0.0.1:0"
	patience = 30 * time.Second
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformance(t *testing.T) {
	envtest.Run(t, func(t *testing.T, server, client func(env.Env)) error {
		start(t, newHost(t, realnet.HostConfig{Listen: anyPort}), server)
		return realnet.Run(t.Context(), realnet.HostConfig{Listen: anyPort}, realnet.ProcessConfig{Dir: t.TempDir()}, client)
	})
}

func newHost(t testing.TB, c realnet.HostConfig) *realnet.Host {
	h := must.Get(realnet.NewHost(c))
	t.Cleanup(h.Close)
	h.Serve()
	return h
}

func start(t testing.TB, h *realnet.Host, main func(env.Env)) *realnet.Process {
	return must.Get(h.Start(realnet.ProcessConfig{Dir: t.TempDir()}, main))
}

func deadline(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
