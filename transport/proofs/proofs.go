// Package proofs is the client's side of the signers. A Client fetches
// checkpoints and proofs and hands on only what it has verified, and a Watch
// raises the alarm when an acknowledged input is not proven in time.
//
// It is written against core/env, and imports evidence and transport.
package proofs

import (
	"errors"
	"fmt"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/api"
)

var errHashSize = errors.New("the signer sent a hash of the wrong length")

// A Client asks the signers in Config.Seeds. Each method calls done once, unless
// the function that it returns is called first. A zero timeout is none.
type Client struct {
	invoker  *transport.Invoker
	client   string
	verifier evidence.Verifier

	// The last checkpoint that was opened, which many proofs share.
	opened    evidence.Checkpoint
	statement evidence.Statement
}

// NewClient returns a Client that believes what v does. c.Seeds must not be empty.
func NewClient(e env.Env, c transport.Config, v evidence.Verifier) *Client {
	return &Client{invoker: transport.NewInvoker(e, c), client: api.Text(c.Client), verifier: v}
}

// Signed is a checkpoint that has been verified, and what it says.
type Signed struct {
	evidence.Statement
	Checkpoint evidence.Checkpoint
}

// Proven is a proof that has been verified, and what its checkpoint says.
type Proven struct {
	*evidence.Proof
	Statement evidence.Statement
	// Withheld is the signer's reason for leaving out the record.
	Withheld string
}

// Head gets a checkpoint of the whole journal, which covers at least that seq.
func (c *Client) Head(atLeast uint64, timeout time.Duration, done func(Signed, error)) (cancel func()) {
	fits := func(s evidence.Statement) bool { return s.Size >= atLeast }
	return c.checkpoint(&api.GetCheckpointRequest{AtLeast: atLeast}, fits, timeout, done)
}

// Block gets the checkpoint of the block that holds seq, if that is complete.
func (c *Client) Block(seq uint64, timeout time.Duration, done func(Signed, error)) (cancel func()) {
	fits := func(s evidence.Statement) bool { return s.First != 0 && s.First <= seq && seq <= s.Size }
	return c.checkpoint(&api.GetCheckpointRequest{BlockOf: seq}, fits, timeout, done)
}

func (c *Client) checkpoint(request *api.GetCheckpointRequest, fits func(evidence.Statement) bool, timeout time.Duration, done func(Signed, error)) func() {
	var r api.GetCheckpointResponse
	return c.invoker.Invoke(api.ServiceCheckpoint, request, &r, timeout, func(err error) {
		s := Signed{Checkpoint: evidence.Checkpoint(r.Checkpoint)}
		if err == nil {
			s.Statement, err = c.open(s.Checkpoint)
		}
		if err == nil && !fits(s.Statement) {
			err = fmt.Errorf("the signer sent a checkpoint of %d records, which is not the one asked for", s.Size)
		}
		if err != nil {
			s = Signed{}
		}
		done(s, err)
	})
}

// Proof gets the proof of the record at seq, with the record if withRecord is set
// and this client may see it.
func (c *Client) Proof(seq uint64, withRecord bool, timeout time.Duration, done func(Proven, error)) (cancel func()) {
	var r api.GetProofResponse
	request := &api.GetProofRequest{Seq: seq, Client: c.client, OmitRecord: !withRecord}
	return c.invoker.Invoke(api.ServiceProof, request, &r, timeout, func(err error) {
		if err != nil {
			done(Proven{}, err)
			return
		}
		done(c.check(seq, &r))
	})
}

func (c *Client) check(seq uint64, r *api.GetProofResponse) (Proven, error) {
	hashes, err := hashesOf(append(r.Hashes, r.Leaf))
	if err != nil {
		return Proven{}, err
	}
	last := len(hashes) - 1
	p := &evidence.Proof{Seq: seq, Record: r.Record, Leaf: hashes[last], Hashes: hashes[:last], Checkpoint: evidence.Checkpoint(r.Checkpoint)}
	statement, err := c.open(p.Checkpoint)
	if err == nil {
		err = p.Check(statement)
	}
	if err != nil {
		return Proven{}, err
	}
	return Proven{Proof: p, Statement: statement, Withheld: r.Withheld}, nil
}

// Prove is Proof, and also checks that the record holds the retained input. If
// the proof is sound but does not show that, it comes with an error that wraps
// evidence.ErrOtherInput or evidence.ErrNoRecord.
func (c *Client) Prove(want evidence.Retained, timeout time.Duration, done func(Proven, error)) (cancel func()) {
	return c.Proof(want.Seq, true, timeout, func(p Proven, err error) {
		if err == nil {
			if err = p.Holds(want); errors.Is(err, evidence.ErrNoRecord) {
				err = fmt.Errorf("%w: %s", err, p.Withheld)
			}
		}
		done(p, err)
	})
}

// Tie checks that two verified checkpoints are of one history. If the signer's
// answer shows that they are not, the error is an *evidence.Fraud.
func (c *Client) Tie(a, b Signed, timeout time.Duration, done func(*evidence.Consistency, error)) (cancel func()) {
	if a.Size > b.Size {
		a, b = b, a
	}
	var r api.GetConsistencyResponse
	return c.invoker.Invoke(api.ServiceConsistency, &api.GetConsistencyRequest{OldSize: a.Size, NewSize: b.Size}, &r, timeout, func(err error) {
		tie := &evidence.Consistency{Size: a.Size, Root: b.Root, Checkpoint: b.Checkpoint}
		if a.Size == b.Size { // the two speak for themselves
			err = nil
		} else if err == nil {
			var hashes []evidence.Hash
			if hashes, err = hashesOf(append(r.Hashes, r.OldRoot)); err == nil {
				tie.Hashes, tie.Root = hashes[:len(hashes)-1], hashes[len(hashes)-1]
			}
		}
		if err == nil {
			err = tie.Extends(c.verifier, a.Checkpoint)
		}
		if err != nil {
			tie = nil
		}
		done(tie, err)
	})
}

func (c *Client) open(checkpoint evidence.Checkpoint) (evidence.Statement, error) {
	if checkpoint != c.opened || checkpoint == "" {
		s, err := c.verifier.Open(checkpoint)
		if err != nil {
			return s, err
		}
		c.opened, c.statement = checkpoint, s
	}
	return c.statement, nil
}

func hashesOf(slices [][]byte) ([]evidence.Hash, error) {
	hashes := make([]evidence.Hash, len(slices))
	for i, s := range slices {
		if len(s) != evidence.HashSize {
			return nil, errHashSize
		}
		hashes[i] = evidence.Hash(s)
	}
	return hashes, nil
}
