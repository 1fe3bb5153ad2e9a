package filesys

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/sequencer/sequencer/core/env"
)

const sectorSize = env.SectorSize

// A File holds what reads see, and how to get back from there to what the
// device holds. Syncing, which is common, then only has to forget.
type File struct {
	// Path is the file's latest name.
	Path string

	data       []byte // the page cache; zeros follow it, up to size
	size       int64
	syncedSize int64
	unsynced   []change
	undo       []byte
	// dropped has the device's version of each sector that a failed sync marked
	// clean without writing it.
	dropped map[int64][]byte
}

// A change is one unsynced write or truncation of the bytes [from, to).
type change struct {
	from, to int64
	old      []byte // what was there, without the trailing zeros
	size     int64  // of the file afterwards
}

// Size is the size that reads see.
func (f *File) Size() int64 { return f.size }

// Read returns a copy of up to length bytes.
func (f *File) Read(offset int64, length int) []byte {
	out := make([]byte, max(0, min(int64(length), f.size-offset)))
	copy(out, f.stored(offset, f.size))
	return out
}

// stored returns the part of [from, to) that is not implied zeros.
func (f *File) stored(from, to int64) []byte {
	n := int64(len(f.data))
	return f.data[min(from, n):min(max(from, to), n)]
}

// Write changes the page cache.
func (f *File) Write(offset int64, data []byte) {
	if len(data) == 0 {
		return
	}
	end := offset + int64(len(data))
	f.size = max(f.size, end)
	f.remember(offset, end)
	f.store(offset, data)
}

func (f *File) store(offset int64, data []byte) {
	end := offset + int64(len(data))
	if more := end - int64(len(f.data)); more > 0 && !isZero(data) {
		if end > int64(cap(f.data)) {
			f.data = slices.Grow(f.data, max(int(more), len(f.data), 2*sectorSize))
		}
		f.data = append(f.data, make([]byte, more)...)
	}
	copy(f.stored(offset, end), data)
}

func isZero(data []byte) bool {
	return len(data) == 0 || data[0] == 0 && bytes.Equal(data[1:], data[:len(data)-1])
}

// Truncate changes the size in the page cache.
func (f *File) Truncate(size int64) {
	from, to := min(size, f.size), max(size, f.size)
	f.size = size
	f.remember(from, to)
	f.data = f.stored(0, size)
}

func (f *File) remember(from, to int64) {
	start := len(f.undo)
	f.undo = append(f.undo, f.stored(from, to)...)
	f.unsynced = append(f.unsynced, change{from, to, f.undo[start:], f.size})
}

// Unsynced returns a range that covers every unsynced byte.
func (f *File) Unsynced() (from, to int64) {
	for i, c := range f.unsynced {
		if i == 0 || c.from < from {
			from = c.from
		}
		to = max(to, c.to)
	}
	return from, to
}

// Sync writes the dirty sectors and the size to the device.
func (f *File) Sync() {
	if len(f.dropped) > 0 {
		for _, c := range f.unsynced {
			for sector := range c.sectors {
				delete(f.dropped, sector)
			}
		}
	}
	f.syncedSize = f.size
	f.markClean()
}

func (f *File) markClean() { f.unsynced, f.undo = f.unsynced[:0], f.undo[:0] }

func (c change) sectors(yield func(int64) bool) {
	for s := c.from / sectorSize; c.from < c.to && s*sectorSize < c.to && yield(s); s++ {
	}
}

// FailSync marks every sector clean, though only some have reached the device.
func (f *File) FailSync(r *rand.Rand) {
	f.dropped = f.deviceSectors(drawSurvival(r, len(f.unsynced)))
	f.markClean()
}

// A survival says, for a sector, how many of the file's unsynced changes had
// been made when it was last written to the device.
type survival func(sector int64) int

func drawSurvival(r *rand.Rand, changes int) survival {
	switch r.IntN(6) {
	case 0, 1:
		return func(int64) int { return 0 }
	case 2:
		return func(int64) int { return changes }
	case 3: // as of one moment, and torn within the next change
		count := r.IntN(changes + 1)
		return func(int64) int { return count + r.IntN(2) }
	case 4:
		return func(int64) int { return changes * r.IntN(2) }
	}
	return func(int64) int { return r.IntN(changes + 1) }
}

// deviceSectors returns the device's version of each sector for which it may
// differ from the page cache.
func (f *File) deviceSectors(survived survival) map[int64][]byte {
	device := map[int64][]byte{}
	kept := map[int64]int{}
	written := map[int64]bool{}
	for i, c := range slices.Backward(f.unsynced) {
		for sector := range c.sectors {
			if _, drawn := kept[sector]; !drawn {
				kept[sector] = survived(sector)
			}
			if i < kept[sector] {
				written[sector] = true
				continue
			}
			start := sector * sectorSize
			if device[sector] == nil {
				device[sector] = make([]byte, sectorSize)
				copy(device[sector], f.stored(start, start+sectorSize))
			}
			c.revert(device[sector], start)
		}
	}
	for sector, old := range f.dropped {
		if !written[sector] {
			device[sector] = old
		}
	}
	return device
}

// revert undoes the change in view, which holds the file's bytes from start on.
func (c change) revert(view []byte, start int64) {
	from, to := max(c.from, start), min(c.to, start+int64(len(view)))
	if from < to {
		part := view[from-start : to-start]
		clear(part)
		copy(part, c.old[min(from-c.from, int64(len(c.old))):])
	}
}

func (f *File) losePower(r *rand.Rand) {
	if len(f.unsynced) == 0 && len(f.dropped) == 0 && f.size == f.syncedSize {
		return
	}
	device := f.deviceSectors(drawSurvival(r, len(f.unsynced)))
	for _, sector := range slices.Sorted(maps.Keys(device)) {
		f.store(sector*sectorSize, device[sector])
	}
	switch choice := r.IntN(3); {
	case choice == 0:
		f.size = f.syncedSize
	case choice == 1 && len(f.unsynced) > 0:
		c := f.unsynced[r.IntN(len(f.unsynced))]
		f.size = c.size
		if partial := (c.from + r.Int64N(c.to-c.from+1)) / sectorSize * sectorSize; c.to == c.size && partial > max(c.from, f.syncedSize) {
			f.size = partial
		}
	}
	f.data, f.syncedSize, f.dropped = f.stored(0, f.size), f.size, nil
	f.markClean()
}

// ReadDurable is Read of what would remain if everything unsynced were lost.
func (f *File) ReadDurable(offset int64, length int) []byte {
	stored := f.stored(offset, f.size)
	out := make([]byte, max(0, min(int64(length), f.syncedSize-offset)))
	copy(out, stored) // right after make, this spares the zeroing
	for _, c := range slices.Backward(f.unsynced) {
		c.revert(out, offset)
	}
	for sector, old := range f.dropped { //sim:allow the sectors do not overlap
		change{from: sector * sectorSize, to: (sector + 1) * sectorSize, old: old}.revert(out, offset)
	}
	return out
}

// Overwrite changes bytes behind the page cache's back, as decay does.
func (f *File) Overwrite(offset int64, data []byte) {
	f.store(offset, data[:max(0, min(int64(len(data)), f.size-offset))])
}

func (f *File) clone() *File {
	c := *f
	c.data, c.dropped, c.undo = slices.Clone(f.data), maps.Clone(f.dropped), nil
	c.unsynced = slices.Clone(f.unsynced)
	for i := range c.unsynced {
		c.unsynced[i].old = slices.Clone(c.unsynced[i].old)
	}
	return &c
}
