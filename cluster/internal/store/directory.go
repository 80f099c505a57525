package store

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/mayfly/mayfly/cluster/disk"
	"github.com/mayfly/mayfly/cluster/internal/faults"
)

// A directory is a path on a disk, with the steps that the store builds from the disk's calls.
type directory struct {
	disk disk.Disk
	path string
}

func (d directory) join(name string) string   { return filepath.Join(d.path, name) }
func (d directory) sub(name string) directory { return directory{d.disk, d.join(name)} }
func (d directory) create() error             { return d.disk.MkdirAll(d.path) }
func (d directory) remove(name string) error  { return d.disk.RemoveAll(d.join(name)) }

// lacks reports whether a name is known not to exist.
func (d directory) lacks(name string) bool {
	_, err := d.disk.Stat(d.join(name))
	return errors.Is(err, fs.ErrNotExist)
}

func (d directory) removeIf(unwanted func(name string) bool) error {
	entries, err := d.disk.ReadDir(d.path)
	for _, entry := range entries {
		if unwanted(entry.Name()) {
			err = errors.Join(err, d.remove(entry.Name()))
		}
	}
	return err
}

// sync makes the directory's names survive a power cut.
func (d directory) sync() error {
	handle, err := d.disk.Open(d.path)
	if err != nil {
		return err
	}
	return errors.Join(handle.Sync(), handle.Close())
}

// syncAncestors makes the directory itself survive one. Any of those above it may be new too.
func (d directory) syncAncestors() error {
	if faults.Bug("unsynced-folder") {
		return nil
	}
	path, err := filepath.Abs(d.path)
	for err == nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
		err = directory{d.disk, path}.sync()
		// The node has not made a directory that it may not read, or one on a file system that cannot be written.
		for _, foreign := range []error{fs.ErrPermission, errors.ErrUnsupported, syscall.EINVAL, syscall.EROFS} {
			if errors.Is(err, foreign) {
				err = nil
			}
		}
	}
	return err
}

func (d directory) readFile(name string) ([]byte, error) {
	file, err := d.disk.Open(d.join(name))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file)
	return data, errors.Join(err, file.Close())
}

// writeFile syncs the file's bytes, but not its name.
func (d directory) writeFile(name string, fill func(io.Writer) error) error {
	file, err := d.disk.Create(d.join(name))
	if err != nil {
		return err
	}
	err = fill(&syncingWriter{file: file})
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// contents is a fill for writeFile.
func contents(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

// rename is atomic and durable.
func (d directory) rename(from, to string) error {
	if err := d.disk.Rename(d.join(from), d.join(to)); err != nil {
		return err
	}
	return d.sync()
}

// syncBytes is how much of a large file is synced at a time. All of it at the end would hold up the log's own syncs
// for as long as the disk takes.
const syncBytes = 4 << 20

type syncingWriter struct {
	file     disk.File
	unsynced int
}

func (w *syncingWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	w.unsynced += n
	if w.unsynced >= syncBytes && err == nil {
		w.unsynced = 0
		err = w.file.Sync()
	}
	return n, err
}
