//go:build !linux

package realnet

import "os"

func evict(*os.File, int64) {}

// syncData is F_FULLFSYNC on macOS, which also empties the drive's cache.
func syncData(f *os.File) error { return f.Sync() }
