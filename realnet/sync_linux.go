package realnet

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// evict drops the clean pages before end from the page cache.
func evict(f *os.File, end int64) {
	_ = unix.Fadvise(int(f.Fd()), 0, end, unix.FADV_DONTNEED) // it is only advice
}

// syncData leaves out the timestamps, which would cost a commit of the file
// system's own journal.
func syncData(f *os.File) error {
	for {
		err := syscall.Fdatasync(int(f.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, syscall.EINTR) {
			return &os.PathError{Op: "fdatasync", Path: f.Name(), Err: err}
		}
	}
}
