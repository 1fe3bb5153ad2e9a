package relay

import (
	"cmp"
	"errors"
	"time"

	"github.com/sequencer/sequencer/transport"
)

// Config describes a relay. It needs seeds in Source, or a Journal, or both.
type Config struct {
	// Source names the nodes or relays to follow.
	Source transport.Config
	// Journal is the directory of a node's journal on the relay's own disk. With
	// seeds too, it spares them the reads of history. Alone, it is polled, and
	// Source.Cluster must say whose it is; a relay that cannot ask anyone calls
	// itself stale whenever the journal has stopped growing.
	Journal string
	Limits  Limits
}

// Validate names the first thing wrong with c.
func (c Config) Validate() error {
	switch {
	case len(c.Source.Seeds) > 0:
		return nil
	case c.Journal == "":
		return errors.New("the relay needs a journal directory, or the address of a node or a relay")
	case c.Source.Cluster == "":
		return errors.New("a relay with only a journal directory needs the cluster's id")
	}
	return nil
}

// Limits are timeouts and sizes. A zero field takes the default in brackets.
type Limits struct {
	// MaxReaders [16,384] bounds the open connections.
	MaxReaders int
	// CacheBytes [16 MiB] bounds the newest records that are kept in memory.
	CacheBytes int
	// MaxLag [1,048,576] is how many records the relay may be behind before it
	// skips ahead. Readers miss nothing: they get those as history.
	MaxLag uint64
	// MarkInterval [1 s] is the time between progress marks on an idle stream.
	MarkInterval time.Duration
	// PollInterval [10 ms] is the pause at the end of a journal that is polled.
	PollInterval time.Duration
}

func (l Limits) withDefaults() Limits {
	return Limits{
		MaxReaders:   cmp.Or(l.MaxReaders, 1<<14),
		CacheBytes:   cmp.Or(l.CacheBytes, 16<<20),
		MaxLag:       cmp.Or(l.MaxLag, 1<<20),
		MarkInterval: cmp.Or(l.MarkInterval, time.Second),
		PollInterval: cmp.Or(l.PollInterval, 10*time.Millisecond),
	}
}
