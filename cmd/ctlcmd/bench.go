package ctlcmd

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime/pprof"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/cmd/internal/show"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/internal/load"
	"github.com/sequencer/sequencer/transport/wire"
)

const (
	closedLoopInflight = 1024
	// openLoopInflight is high, so that it does not close the loop.
	openLoopInflight = 1 << 16
	maxInflight      = 1 << 20
)

type bench struct {
	*settings
	plan          load.Plan
	clients       int
	body, profile string
	query         bool
}

func (s *settings) benchCommand() *cobra.Command {
	b := &bench{settings: s}
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure throughput and latency",
		Long: `Submit inputs through the SDK, one call each, and measure their acknowledgements.
The inputs are real, and stay in the journal.

By default a fixed number is kept in flight. With --rate they are sent on a
schedule instead, and latency counts from the scheduled time, so that a stall is
charged to every input that it holds up.

Inputs are numbered and filled to --size. An application that refuses such bytes
gets --body, or else its example. The exit code is 1 if any input failed.`,
		Example: `  seqctl bench --inflight 1024 --size 128 --duration 10s
  seqctl bench --rate 25000 --json
  seqctl bench --query --inflight 64`,
		Args: cobra.NoArgs,
		RunE: s.withClient(b.run),
	}
	flags := cmd.Flags()
	flags.IntVar(&b.plan.Inflight, "inflight", 0, "requests kept unanswered (default 1024), or with --rate the most (default 65536)")
	flags.IntVar(&b.plan.Rate, "rate", 0, "requests per second, in an open loop")
	flags.IntVar(&b.plan.Size, "size", 128, "bytes in an input")
	flags.DurationVar(&b.plan.Duration, "duration", 5*time.Second, "how long to measure")
	flags.DurationVar(&b.plan.Warmup, "warmup", 0, "how long to run before measuring")
	flags.IntVar(&b.clients, "clients", 1, "connections and sessions that share the load")
	flags.StringVar(&b.body, "body", "", "send this body each time")
	flags.BoolVar(&b.query, "query", false, "send queries in place of inputs")
	flags.StringVar(&b.profile, "cpu-profile", "", "write this process's CPU profile to a `file`")
	s.addSignFlag(cmd)
	return cmd
}

func (b *bench) check() error {
	p := &b.plan
	if p.Inflight == 0 {
		if p.Inflight = closedLoopInflight; p.Rate > 0 {
			p.Inflight = openLoopInflight
		}
	}
	switch {
	case p.Inflight < 0 || p.Inflight > maxInflight:
		return cli.Usagef("--inflight must be from 1 to %d", maxInflight)
	case p.Size < 0 || p.Size > wire.MaxRequestBytes:
		return cli.Usagef("--size must be from 0 to %d", wire.MaxRequestBytes)
	case p.Rate < 0 || p.Warmup < 0:
		return cli.Usagef("--rate and --warmup cannot be negative")
	case p.Duration <= 0:
		return cli.Usagef("--duration must be above zero")
	case b.clients < 1 || b.clients > p.Inflight:
		return cli.Usagef("--clients must be from 1 to --inflight")
	}
	return nil
}

func (b *bench) run(ctx context.Context, first *client.Client, out *printer, _ []string) error {
	if err := b.check(); err != nil {
		return err
	}
	app, err := b.app(ctx, first)
	if err != nil {
		return err
	}
	payload, numbered, err := b.payload(app)
	if err != nil {
		return err
	}
	if len(payload) != b.plan.Size && !b.query {
		b.plan.Size = len(payload)
		fmt.Fprintf(out.stderr, "sending a body that %s accepts, of %d bytes\n", show.Text(app.Name), len(payload))
	}
	clients := []*client.Client{first}
	for len(clients) < b.clients {
		c, err := b.connect()
		if err != nil {
			return err
		}
		defer c.Close()
		if _, err := c.Members(ctx); err != nil { // which finds the leader
			return err
		}
		clients = append(clients, c)
	}
	stop, err := startProfile(b.profile)
	if err != nil {
		return err
	}
	result := load.Run(ctx, b.plan, b.target(ctx, clients, payload, numbered))
	if err := cmp.Or(stop(), out.result(result, "%.0f acks/s (%d in %.1f s), latency p50 %.3f ms, p99 %.3f ms, p99.9 %.3f ms, max %.3f ms, %d errors",
		result.AcksPerSecond, result.Acks, result.Seconds, result.P50, result.P99, result.P999, result.Max, result.Errors)); err != nil {
		return err
	}
	if result.Errors > 0 {
		return fmt.Errorf("%d requests failed, the first with: %s", result.Errors, result.FirstError)
	}
	return nil
}

// payload returns the bytes to send, and whether to number them.
func (b *bench) payload(app machine.App) (payload []byte, numbered bool, err error) {
	body := b.body
	if body == "" && !b.query {
		if filler := load.Stamp(load.Payload(b.plan.Size), 0); app.Check == nil || app.Check(filler) == nil {
			return filler, true, nil
		}
		body = app.Example
	}
	switch {
	case app.Input == nil:
		payload = []byte(body)
	case b.query:
		payload, err = app.Input.DecodeQuery([]byte(body))
	default:
		payload, err = app.Input.DecodeInput([]byte(body))
	}
	if err != nil {
		return nil, false, cli.Usagef("--body: %w", err)
	}
	return payload, false, nil
}

func (b *bench) target(ctx context.Context, clients []*client.Client, payload []byte, numbered bool) load.Target {
	lanes := 0
	return func(done func(error)) func(uint64) {
		c := clients[lanes%len(clients)]
		lanes++
		if b.query {
			return load.Blocking(func(uint64) error {
				_, err := c.Query(ctx, payload)
				return err
			})(done)
		}
		answered := func(_ []client.Receipt, err error) { done(err) }
		return func(n uint64) {
			if numbered {
				load.Stamp(payload, n)
			}
			if err := c.SubmitAsync(ctx, payload, answered); err != nil {
				done(err)
			}
		}
	}
}

func startProfile(path string) (stop func() error, err error) {
	if path == "" {
		return func() error { return nil }, nil
	}
	f, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	if err := pprof.StartCPUProfile(f); err != nil {
		f.Close()
		return nil, err
	}
	return func() error {
		pprof.StopCPUProfile()
		return f.Close()
	}, nil
}
