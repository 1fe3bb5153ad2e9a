package kit_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.uber.org/mock/gomock"
	"pgregory.net/rapid"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/kit"
	"github.com/sequencer/sequencer/sim/simtest"
)

//go:generate go run go.uber.org/mock/mockgen -source=kit_test.go -destination=mock_test.go -package=kit_test

type Store interface {
	Get(key string, done func(string, error))
	Size(ctx context.Context, keys ...string) (int64, error)
	Watch(changed func(key string), failed func(error)) (cancel func())
}

// A cache passes calls on to its store.
type cache struct {
	env   env.Env
	store Store
	Tag   string
}

func (c *cache) Get(key string, done func(string, error)) { c.store.Get(c.Tag+key, done) }

func (c *cache) Size(ctx context.Context, keys ...string) (int64, error) {
	return c.store.Size(ctx, keys...)
}

func (c *cache) Watch(changed func(string), failed func(error)) { c.store.Watch(changed, failed) }

func (c *cache) Echo(after time.Duration, times int, done func()) {
	for i := range times {
		env.After(c.env, after*time.Duration(i+1), done)
	}
}

func startCache(t *kit.Runner) (*kit.Component[*cache], *MockStore) {
	store := kit.Mock(t, "store", NewMockStore)
	return kit.Start(t, "cache", func(e env.Env) *cache { return &cache{env: e, store: store} }), store
}

// A spy keeps the message that would have failed the test.
type spy struct {
	testing.TB
	message chan string
}

