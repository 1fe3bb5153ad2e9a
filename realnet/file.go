package realnet

import (
	"errors"
	"io"
	"os"
	"sync"
)

// file is env.File. One goroutine at a time works through its queue, so a write
// and its sync run back to back without a trip through the loop.
type file struct {
	disk *disk
	os   *os.File
	// created is false for a file that is being overwritten, whose pages are reused as it is.
	created bool

	mu      sync.Mutex
	queue   []fileOp
	working bool

	// Only the working goroutine touches these.
	written int64 // the end of the furthest write
	evicted int64 // the page cache has been told to forget what is before this
}

// cachedTail is how much of a new file stays in the page cache
// once synced. A long stream of writes then reuses the same memory. Fresh pages
// cost several times as much, above all in a virtual machine.
const cachedTail = 16 << 20

func (f *file) evictUpTo(offset int64) {
	if offset > f.evicted {
		evict(f.os, offset)
		f.evicted = offset
	}
}

type fileOp struct {
	run    func() error
	done   func(error)
	isSync bool
}

func (f *file) enqueue(op fileOp) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.queue = append(f.queue, op)
	if !f.working {
		f.working = true
		f.disk.busy.Go(f.work)
	}
}

func (f *file) work() {
	var finished []func()
	for {
		f.mu.Lock()
		var op fileOp
		more := len(f.queue) > 0
		if more {
			op, f.queue[0], f.queue = f.queue[0], fileOp{}, f.queue[1:]
		}
		// A write's completion waits for the sync behind it: one wake-up for both.
		if !op.isSync || len(finished) > 1 {
			for _, done := range finished {
				f.disk.process.Post(done)
			}
			finished = finished[:0]
		}
		f.working = more
		f.mu.Unlock()
		if !more {
			return
		}
		err, done := diskError(op.run()), op.done
		if done != nil {
			finished = append(finished, func() { done(err) })
		}
	}
}

func (f *file) ReadAt(offset int64, length int, done func([]byte, error)) {
	var data []byte
	f.enqueue(fileOp{done: func(err error) { done(data, err) }, run: func() error {
		buffer := make([]byte, length)
		n, err := f.os.ReadAt(buffer, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		data = buffer[:n:n]
		return nil
	}})
}

func (f *file) WriteAt(offset int64, data []byte, done func(error)) {
	f.enqueue(fileOp{done: done, run: func() error {
		_, err := f.os.WriteAt(data, offset)
		f.written = max(f.written, offset+int64(len(data)))
		return err
	}})
}

func (f *file) Size(done func(int64, error)) {
	var size int64
	f.enqueue(fileOp{done: func(err error) { done(size, err) }, run: func() error {
		info, err := f.os.Stat()
		if err == nil {
			size = info.Size()
		}
		return err
	}})
}

func (f *file) Truncate(size int64, done func(error)) {
	f.enqueue(fileOp{done: done, run: func() error { return f.os.Truncate(size) }})
}

func (f *file) Sync(done func(error)) {
	f.enqueue(fileOp{done: done, isSync: true, run: func() error {
		err := syncData(f.os)
		if err == nil && f.created {
			f.evictUpTo(f.written - cachedTail)
		}
		return err
	}})
}

func (f *file) Close() {
	f.enqueue(fileOp{run: func() error {
		if f.evicted > 0 {
			f.evictUpTo(f.written)
		}
		f.disk.closeFile(f.os)
		return nil
	}})
}
