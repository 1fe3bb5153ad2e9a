package realnet_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/realnet"
)

func idle(env.Env) {}

func TestADirectoryHasOneOwner(t *testing.T) {
	h, config := newHost(t, realnet.HostConfig{}), realnet.ProcessConfig{Dir: filepath.Join(t.TempDir(), "new", "data")}
	owner := must.Get(h.Start(config, idle))
	if _, err := h.Start(config, idle); !errors.Is(err, realnet.ErrLocked) {
		t.Errorf("a second owner: %v", err)
	}
	must.Get(h.Start(realnet.ProcessConfig{Dir: config.Dir, ReadOnly: true}, idle))
	owner.Stop()
	if _, err := h.Start(config, idle); err != nil {
		t.Errorf("after the owner has stopped: %v", err)
	}
}

func TestAProcessStaysWithinItsDisk(t *testing.T) {
	for _, c := range []struct {
		config realnet.ProcessConfig
		path   string
		want   error
	}{
		{realnet.ProcessConfig{Dir: t.TempDir()}, "../outside", fs.ErrInvalid},
		{realnet.ProcessConfig{Dir: t.TempDir(), ReadOnly: true}, "file", fs.ErrPermission},
	} {
		err := realnet.Run(deadline(t), realnet.HostConfig{}, c.config, func(e env.Env) {
			e.Disk().Open(c.path, env.Create, func(_ env.File, err error) { e.Stop(err) })
		})
		if !errors.Is(err, c.want) {
			t.Errorf("creating %s: %v, want %v", c.path, err, c.want)
		}
	}
}

func TestCallReachesTheLoopUntilItStops(t *testing.T) {
	var e env.Env
	p, cause := start(t, newHost(t, realnet.HostConfig{}), func(own env.Env) { e = own }), errors.New("enough")
	if err := p.Call(t.Context(), func() { e.Stop(cause) }); err != nil {
		t.Fatal(err)
	}
	if err := p.Call(t.Context(), func() { t.Error("ran after Stop") }); !errors.Is(err, realnet.ErrStopped) {
		t.Errorf("Call after Stop: %v", err)
	}
	if !errors.Is(p.Err(), cause) || p.Post(func() {}) {
		t.Errorf("Err is %v, or Post still works", p.Err())
	}
}

func TestPipeCarriesIdentityAndPushesBack(t *testing.T) {
	h := newHost(t, realnet.HostConfig{})
	if _, err := h.Connect("greet", env.Identity{}); !errors.Is(err, env.ErrRefused) {
		t.Errorf("before anything listens: %v", err)
	}
	p := start(t, h, greeter)
	pipe := must.Get(h.Connect("greet", env.Identity{Name: "alice"}))
	if got := string(must.Get(pipe.Recv(deadline(t)))); got != "{alice [] false}" {
		t.Errorf("greeted as %s", got)
	}

	stall, large := make(chan struct{}), make([]byte, 1<<20)
	p.Post(func() { <-stall })
	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := errors.Join(pipe.Send(brief, large), pipe.Send(brief, large)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("sending to a stalled process: %v", err)
	}
	close(stall)
	if err := pipe.Send(deadline(t), large); err != nil {
		t.Errorf("once it has caught up: %v", err)
	}
	p.Stop()
	if _, err := pipe.Recv(deadline(t)); !errors.Is(err, env.ErrClosed) {
		t.Errorf("after it has stopped: %v", err)
	}
}

// The file is long enough for its start to be evicted from the page cache.
func TestALongFileReadsBackAfterItsSync(t *testing.T) {
	const far = 40 << 20
	dir := t.TempDir()
	err := realnet.Run(deadline(t), realnet.HostConfig{}, realnet.ProcessConfig{Dir: dir}, func(e env.Env) {
		orStop := func(err error) {
			if err != nil {
				e.Stop(err)
			}
		}
		e.Disk().Open("long", env.Create, func(f env.File, err error) {
			if orStop(err); err == nil {
				f.WriteAt(0, []byte("start"), orStop)
				f.WriteAt(far, []byte("synced"), orStop)
				f.Sync(orStop)
				f.WriteAt(far-7, []byte("and un-"), e.Stop)
				f.Close()
			}
		})
	})
	if data := must.Get(os.ReadFile(filepath.Join(dir, "long"))); err != nil || string(data[:5])+string(data[far-7:]) != "startand un-synced" {
		t.Errorf("the file has lost data, or: %v", err)
	}
}
