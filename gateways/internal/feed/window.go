package feed

import (
	"cmp"
	"slices"
)

// pageOverhead counts a page's bookkeeping, so that tiny ones are bounded too.
const pageOverhead = 256

// A Window keeps something for each of the newest consecutive pages.
type Window[T any] struct {
	// MaxBytes bounds the pages, apart from the newest.
	MaxBytes int

	pages []windowPage[T]
	bytes int
}

type windowPage[T any] struct {
	first, last uint64
	bytes       int
	value       T
}

// Add adds the value for the records from first to last. After a gap it drops
// all that went before.
func (w *Window[T]) Add(first, last uint64, bytes int, value T) {
	if n := len(w.pages); n > 0 && w.pages[n-1].last+1 != first {
		w.pages, w.bytes = nil, 0
	}
	for len(w.pages) > 0 && w.bytes > w.MaxBytes {
		w.dropOldest()
	}
	w.pages = append(w.pages, windowPage[T]{first, last, bytes + pageOverhead, value})
	w.bytes += bytes + pageOverhead
}

// Grow adds to the size of the page that holds seq, which Find has found, and
// drops the oldest pages to make room.
func (w *Window[T]) Grow(seq uint64, bytes int) {
	p := w.page(seq)
	p.bytes, w.bytes = p.bytes+bytes, w.bytes+bytes
	for w.bytes-w.pages[len(w.pages)-1].bytes > w.MaxBytes {
		w.dropOldest()
	}
}

func (w *Window[T]) dropOldest() {
	w.bytes -= w.pages[0].bytes
	w.pages[0], w.pages = windowPage[T]{}, w.pages[1:]
}

// Find returns the value of the page that holds seq.
func (w *Window[T]) Find(seq uint64) (value T, ok bool) {
	if p := w.page(seq); p != nil {
		return p.value, true
	}
	return value, false
}

func (w *Window[T]) page(seq uint64) *windowPage[T] {
	i := len(w.pages) - 1
	if i < 0 || seq < w.pages[0].first || seq > w.pages[i].last {
		return nil
	}
	if seq < w.pages[i].first {
		i, _ = slices.BinarySearchFunc(w.pages, seq, func(p windowPage[T], seq uint64) int { return cmp.Compare(p.last, seq) })
	}
	return &w.pages[i]
}
