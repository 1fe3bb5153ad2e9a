package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/transport/proofs"
)

// Types of evidence.
type (
	// Retained is what a client keeps of an acknowledged input.
	Retained = evidence.Retained
	// Signed is a checkpoint that has been verified, and what it says.
	Signed = proofs.Signed
	// Proven is a proof that has been verified. Its Proof can be stored as JSON.
	Proven = proofs.Proven
	// Verdict is the end of an input's wait for its proof. With Err it is an alarm.
	Verdict = proofs.Verdict
)

// ErrOverdue is the alarm for an input that no signer has proven in time.
var ErrOverdue = proofs.ErrOverdue

// Proofs asks the signers, and returns only what their public key bears out.
type Proofs struct {
	// Verifier is what it believes, for use with package evidence.
	Verifier evidence.Verifier

	client  *Client
	signers *proofs.Client // belongs to the loop
}

// Proofs returns a view of the signers that trusts these keys. Unless the options
// name the cluster, it asks a node or an input gateway which that is.
func (c *Client) Proofs(ctx context.Context, keys ...evidence.PublicKey) (*Proofs, error) {
	if len(keys) == 0 {
		return nil, errors.New("proofs need the signer's public key")
	}
	p := &Proofs{client: c, Verifier: evidence.Verifier{Cluster: c.config.Cluster, Keys: slices.Clone(keys)}}
	if p.Verifier.Cluster == "" {
		info, err := c.Info(ctx)
		if err != nil {
			return nil, fmt.Errorf("cannot learn the cluster's id, which a signer or a relay must be given: %w", err)
		}
		p.Verifier.Cluster = info.Cluster
	}
	verifier := p.Verifier
	return p, c.run(func() { p.signers = proofs.NewClient(c.env, c.signers, verifier) })
}

// Prove gets the proof of an input, and checks it against the retained bytes. A
// sound proof that does not show them comes with evidence.ErrOtherInput, or with
// evidence.ErrNoRecord if the record is trimmed or holds outputs for others.
func (p *Proofs) Prove(ctx context.Context, want Retained) (Proven, error) {
	want = clone(want)
	return await(ctx, p.client, func(timeout time.Duration, done func(Proven, error)) { p.signers.Prove(want, timeout, done) })
}

// Proof gets the proof of any record, with the record if this client may see it.
func (p *Proofs) Proof(ctx context.Context, seq uint64) (Proven, error) {
	return await(ctx, p.client, func(timeout time.Duration, done func(Proven, error)) { p.signers.Proof(seq, true, timeout, done) })
}

// Head gets a checkpoint of the whole journal, which covers at least that seq.
func (p *Proofs) Head(ctx context.Context, atLeast uint64) (Signed, error) {
	return await(ctx, p.client, func(timeout time.Duration, done func(Signed, error)) { p.signers.Head(atLeast, timeout, done) })
}

// Block gets the checkpoint of the block that holds seq, if that is complete.
func (p *Proofs) Block(ctx context.Context, seq uint64) (Signed, error) {
	return await(ctx, p.client, func(timeout time.Duration, done func(Signed, error)) { p.signers.Block(seq, timeout, done) })
}

// Tie checks that two checkpoints are of one history. If the signer's answer shows
// that they are not, the error is an *evidence.Fraud.
func (p *Proofs) Tie(ctx context.Context, a, b evidence.Checkpoint) (*evidence.Consistency, error) {
	x, errX := p.Verifier.Open(a)
	y, errY := p.Verifier.Open(b)
	if err := errors.Join(errX, errY); err != nil {
		return nil, err
	}
	return await(ctx, p.client, func(timeout time.Duration, done func(*evidence.Consistency, error)) {
		p.signers.Tie(Signed{Statement: x, Checkpoint: a}, Signed{Statement: y, Checkpoint: b}, timeout, done)
	})
}

// Rebuild makes the proof of seq under a checkpoint from the journal alone, with
// no signer. It reads every record from seq 1, which takes the journal right. If
// they contradict the checkpoint, the error is an *evidence.Fraud.
func (p *Proofs) Rebuild(ctx context.Context, c evidence.Checkpoint, seq uint64) (*evidence.Proof, error) {
	s, err := p.Verifier.Open(c)
	if err != nil {
		return nil, err
	}
	return evidence.Rebuild(p.Verifier, c, seq, p.client.Journal(ctx, 1, s.Size))
}

// A Watch is the proof-timeout alarm.
type Watch struct {
	client *Client
	watch  *proofs.Watch // belongs to the loop
}

// Watch returns an alarm that calls report once for each input that is added, no
// later than bound after that. Like the callbacks of SubmitAsync, report must not
// block. Inputs that are waiting when the Client closes get no verdict.
func (p *Proofs) Watch(bound time.Duration, report func(Verdict)) (*Watch, error) {
	if bound <= 0 {
		return nil, fmt.Errorf("the bound %v is not above zero", bound)
	}
	w := &Watch{client: p.client}
	return w, p.client.run(func() { w.watch = proofs.NewWatch(p.client.env, p.signers, bound, report) })
}

// Add copies an acknowledged input and starts its clock. It does not wait, so it
// can be called from the callback of SubmitAsync.
func (w *Watch) Add(input Retained) error {
	input = clone(input)
	return w.client.run(func() { w.watch.Add(input) })
}

// Close drops the inputs that have no verdict yet.
func (w *Watch) Close() { w.client.post(func() { w.watch.Close() }) }

func clone(r Retained) Retained {
	r.Input, r.Replies = slices.Clone(r.Input), slices.Clone(r.Replies)
	for i := range r.Replies {
		r.Replies[i] = slices.Clone(r.Replies[i])
	}
	return r
}
