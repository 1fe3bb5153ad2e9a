package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/diskio"
)

func fileIn(dir string) string { return path.Join(dir, "current") }

// Load makes dir if need be, and returns the image in it, or nil if there is
// none. The image is durable, but not yet checked: Decode does that.
func Load(e env.Env, dir string, done func(Image, error)) {
	d := e.Disk()
	diskio.Run(func(err error) {
		if err != nil {
			done(nil, fmt.Errorf("%s: %w", dir, err))
			return
		}
		Peek(d, dir, done)
	}, diskio.MakeDir(d, dir), diskio.Remove(d, fileIn(dir)+diskio.TempSuffix), diskio.SyncDir(d, dir))
}

// Peek is Load for a process that does not own dir: it changes nothing.
func Peek(d env.Disk, dir string, done func(Image, error)) {
	var pieces [][]byte
	diskio.ReadAll(d, fileIn(dir), &pieces)(func(err error) {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			done(nil, nil)
		case err != nil:
			done(nil, fmt.Errorf("%s: %w", fileIn(dir), err))
		default:
			done(pieces, nil)
		}
	})
}

// Save atomically and durably replaces the image in dir, which Load has made.
// It syncs as it goes, so that a large image does not hold up the syncs of
// other files. A failed sync stops the process. Wait for done before the next
// Save or Remove.
func Save(e env.Env, dir string, im Image, done func(error)) {
	change(e, dir, diskio.Replace(e.Disk(), fileIn(dir), im...), done)
}

// Remove durably removes the image in dir, if there is one.
func Remove(e env.Env, dir string, done func(error)) {
	change(e, dir, diskio.Remove(e.Disk(), fileIn(dir)), done)
}

func change(e env.Env, dir string, step diskio.Step, done func(error)) {
	diskio.Run(func(err error) {
		if err != nil {
			err = fmt.Errorf("%s: %w", fileIn(dir), err)
		}
		if errors.Is(err, diskio.ErrSync) {
			e.Stop(err)
			return
		}
		done(err)
	}, step, diskio.SyncDir(e.Disk(), dir))
}

// OpenFile opens the image in dir for reading. The file keeps its contents
// across later Saves. The caller closes it.
func OpenFile(e env.Env, dir string, done func(f env.File, size int64, err error)) {
	e.Disk().Open(fileIn(dir), env.ReadOnly, func(f env.File, err error) {
		if err != nil {
			done(nil, 0, err)
			return
		}
		f.Size(func(size int64, err error) {
			if err != nil {
				f.Close()
				f = nil
			}
			done(f, size, err)
		})
	})
}
