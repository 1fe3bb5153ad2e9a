package ctlcmd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/cmd/internal/show"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/internal/cli"
)

// A verification connects only if its files leave something to ask for.
type verification struct {
	*settings
	verifyFlags
	exhibits
	out    *printer
	client *client.Client
}

func (s *settings) verifyCommand() *cobra.Command {
	v := &verification{settings: s}
	cmd := &cobra.Command{
		Use:   "verify [SEQ]",
		Short: "Audit a record or the whole journal, with only public keys",
		Long: `Audit the record at SEQ or, without one, the whole journal, with only public keys.

What is not given as a file comes from --addr: proofs and checkpoints from a signer,
and records from a node or a relay. With the files, nothing is asked of anyone.

If a signer is caught contradicting itself or the journal, the fraud proof goes to
stdout as JSON, and the exit code is 1.`,
		Example: `  seqctl verify --signer-key signer.pub --client-keys clients.txt
  seqctl verify --signer-key signer.pub 7 --input '{"delta":5}' --json > proof.json
  seqctl verify --signer-key signer.pub --proof proof.json --input '{"delta":5}'
  seqctl verify --signer-key signer.pub --journal data/node1 --checkpoint monday.txt
  seqctl verify --signer-key signer.pub --fraud fraud.json`,
		Args: cobra.MaximumNArgs(1),
		RunE: v.run,
	}
	v.addFlags(cmd)
	return cmd
}

func (v *verification) run(cmd *cobra.Command, args []string) error {
	var seq uint64
	if len(args) > 0 {
		var err error
		if seq, err = strconv.ParseUint(args[0], 10, 64); err != nil || seq == 0 {
			return cli.Usagef("%q is not a seq: they count from 1", args[0])
		}
	}
	if err := v.load(cmd, &v.verifyFlags, v.options.Cluster); err != nil {
		return err
	}
	v.out = newPrinter(cmd, v.json)
	defer func() {
		if v.client != nil {
			v.client.Close()
		}
	}()
	var err error
	switch ofRecord := seq != 0 || v.proof != nil; {
	case seq != 0 && v.fraud != nil:
		return cli.Usagef("--fraud takes no seq")
	case v.hasInput && !ofRecord:
		return cli.Usagef("an input is checked against one record: give its seq, or --proof")
	case v.fraud != nil:
		err = v.checkFraud(cmd.Context())
	case ofRecord:
		err = v.checkRecord(cmd.Context(), seq)
	default:
		err = v.checkJournal(cmd.Context())
	}
	if fraud, ok := errors.AsType[*evidence.Fraud](err); ok {
		_ = json.NewEncoder(v.out).Encode(fraud) // Flush reports a failure
	}
	return errors.Join(err, v.out.Flush())
}

// online connects, and settles which cluster this is about if no file has.
func (v *verification) online(ctx context.Context) (*client.Proofs, error) {
	if v.client == nil {
		v.options.Cluster = v.verifier.Cluster
		var err error
		if v.client, err = v.connect(); err != nil {
			return nil, err
		}
	}
	signers, err := v.client.Proofs(ctx, v.verifier.Keys...)
	if err == nil {
		v.verifier = signers.Verifier
	}
	return signers, err
}

// A recordReport is a proof, which --proof reads back, and what was found.
type recordReport struct {
	*evidence.Proof
	Cluster           string `json:"cluster"`
	Size              uint64 `json:"size"`
	InputMatches      bool   `json:"input_matches,omitempty"`
	SignatureVerified bool   `json:"signature_verified,omitempty"`
}

func (v *verification) checkRecord(ctx context.Context, seq uint64) error {
	p, withheld, err := v.findProof(ctx, seq)
	if err != nil {
		return err
	}
	statement, err := p.Verify(v.verifier)
	if err != nil {
		return err
	}
	if len(p.Record) == 0 && (v.hasInput || v.clients != nil) {
		return fmt.Errorf("%w: %s", evidence.ErrNoRecord, show.Text(cmp.Or(withheld, "it has only its hash")))
	}
	report := recordReport{Proof: p, Cluster: statement.Cluster, Size: statement.Size}
	line := fmt.Sprintf("seq %d is proven, by a checkpoint of cluster %s at seq %d", p.Seq, show.Text(statement.Cluster), statement.Size)
	var r record.Record
	if len(p.Record) == 0 {
		line += "\nonly its hash is shown: " + p.Leaf.String()
	} else if err := r.Decode(p.Record); err != nil {
		return err
	} else {
		line += fmt.Sprintf("\n%s from %s: %s", r.Kind, show.Text(cmp.Or(r.Client, "the state machine")), show.Text(r.Input))
	}
	if report.InputMatches = v.hasInput; v.hasInput {
		if err := p.Holds(evidence.Retained{Seq: p.Seq, Client: v.options.Name, Input: v.input}); err != nil {
			return err
		}
		line += "\nthat is the retained input"
	}
	if report.SignatureVerified = v.clients != nil && r.Kind == record.KindInput; report.SignatureVerified {
		if _, err := v.clients.VerifyRecord(&r, append([]string{statement.Cluster}, v.formerClusters...)); err != nil {
			return err
		}
		line += "\nthe client's signature holds"
	}
	return v.out.result(report, "%s", line)
}

