package nodecmd

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/examples/log"
	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/realnet/harness"
)

type brittle struct{ machine.StateMachine }

func (b brittle) Apply(ctx *machine.Context, input []byte) {
	if string(input) == "poison" {
		panic("cannot digest it")
	}
	b.StateMachine.Apply(ctx, input)
}

func TestAFixedBinaryGetsPastAnInputThatPanics(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	group, err := harness.NewGroup(t.TempDir())
	check(err)
	defer group.Close()
	addr, err := group.FreeAddr()
	check(err)
	serve := func(app machine.App) <-chan string {
		ended := make(chan string, 1)
		go func() {
			var out strings.Builder
			root := Command(app)
			root.SetErr(&out)
			code := cli.Run(ctx, root, []string{"run", "--cluster=c", "--id=1", "--peers=1=" + addr, "--dir", group.Dir()})
			ended <- fmt.Sprintf("%sexit %d", &out, code)
		}()
		return ended
	}
	broken := log.App()
	broken.New = func() machine.StateMachine { return brittle{log.App().New()} }

	first := serve(broken)
	c, err := client.New(addr, client.Options{Timeout: time.Minute})
	check(err)
	_, err = c.Submit(ctx, []byte("fine"))
	check(err)
	poisoned := make(chan string, 1)
	check(c.SubmitAsync(ctx, []byte("poison"), func(receipts []client.Receipt, err error) { poisoned <- fmt.Sprint(receipts, err) }))
	for _, output := range []string{<-first, <-serve(broken)} {
		if !strings.Contains(output, "at seq 2: cannot digest it") || !strings.HasSuffix(output, "exit 1") {
			t.Errorf("the node must name the input and fail:\n%s", output)
		}
	}

	fixed := serve(log.App())
	if got, want := <-poisoned, fmt.Sprint([]client.Receipt{{Seq: 2}}, nil); got != want {
		t.Errorf("the waiting client gets %s, not %s", got, want)
	}
	check(c.Close())
	cancel()
	if output := <-fixed; !strings.HasSuffix(output, "exit 0") {
		t.Error(output)
	}
}
