package client

import (
	"context"
	"errors"
	"slices"
	"time"
)

// A Signer signs a client's inputs. A private key of package evidence is one. It
// must be safe for concurrent use.
type Signer interface {
	// Name is the client that the key belongs to.
	Name() string
	SignInput(cluster, client string, number uint64, payload []byte) []byte
}

// Sign returns the payload with a new request number and its signature. The
// cluster applies a signed input once at most, however often and through whichever
// Client it is submitted. So keep it, to ask again after ErrOutcomeUnknown or to
// check a proof against.
//
// Numbers rise, and start from the time of day so that they do across restarts.
func (c *Client) Sign(ctx context.Context, payload []byte) (Input, error) {
	if c.signer == nil {
		return Input{}, errors.New("the client has no Signer")
	}
	info, err := c.Info(ctx)
	if err != nil {
		return Input{}, err
	}
	for {
		last := c.lastNumber.Load()
		if number := max(last+1, uint64(time.Now().UnixNano())); c.lastNumber.CompareAndSwap(last, number) {
			return Input{Payload: payload, Number: number, Signature: c.signer.SignInput(info.Cluster, info.Name, number, payload)}, nil
		}
	}
}

// signAll returns a copy in which every input is signed.
func (c *Client) signAll(ctx context.Context, inputs []Input) ([]Input, error) {
	signed := slices.Clone(inputs)
	for i, in := range signed {
		if len(in.Signature) == 0 {
			var err error
			if signed[i], err = c.Sign(ctx, in.Payload); err != nil {
				return nil, err
			}
		}
	}
	return signed, nil
}
