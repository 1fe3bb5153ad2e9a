package journal

import (
	"sort"

	"github.com/sequencer/sequencer/core/record"
)

// cache has the newest records, in the buffers that they were appended in.
type cache struct {
	chunks []chunk
	bytes  int
}

type chunk struct {
	frames record.Frames
	last   uint64
}

func (c chunk) cost() int {
	const bookkeeping = 64
	return cap(c.frames) + bookkeeping
}

func (c *cache) add(frames record.Frames, last uint64) {
	added := chunk{frames: frames, last: last}
	c.chunks, c.bytes = append(c.chunks, added), c.bytes+added.cost()
}

// evict shrinks the cache to limit, but keeps what has not been written.
func (c *cache) evict(limit int, written uint64) {
	for c.bytes > limit && c.chunks[0].last <= written {
		c.bytes -= c.chunks[0].cost()
		c.chunks[0], c.chunks = chunk{}, c.chunks[1:]
	}
}

func (c *cache) has(seq uint64) bool {
	return len(c.chunks) > 0 && seq >= record.Frame(c.chunks[0].frames).Seq()
}

// read copies only to join chunks that fit whole.
func (c *cache) read(from uint64, maxBytes int) record.Frames {
	i := sort.Search(len(c.chunks), func(i int) bool { return c.chunks[i].last >= from })
	frames := c.chunks[i].frames
	for record.Frame(frames).Seq() < from {
		frames = frames[record.FrameSize(frames):]
	}
	size, end := len(frames), i+1
	if size > maxBytes {
		for size = record.FrameSize(frames); size < len(frames) && size+record.FrameSize(frames[size:]) <= maxBytes; {
			size += record.FrameSize(frames[size:])
		}
		return frames[:size:size]
	}
	for ; end < len(c.chunks) && size+len(c.chunks[end].frames) <= maxBytes; end++ {
		size += len(c.chunks[end].frames)
	}
	if end == i+1 {
		return frames[:size:size]
	}
	joined := append(make(record.Frames, 0, size), frames...)
	for _, next := range c.chunks[i+1 : end] {
		joined = append(joined, next.frames...)
	}
	return joined
}
