package output

import (
	"cmp"
	"errors"
	"time"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/transport"
)

// Config describes an output gateway.
type Config struct {
	// Source names the nodes or relays to follow.
	Source transport.Config
	// Codec is the application's. Without one, no topic has any message.
	Codec machine.OutputCodec
	// Dir holds the resume position. It is made if need be. Empty means "output".
	Dir    string
	Limits Limits
}

// Validate names the first thing wrong with c.
func (c Config) Validate() error {
	if len(c.Source.Seeds) == 0 {
		return errors.New("the output gateway needs the address of a node or a relay")
	}
	return nil
}

// Limits are timeouts and sizes. A zero field takes the default in brackets.
type Limits struct {
	// MaxSubscribers [16,384] bounds the open subscriptions.
	MaxSubscribers int
	// CacheBytes [16 MiB] bounds the newest records and messages that are kept in
	// memory, and as much again of those read for subscribers that are behind.
	CacheBytes int
	// ResponseBytes [128 KiB] bounds a response, unless one message is larger.
	ResponseBytes int
	// MaxLag [1,048,576] is how many records the gateway may be behind before it
	// skips ahead. Subscribers miss nothing: they catch up from the journal.
	MaxLag uint64
	// MarkInterval [1 s] is the time between progress marks on an idle stream.
	MarkInterval time.Duration
	// SaveInterval [5 s] is how old the resume position on disk may get.
	SaveInterval time.Duration
}

func (l Limits) withDefaults() Limits {
	return Limits{
		MaxSubscribers: cmp.Or(l.MaxSubscribers, 1<<14),
		CacheBytes:     cmp.Or(l.CacheBytes, 16<<20),
		ResponseBytes:  cmp.Or(l.ResponseBytes, 128<<10),
		MaxLag:         cmp.Or(l.MaxLag, 1<<20),
		MarkInterval:   cmp.Or(l.MarkInterval, time.Second),
		SaveInterval:   cmp.Or(l.SaveInterval, 5*time.Second),
	}
}

// MaxTopicBytes bounds the topic in a request.
const MaxTopicBytes = 4096
