package diskio

import (
	"errors"
	"fmt"

	"github.com/sequencer/sequencer/core/env"
)

const (
	// TempSuffix ends the name of a file that Replace has not finished.
	TempSuffix = ".tmp"
	// PaceBytes is how much a bulk writer leaves unsynced. A device serves a
	// sync after the write-back ahead of it, so this bounds the delay to others.
	PaceBytes = 2 << 20
	// readPiece is a whole number of sectors.
	readPiece = 4 << 20
)

// ErrSync marks the failure of a sync. It hides the cause from errors.Is: a
// sync that ran out of room may have lost data, and is not to be retried.
var ErrSync = errors.New("sync failed")

func syncError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrSync, err.Error())
}

// WriteSync issues the writes of consecutive pieces and a sync together.
func WriteSync(f env.File, offset int64, pieces [][]byte, done func(error)) {
	var failed error
	written := func(err error) {
		if failed == nil {
			failed = err
		}
	}
	for _, p := range pieces {
		f.WriteAt(offset, p, written)
		offset += int64(len(p))
	}
	f.Sync(func(err error) {
		if err != nil {
			failed = syncError(err)
		}
		done(failed)
	})
}

// Replace atomically gives a file new, synced contents. The change is durable
// after a SyncDir. Only one Replace of a name may be under way.
func Replace(d env.Disk, name string, pieces ...[]byte) Step {
	temp := name + TempSuffix
	fill := func(f env.File, done func(error)) { writePaced(f, 0, pieces, done) }
	return func(done func(error)) {
		Run(func(err error) {
			if err == nil {
				done(nil)
				return
			}
			d.Remove(temp, func(error) { done(err) }) // give the room back
		}, With(d, temp, env.Create, fill), Rename(d, temp, name))
	}
}

func writePaced(f env.File, offset int64, pieces [][]byte, done func(error)) {
	count, size := 0, 0
	for ; count < len(pieces) && size < PaceBytes; count++ {
		size += len(pieces[count])
	}
	WriteSync(f, offset, pieces[:count], func(err error) {
		if err != nil || count == len(pieces) {
			done(err)
			return
		}
		writePaced(f, offset+int64(size), pieces[count:], done)
	})
}

// ReadAll stores a file's contents, in pieces that end on sector boundaries.
func ReadAll(d env.Disk, name string, pieces *[][]byte) Step {
	return With(d, name, env.ReadOnly, func(f env.File, done func(error)) {
		*pieces = [][]byte{}
		f.Size(func(size int64, err error) {
			var steps []Step
			for offset := int64(0); offset < size; offset += readPiece {
				steps = append(steps, func(done func(error)) {
					f.ReadAt(offset, int(min(size-offset, readPiece)), func(data []byte, err error) {
						*pieces = append(*pieces, data)
						done(err)
					})
				})
			}
			if err != nil {
				done(err)
				return
			}
			Run(done, steps...)
		})
	})
}
