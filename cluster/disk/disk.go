// Package disk is all that a node asks of its machine's storage. [OS] is the real thing. A test or a simulator hands
// in another [Disk], to fail, hang or cut the power at any write, sync or rename.
//
// A node assumes no more of a disk than this:
//   - A file's bytes survive a power cut once the file is synced. Until then, each sector that was written holds
//     either its old bytes or its new ones, and the file may have any length between the old and the new.
//   - A name that is created, renamed or removed survives once its directory is synced. A rename is atomic.
//   - A write to a [Database] is atomic, and in the mode [Synced] it survives once it returns.
//
// Errors are those of package os, so that errors.Is finds fs.ErrNotExist, syscall.EMFILE and the like in them.
package disk

import (
	"errors"
	"io"
	"io/fs"

	"github.com/hashicorp/raft"
)

// SectorBytes is the most that a disk is trusted to write whole or not at all.
const SectorBytes = 512

// ErrLocked means that another process holds a lock.
var ErrLocked = errors.New("locked by another running node")

// Disk is a file system, and the databases that live in it. What it creates is private to the node's user.
// It must be safe for concurrent use.
type Disk interface {
	// Create opens a file for reading and writing, and empties it if it exists.
	Create(path string) (File, error)
	// Open opens a file for reading, or a directory so that it can be synced.
	Open(path string) (File, error)
	Stat(path string) (fs.FileInfo, error)
	// ReadDir lists a directory in the order of its names.
	ReadDir(path string) ([]fs.DirEntry, error)
	MkdirAll(path string) error
	Rename(from, to string) error
	// RemoveAll removes a file or a tree. A path that does not exist is no error.
	RemoveAll(path string) error
	// Lock creates a file if need be and locks it until Close or the end of the process, or returns ErrLocked.
	Lock(path string) (io.Closer, error)

	// OpenDatabase opens a database, and unless the mode is ReadOnly creates it if need be. Creating is not atomic.
	// The database stays open if its file is renamed.
	OpenDatabase(path string, mode Mode) (Database, error)
	// LastWriteInDoubt reports whether a closed database is damaged in a way that OpenDatabase would hide, by going
	// back to a state before its last write. Opening it for writing may remove the trace.
	LastWriteInDoubt(path string) (bool, error)

	// BootID returns a text that changes when the machine restarts, and so loses what was not synced.
	BootID() (string, error)
}

// File is an open file or directory.
type File interface {
	io.ReadWriteSeeker
	io.ReaderAt
	io.WriterAt
	io.Closer
	Sync() error
}

// Database is one file that holds log entries by their index, which may have gaps, and values by their key.
// For a key that it lacks, it returns an error with the text "not found", as Raft requires.
type Database interface {
	raft.LogStore
	raft.StableStore
	io.Closer
	Sync() error
}

// Mode says how a Database is opened.
type Mode int

const (
	// ReadOnly leaves the file as it is.
	ReadOnly Mode = iota
	// Synced syncs each write.
	Synced
	// Unsynced syncs only when asked. A power cut after a write that was not synced may corrupt the whole file.
	Unsynced
)
