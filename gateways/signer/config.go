package signer

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/transport"
)

// Config describes a signer.
type Config struct {
	// Source names the nodes or relays to follow.
	Source transport.Config
	Key    *evidence.PrivateKey
	// Codec is the application's. It tells whether a record holds anything for
	// another client, and so whether its submitter may see it in a proof.
	Codec machine.OutputCodec
	// Dir holds the tree. It is made if need be. Empty means "signer".
	Dir string
	// FormerCluster, after a restore, is the id that the tree in Dir was made for.
	// Source.Cluster takes that tree over, as it must if its journal is trimmed.
	FormerCluster string
	Limits        Limits
}

// Validate names the first thing wrong with c.
func (c Config) Validate() error {
	switch {
	case len(c.Source.Seeds) == 0:
		return errors.New("the signer needs the address of a node or a relay")
	case c.Key == nil:
		return errors.New("the signer needs a private key")
	case c.FormerCluster != "" && (c.Source.Cluster == "" || c.Source.Cluster == c.FormerCluster):
		return errors.New("with a former cluster, the signer needs the restored cluster's new id")
	case c.Limits.TileHeight < 0 || c.Limits.TileHeight > maxTileHeight:
		return fmt.Errorf("a tile's height must be from 1 to %d", maxTileHeight)
	}
	return nil
}

// Limits are timeouts and sizes. A zero field takes the default in brackets.
type Limits struct {
	// BlockSize [evidence.BlockSize] and TileHeight [8] are for simulations, which
	// have few records. A directory keeps the tile height that it began with.
	BlockSize  uint64
	TileHeight int
	// MaxCalls [4,096] bounds the unanswered calls.
	MaxCalls int
	// CachedTiles [512] bounds the tiles in memory, of 16 KiB each.
	CachedTiles int
	// CommitRecords [131,072] and CommitInterval [1 s] bound the hashes that are
	// only in memory. A call that needs them has them committed at once.
	CommitRecords  uint64
	CommitInterval time.Duration
	// Wait [1 s] is how long a call waits for a record to arrive and be committed.
	Wait time.Duration
}

func (l Limits) withDefaults() Limits {
	return Limits{
		BlockSize:      cmp.Or(l.BlockSize, evidence.BlockSize),
		TileHeight:     cmp.Or(l.TileHeight, 8),
		MaxCalls:       cmp.Or(l.MaxCalls, 1<<12),
		CachedTiles:    cmp.Or(l.CachedTiles, 512),
		CommitRecords:  cmp.Or(l.CommitRecords, 1<<17),
		CommitInterval: cmp.Or(l.CommitInterval, time.Second),
		Wait:           cmp.Or(l.Wait, time.Second),
	}
}
