package env

import "errors"

// Errors of the disk, beside fs.ErrNotExist. Test for them with errors.Is.
var (
	// ErrDiskFull says that there was no room. Part of a write may have landed.
	ErrDiskFull = errors.New("no space left on device")
	// ErrIO says that the device failed. A later read may succeed.
	ErrIO = errors.New("input/output error")
)

// OpenMode says how to open a file.
type OpenMode uint8

// The modes of Disk.Open.
const (
	ReadOnly  OpenMode = iota // the file must exist
	ReadWrite                 // the file must exist
	Create                    // read and write a new file, or an emptied one
)

// SectorSize is the unit in which a power loss keeps or drops unsynced data.
const SectorSize = 512

// Disk is a directory tree with the guarantees of POSIX and no more. Paths are
// relative and slash-separated, and "." is the root, which always exists.
//
// A change is visible at once and survives the process, but a power loss keeps
// an arbitrary subset of the sectors not covered by File.Sync and of the
// directory changes not covered by SyncDir. Operations that are in flight
// together take effect in any order, unless they are on one File.
type Disk interface {
	Open(path string, mode OpenMode, done func(File, error))
	// List returns the names in a directory, sorted.
	List(dir string, done func(names []string, err error))
	// MakeDir makes a directory in an existing one, unless it is there already.
	MakeDir(dir string, done func(error))
	// Rename atomically moves a file within its directory, replacing any other.
	Rename(from, to string, done func(error))
	// Remove deletes a file or an empty directory. Open handles stay usable.
	Remove(path string, done func(error))
	// SyncDir makes durable the changes to dir's entries that have completed.
	SyncDir(dir string, done func(error))
}

// File is an open file. Its operations run and complete in the order of the
// calls, so a write and its sync can be issued together. To keep reads from
// waiting behind syncs, open the file twice.
type File interface {
	// ReadAt reads length bytes, or fewer at the end of the file.
	ReadAt(offset int64, length int, done func(data []byte, err error))
	// WriteAt writes all of data. A gap before offset reads as zeros.
	WriteAt(offset int64, data []byte, done func(error))
	Size(done func(size int64, err error))
	Truncate(size int64, done func(error))
	// Sync makes the file's data and size durable, but not its name. After a
	// failure the unsynced data may never reach the device, although reads
	// still show it and a later Sync succeeds.
	Sync(done func(error))
	// Close releases the file after the operations already issued.
	Close()
}
