package kit_test

import (
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/kit"
)

func exchange(steps ...kit.Step) func(*kit.Runner) {
	return func(t *kit.Runner) {
		startCache(t)
		t.Expect(steps...)
	}
}

func TestExchange(t *testing.T) {
	kit.Explore(t, 20, exchange(
		kit.Assign("user", "cache", "Tag", "my-"),
		kit.Call("user", "cache", "Get", "a"),
		kit.Call("cache", "store", "Get", "my-a"),
		kit.Call("other", "cache", "Get", "b"),
		kit.Call("cache", "store", "Get", kit.Suffix("b")),
		kit.Callback("store", "cache", "Get", "1", nil).After(time.Hour),
		kit.Callback("cache", "user", "Get", "1", nil),
		kit.Callback("store", "cache", "Get", kit.Any(), "broken"),
		kit.Callback("cache", "other", "Get", "", "broken"),

		kit.Call("user", "cache", "Size", "a", "b"),
		kit.Call("cache", "store", "Size", "a", "b"),
		kit.Return("store", "cache", 7, nil),
		kit.Return("cache", "user", 7, nil),

		kit.Call("user", "cache", "Watch"),
		kit.Call("cache", "store", "Watch"),
		kit.Callback("store", "cache", "Watch", "a"),
		kit.Callback("cache", "user", "Watch", "a"),
		kit.Callback("store", "cache", "Watch", "gone").Via(1),
		kit.Callback("cache", "user", "Watch", "gone").Via(1),
	))
}

func TestBrokenExchanges(t *testing.T) {
	ask, forward := kit.Call("user", "cache", "Get", "a"), kit.Call("cache", "store", "Get", "a")
	echo := func(times int) kit.Step { return kit.Call("user", "cache", "Echo", time.Second, times) }
	echoed := kit.Callback("cache", "user", "Echo")
	size, sized := kit.Call("user", "cache", "Size"), kit.Call("cache", "store", "Size")
	for want, steps := range map[string][]kit.Step{
		`x.puml:3: value 1: got "a", want "b"`: {ask, kit.Call("cache", "store", "Get", "b").At("x.puml:3")},
		"  ok    user -> cache: Get(\"a\")\n  got   cache -> store: Get(\"a\")\n  want  cache -> store: Size()\n  then ": {ask, sized, forward},

		"waited 1m0s for cache --> user: Get":  {ask, forward, kit.Callback("cache", "user", "Get", "1", nil)},
		"a message came after the last step":   {echo(2), echoed},
		"the message came after 1s, want 2s":   {echo(1), echoed.After(2 * time.Second)},
		"got 0, want 1":                        {size, sized, kit.Return("cache", "user", 1, nil)},
		"only a Callback can come later":       {size, sized, kit.Return("store", "cache", 1, nil).After(1)},
		"has no method Put":                    {kit.Call("user", "cache", "Put")},
		"has no field env":                     {kit.Assign("user", "cache", "env", nil)},
		`no component or mock is named "cash"`: {kit.Call("user", "cash", "Get")},
		"the step has 0 values, and needs 1":   {kit.Call("user", "cache", "Get")},
		"5 cannot be a string":                 {kit.Call("user", "cache", "Get", 5)},
		"no such callback":                     {kit.Callback("store", "cache", "Get")},
	} {
		expectRunToFail(t, exchange(steps...), want)
	}
}

func TestNetworkMessagesAreSteps(t *testing.T) {
	test := func(first, second string) func(*kit.Runner) {
		return func(t *kit.Runner) {
			c, _ := startCache(t)
			t.World.Add("peer", func(env.Env) {})
			t.Watch(func(m sim.Message) string { return string(m.Data) })
			t.Expect(kit.Message("cache", "peer", first), kit.Message("cache", "peer", second))
			c.Invoke(func(c *cache) {
				for _, text := range []string{"one", "", "two"} {
					t.Check(c.env.SendDatagram("peer", []byte(text)), kit.Equal(nil))
				}
			})
		}
	}
	kit.Run(t, test("one", "two"))
	expectRunToFail(t, test("two", "one"), `got "one", want "two"`)
}