// findProof also holds the proof against any journal and checkpoints that were given.
func (v *verification) findProof(ctx context.Context, seq uint64) (p *evidence.Proof, withheld string, err error) {
	switch {
	case v.proof != nil && seq != 0 && seq != v.proof.Seq:
		return nil, "", fmt.Errorf("the proof is of seq %d, not %d", v.proof.Seq, seq)
	case v.proof != nil:
		p = v.proof
	case v.journalPath != "" && len(v.checkpoints) == 1:
		p, err = evidence.Rebuild(v.verifier, v.checkpoints[0], seq, readJournal(ctx, v.journalPath))
		return p, "", err
	default:
		signers, err := v.online(ctx)
		if err != nil {
			return nil, "", err
		}
		proven, err := signers.Proof(ctx, seq)
		if err != nil {
			return nil, "", err
		}
		p, withheld = proven.Proof, proven.Withheld
	}
	if v.journalPath != "" {
		err = p.AgreesWith(v.verifier, readJournal(ctx, v.journalPath))
	}
	for i := 0; i < len(v.checkpoints) && err == nil; i++ {
		var signers *client.Proofs
		if signers, err = v.online(ctx); err == nil {
			_, err = signers.Tie(ctx, v.checkpoints[i], p.Checkpoint)
		}
	}
	return p, withheld, err
}

type journalReport struct {
	Cluster string `json:"cluster"`
	evidence.Report
}

func (v *verification) checkJournal(ctx context.Context) error {
	journal, err := v.findJournal(ctx)
	if err != nil {
		return err
	}
	audit := evidence.Audit{Verifier: v.verifier, Checkpoints: v.checkpoints, Clients: v.clients, FormerClusters: v.formerClusters}
	audit.Start = func(seq uint64) (*evidence.Proof, error) { return v.findStart(ctx, seq) }
	r, err := audit.Run(journal)
	if err != nil {
		return err
	}
	line := fmt.Sprintf("the journal of cluster %s is as signed\nrecords checked: %d, from seq %d", show.Text(v.verifier.Cluster), r.Covered+1-r.First, r.First)
	if newer := r.First + r.Records - 1 - r.Covered; newer > 0 {
		line += fmt.Sprintf("\nnewer than any checkpoint, and not vouched for: %d", newer)
	}
	if v.clients != nil {
		line += fmt.Sprintf("\ninput signatures checked: %d", r.Verified)
	} else if r.Signed > 0 {
		line += fmt.Sprintf("\ninput signatures not checked, for want of --client-keys: %d", r.Signed)
	}
	return v.out.result(journalReport{v.verifier.Cluster, r}, "%s", line)
}

// findJournal also gets a checkpoint, if none was given.
func (v *verification) findJournal(ctx context.Context) (evidence.Journal, error) {
	journal := readJournal(ctx, v.journalPath)
	if v.journalPath == "" || len(v.checkpoints) == 0 {
		signers, err := v.online(ctx)
		if err == nil && len(v.checkpoints) == 0 {
			var head client.Signed
			head, err = signers.Head(ctx, 0)
			v.checkpoints = append(v.checkpoints, head.Checkpoint)
		}
		if err != nil {
			return nil, err
		}
	}
	if v.journalPath == "" {
		var expect uint64
		for _, c := range v.checkpoints {
			s, _ := c.Unverified() // the audit objects to a bad one
			expect = max(expect, s.Size)
		}
		journal = v.client.Journal(ctx, 0, expect)
	}
	return journal, nil
}

func (v *verification) findStart(ctx context.Context, seq uint64) (*evidence.Proof, error) {
	if v.start != nil {
		return v.start, nil
	}
	if v.client == nil {
		return nil, fmt.Errorf("the journal starts at seq %d, so --start must give the proof of that seq", seq)
	}
	signers, err := v.online(ctx)
	if err != nil {
		return nil, err
	}
	start, err := signers.Proof(ctx, seq)
	return start.Proof, err
}

func (v *verification) checkFraud(ctx context.Context) error {
	var journal evidence.Journal
	if v.journalPath != "" {
		journal = readJournal(ctx, v.journalPath)
	}
	summary, err := v.fraud.Verify(v.verifier, journal)
	if errors.Is(err, evidence.ErrNeedsJournal) {
		return cli.Usagef("%w: give --journal", err)
	}
	if err != nil {
		return fmt.Errorf("the fraud proof does not hold: %w", err)
	}
	type verdict struct {
		Fraud string `json:"fraud"`
	}
	return v.out.result(verdict{summary}, "the fraud proof holds: %s", summary)
}