func (s spy) Fatalf(format string, args ...any) {
	s.message <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func expectFailure(t *testing.T, test func(testing.TB), wants ...string) string {
	t.Helper()
	t.Chdir(t.TempDir())
	s := spy{t, make(chan string, 1)}
	go func() {
		defer close(s.message)
		test(s)
	}()
	message := <-s.message
	for _, want := range wants {
		if !strings.Contains(message, want) {
			t.Errorf("no %q in the failure:\n%s", want, message)
		}
	}
	return message
}

func expectRunToFail(t *testing.T, test func(*kit.Runner), wants ...string) {
	t.Helper()
	expectFailure(t, func(t testing.TB) { kit.Run(t, test) }, wants...)
}

// A part logs its life.
type part struct {
	env     env.Env
	log     *[]string
	initErr error
	stuck   bool
}

func (p *part) note(what string) { *p.log = append(*p.log, what+" "+string(p.env.Addr())) }

func (p *part) Init(done func(error)) {
	env.After(p.env, time.Second, func() {
		p.note("init")
		done(p.initErr)
	})
}

func (p *part) Close(done func()) {
	if p.note("close"); !p.stuck {
		env.After(p.env, time.Second, done)
	}
}

func TestComponentsStartInOrderAndCloseInReverse(t *testing.T) {
	kit.Run(t, func(t *kit.Runner) {
		var log []string
		t.Cleanup(func() {
			t.Check(strings.Join(log, ", "), kit.Equal("init a, init b, init a, close b, close a"))
		})
		create := func(e env.Env) *part { return &part{env: e, log: &log} }
		a := kit.Start(t, "a", create)
		kit.Start(t, "b", create)
		a.Restart()
		t.Idle()
	})
}

func TestAnswersComeOnTheLoopAndDieWithIt(t *testing.T) {
	kit.Run(t, func(t *kit.Runner) {
		c, store := startCache(t)
		store.EXPECT().Get(kit.Prefix("k"), gomock.Any()).Times(2).Do(func(_ string, done func(string, error)) {
			t.After(time.Second, func() { done(t.World.Current().Name(), nil) })
		})
		first, second := kit.NewReply[string](t), kit.NewReply[string](t)
		c.Invoke(func(c *cache) { c.Get("key", first.Done) })
		first.Check(kit.Equal("cache"))
		t.Check(t.World.Now(), kit.Equal(time.Second))
		c.Invoke(func(c *cache) { c.Get("key", second.Done) })
		c.Restart()
		t.Idle()
		t.Check(second.Arrived(), kit.Equal(false))
	})
}

func TestFailuresSayWhy(t *testing.T) {
	get := func(t *kit.Runner, answer func(done func(string, error))) *kit.Reply[string] {
		c, store := startCache(t)
		store.EXPECT().Get("key", gomock.Any()).Do(func(_ string, done func(string, error)) { answer(done) })
		reply := kit.NewReply[string](t)
		c.Invoke(func(c *cache) { c.Get("key", reply.Done) })
		return reply
	}
	startPart := func(p part) func(*kit.Runner) {
		return func(t *kit.Runner) {
			kit.Start(t, "part", func(e env.Env) *part { return &part{e, new([]string), p.initErr, p.stuck} })
		}
	}
	for want, test := range map[string]func(*kit.Runner){
		"and nothing is pending": func(t *kit.Runner) { get(t, func(func(string, error)) {}).Check() },
		"cache: the answer from kit_test.go:": func(t *kit.Runner) {
			get(t, func(func(string, error)) { t.After(2*time.Second, nil) }).Within(time.Second).Check()
		},
		"came twice": func(t *kit.Runner) {
			get(t, func(done func(string, error)) { done("a", nil); done("b", nil) })
		},
		"is an error: broken": func(t *kit.Runner) {
			get(t, func(done func(string, error)) { done("", errors.New("broken")) }).Check()
		},
		`is "a", want an error`: func(t *kit.Runner) { get(t, func(done func(string, error)) { done("a", nil) }).CheckErr() },
		`got "a", want "b"`:     func(t *kit.Runner) { get(t, func(done func(string, error)) { done("a", nil) }).Check(kit.Equal("b")) },
		"cannot wait":           func(t *kit.Runner) { get(t, func(func(string, error)) { t.Idle() }) },
		"panic: oops":           func(t *kit.Runner) { get(t, func(func(string, error)) { panic("oops") }) },
		"the loop to be idle; pending:\n  cache: timer in 59m0s": func(t *kit.Runner) {
			c, _ := startCache(t)
			c.Invoke(func(c *cache) { c.Echo(time.Hour, 1, nil) })
			t.Idle()
		},
		"cache to take a call; pending:\n  cache: killed": func(t *kit.Runner) {
			c, _ := startCache(t)
			c.Kill()
			c.Invoke(func(*cache) {})
		},
		"missing call(s)": func(t *kit.Runner) {
			_, store := startCache(t)
			store.EXPECT().Get("key", gomock.Any())
		},
		"Unexpected call to *kit_test.MockStore.Get": func(t *kit.Runner) {
			c, _ := startCache(t)
			c.Invoke(func(c *cache) { c.Get("key", nil) })
		},
		"part failed to initialize: no disk": startPart(part{initErr: errors.New("no disk")}),
		"waited 1m0s for part to close":      startPart(part{stuck: true}),
		"a mere error":                       func(t *kit.Runner) { t.Error("a mere error") },
	} {
		expectRunToFail(t, test, want, "kit_test.go:", "-seed=")
	}
}

func TestFailingLoadIsShrunkSavedAndReplayed(t *testing.T) {
	if len(simtest.Seeds(2)) == 1 {
		t.Skip("one seed may not find the fault")
	}
	load := kit.Load[int]{Ops: rapid.SliceOfN(rapid.IntRange(0, 9), 30, 60), Faults: []fault.Kind{fault.Kill, fault.Pause}}
	test := func(t *kit.Runner) {
		c, _ := startCache(t)
		load.Play(t, func(n int) {
			c.Invoke(func(*cache) {
				if n == 7 && c.Boots() > 1 {
					t.Fatal("a seven after a restart")
				}
			})
		})
	}
	message := expectFailure(t, func(t testing.TB) { load.Explore(t, 100, test) }, "a seven after a restart", "do text=7", " kill ")
	saved, _ := filepath.Glob("sim-out/*/*")
	if strings.Count(message, "\nop ") != 1 || strings.Count(message, "\nfault ") != 1 || len(saved) != 4 {
		t.Fatalf("saved %v, and said: %s", saved, message)
	}
	if drawn, _ := os.ReadFile(saved[3]); !strings.Contains(string(drawn), "fault: kill") {
		t.Errorf("%s is:\n%s", saved[3], drawn)
	}
	p, err := load.System(t, test).Load(saved[2])
	if err != nil {
		t.Fatal(err)
	}
	expectFailure(t, func(t testing.TB) { simtest.Run(t, load.System(t, test), p) }, "a seven after a restart")
}

func TestLoadRefusesWhatItWouldLose(t *testing.T) {
	type hidden struct{ n int }
	load := kit.Load[hidden]{Ops: rapid.Just([]hidden{{1}})}
	expectFailure(t, func(t testing.TB) {
		load.Explore(t, 1, func(t *kit.Runner) { load.Play(t, func(hidden) {}) })
	}, "are its fields exported?")
	expectFailure(t, func(t testing.TB) { load.Explore(t, 1, func(*kit.Runner) {}) }, "never called its Load's Play")
}

func TestSeedsDiffer(t *testing.T) {
	if len(simtest.Seeds(2)) == 1 {
		t.Skip("it takes several seeds")
	}
	message := expectFailure(t, func(t testing.TB) {
		kit.Explore(t, 1000, func(t *kit.Runner) {
			if kit.Draw(t, rapid.Bool()) && t.Between(1, 20) == 20 {
				t.Fatal("unlucky")
			}
		})
	}, "unlucky")
	if strings.Contains(message, "seed 1 breaks") {
		t.Error(message)
	}
}
