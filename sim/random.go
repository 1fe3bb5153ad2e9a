package sim

import (
	"math/bits"
	"math/rand/v2"
	"time"

	"github.com/cespare/xxhash/v2"
)

// A stream is one entity's randomness (SplitMix64).
type stream struct{ key, state uint64 }

func (s *stream) Uint64() uint64 {
	s.state += 0x9e3779b97f4a7c15
	return scramble(s.state)
}

func scramble(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// below returns a number in [0, n), or 0 if n is 0.
func (s *stream) below(n int) int { return int(s.upTo(time.Duration(n))) }

func (s *stream) upTo(d time.Duration) time.Duration {
	hi, _ := bits.Mul64(s.Uint64(), uint64(d))
	return time.Duration(hi)
}

// around returns between a half and one and a half times d.
func (s *stream) around(d time.Duration) time.Duration { return d/2 + s.upTo(d) }

func (s *stream) chance(p float64) bool { return p > 0 && float64(s.Uint64()>>11) < p*(1<<53) }

func (s *stream) seed(seed uint64) { s.state = scramble(s.key ^ scramble(seed+1)) }

// NewRand returns the random stream that a seed gives to a name.
func NewRand(seed uint64, name string) *rand.Rand {
	s := &stream{key: xxhash.Sum64String(name)}
	s.seed(seed)
	return rand.New(s)
}

func (w *World) newStream(key uint64) *stream {
	s := &stream{key: key}
	s.seed(w.seed)
	w.streams = append(w.streams, s)
	return s
}

// Rand returns a new random stream, which depends only on the seed and name.
func (w *World) Rand(name string) *rand.Rand {
	return rand.New(w.newStream(xxhash.Sum64String(name)))
}

// Reseed gives every random stream another future.
func (w *World) Reseed(seed uint64) {
	w.seed = scramble(w.seed) + seed
	for _, s := range w.streams {
		s.seed(w.seed)
	}
}

func mix(hash, value uint64) uint64 {
	return (bits.RotateLeft64(hash, 23) ^ value) * 0x9e3779b97f4a7c15
}
