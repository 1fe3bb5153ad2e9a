//go:build !linux

package realnet

import "os"

// syncData is F_FULLFSYNC on macOS, which also empties the drive's cache.
func syncData(f *os.File) error { return f.Sync() }
