package ctlcmd

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/cmd/internal/show"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/transport/wire"
)

const (
	byteOrderMark = "\ufeff"
	// submitWindow is how many requests of one command are in flight at a time.
	submitWindow = 4096
)

type submission struct {
	*settings
	lines, atomic, raw bool
	alone              bool // there is one request in all
	request            client.Request
	codec              machine.InputCodec // nil to pass bytes through
}

func (s *settings) submitCommand() *cobra.Command {
	sub := &submission{settings: s}
	cmd := &cobra.Command{
		Use:   "submit [BODY...]",
		Short: "Journal inputs, and print their replies",
		Long: `Journal inputs, in order, and print a reply for each.

A body is what POST /v1/submit takes. Without arguments, all of stdin is one body,
or with --lines each line that is not blank. Every body is checked before the
first is sent.`,
		Example: `  seqctl submit '{"delta":5}'
  seqctl submit --idempotency-key invoice-17 '{"delta":-20}'
  seqctl submit --atomic --expect-seq 3 '{"delta":1}' '{"delta":2}'
  seqctl submit --lines < deltas.jsonl`,
		RunE: s.withClient(sub.run),
	}
	flags := cmd.Flags()
	flags.BoolVar(&sub.lines, "lines", false, "read one body from each line of stdin")
	flags.BoolVar(&sub.atomic, "atomic", false, "give the bodies consecutive seqs, all or none")
	flags.BoolVar(&sub.raw, "raw", false, "bypass the application's codec")
	flags.StringVar(&sub.request.Key, "idempotency-key", "", "get the first reply again if this `key` has been used")
	flags.Uint64Var(&sub.request.ExpectSeq, "expect-seq", 0, "fail unless the first body gets this `seq`")
	s.addSignFlag(cmd)
	return cmd
}

func (s *submission) run(ctx context.Context, c *client.Client, out *printer, args []string) error {
	bodies, err := s.bodies(out.stdin, args)
	if err != nil {
		return err
	}
	if len(bodies) > 1 && !s.atomic && (s.request.Key != "" || s.request.ExpectSeq != 0) {
		return cli.Usagef("--idempotency-key and --expect-seq take one body, or --atomic")
	}
	app, err := s.app(ctx, c)
	if err != nil {
		return err
	}
	if !s.raw {
		s.codec = app.Input
	}
	inputs := make([]client.Input, len(bodies))
	for i, b := range bodies {
		if inputs[i].Payload = b.bytes; s.codec != nil {
			if inputs[i].Payload, err = s.codec.DecodeInput(b.bytes); err != nil {
				return fmt.Errorf("%s: %w", b.place, err)
			}
		}
	}
	each := 1
	if s.atomic {
		each = max(1, len(inputs))
	}
	s.alone = len(inputs) == each
	for first := 0; first < len(inputs); first += submitWindow * each {
		last := min(first+submitWindow*each, len(inputs))
		if err := s.send(ctx, c, out, inputs[first:last], bodies[first:last], each); err != nil {
			if last < len(inputs) {
				fmt.Fprintf(out.stderr, "%s and what follows were not sent\n", bodies[last].place)
			}
			return err
		}
	}
	return nil
}

// send pipelines requests of each inputs, and reports on every one of them.
func (s *submission) send(ctx context.Context, c *client.Client, out *printer, inputs []client.Input, bodies []body, each int) error {
	type outcome struct {
		receipts []client.Receipt
		err      error
	}
	// An interrupt closes the client, which says what became of each request.
	defer context.AfterFunc(ctx, func() { c.Close() })()
	outcomes := make([]chan outcome, len(inputs)/each)
	for i := range outcomes {
		outcomes[i] = make(chan outcome, 1)
		done := func(receipts []client.Receipt, err error) { outcomes[i] <- outcome{receipts, err} }
		s.request.Inputs = inputs[i*each:][:each]
		if err := c.SubmitRequestAsync(ctx, s.request, done); err != nil {
			done(nil, err)
		}
	}
	var failed error
	for i, pending := range outcomes {
		o := <-pending
		for _, receipt := range o.receipts {
			o.err = errors.Join(o.err, s.printReply(out, receipt))
		}
		switch {
		case o.err == nil:
		case s.alone:
			return o.err
		default:
			fmt.Fprintf(out.stderr, "%s: %s\n", bodies[i*each].place, show.Text(o.err.Error()))
			failed = cli.ErrReported
		}
	}
	return failed
}

func (s *submission) printReply(out *printer, r client.Receipt) error {
	if s.codec == nil {
		line := []string{fmt.Sprint(r.Seq)}
		for _, reply := range r.Replies {
			line = append(line, show.Text(reply))
		}
		return out.result(struct {
			Seq        uint64   `json:"seq"`
			Replies    [][]byte `json:"replies_base64,omitempty"`
			Incomplete bool     `json:"incomplete,omitempty"`
		}{r.Seq, r.Replies, r.Incomplete}, "%s", strings.Join(line, "\t"))
	}
	reply, err := s.codec.EncodeReply(r.Seq, r.Replies)
	if err != nil {
		return fmt.Errorf("journaled at seq %d, but the reply cannot be shown: %w", r.Seq, err)
	}
	return out.body(r.Seq, reply)
}

// A body is what the user gave for one input, and where.
type body struct {
	bytes []byte
	place string
}

func (s *submission) bodies(stdin io.Reader, args []string) ([]body, error) {
	var bodies []body
	switch f, isFile := stdin.(*os.File); {
	case len(args) > 0 && s.lines:
		return nil, cli.Usagef("--lines reads stdin, and takes no arguments")
	case len(args) > 0 && args[0] != "-" || len(args) > 1:
		for i, arg := range args {
			bodies = append(bodies, body{[]byte(arg), fmt.Sprintf("body %d", i+1)})
		}
		return bodies, nil
	case len(args) == 0 && !s.lines && isFile && term.IsTerminal(int(f.Fd())):
		return nil, cli.Usagef("give a body as an argument, or on stdin")
	case s.lines:
		return readLines(stdin)
	}
	all, err := io.ReadAll(io.LimitReader(stdin, maxBodyBytes+1))
	switch {
	case len(all) > maxBodyBytes:
		return nil, fmt.Errorf("stdin has more than %d bytes", maxBodyBytes)
	case len(all) == 0 && err == nil:
		return nil, cli.Usagef("stdin is empty; to submit an empty body, give '' as an argument")
	}
	return []body{{all, "stdin"}}, err
}

const (
	// maxBodyBytes leaves room for a body that is wordier than its input.
	maxBodyBytes = 4 * wire.MaxRequestBytes
	// maxHeldBytes bounds the lines in memory, at lineOverhead more for each.
	maxHeldBytes, lineOverhead = 2 << 30, 128
)

func readLines(r io.Reader) ([]body, error) {
	var bodies []body
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxBodyBytes)
	number, held := 1, int64(0)
	for ; lines.Scan(); number++ {
		line := lines.Bytes()
		if number == 1 {
			line = bytes.TrimPrefix(line, []byte(byteOrderMark))
		}
		if held += int64(len(line)) + lineOverhead; held > maxHeldBytes {
			return nil, fmt.Errorf("line %d: this is more than can be checked before sending; split the input", number)
		}
		if len(bytes.TrimSpace(line)) > 0 {
			bodies = append(bodies, body{bytes.Clone(line), fmt.Sprintf("line %d", number)})
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("line %d: %w", number, err)
	}
	return bodies, nil
}
